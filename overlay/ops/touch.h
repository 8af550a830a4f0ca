/* touch.h - giving the session's own versions of files the present time, from outside. */
#pragma once

#include "base/string_list.h"
#include "overlay/overlay.h"

struct node;

/* It runs with nothing locked, and must not follow the pointer. */
typedef void touch_listener(void *context, const struct node *file);

/*
 * Of these canonical paths it takes the regular files that no build wrote and that are not what the
 * host has there. If one is no later than `limit_ns`, all get the present time, in their order.
 */
int overlay_touch_own(struct overlay *overlay, const struct string_list *paths, int64_t limit_ns,
		      touch_listener *touched, void *context);

/* Whether the layer has any row at or under the workspace. It takes a few lookups. */
bool overlay_has_workspace_rows(struct overlay *overlay);

const struct overlay_config *overlay_config_of(const struct overlay *overlay);
