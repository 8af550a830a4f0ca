/* touch.h - giving the session's own versions of files the present time, from outside. */
#pragma once

#include "base/string_list.h"
#include "overlay/overlay.h"

struct node;

/* It runs with nothing locked, and must not follow the pointer. */
typedef void touch_listener(void *context, const struct node *file);

/* Paths are canonical. Only regular files that no build wrote count. */
struct touch_request {
	struct string_list paths;  /* these count unless they are what the host has there */
	struct string_list linked; /* these anyway, since the session's own symlinks lead to them */
	int64_t limit_ns;
};

/* If one of the files is no later than `limit_ns`, all get the present time, in their order. */
int overlay_touch_own(struct overlay *overlay, const struct touch_request *request,
		      touch_listener *touched, void *context);

/* Whether the layer has any row at or under the workspace. It takes a few lookups. */
bool overlay_has_workspace_rows(struct overlay *overlay);

const struct overlay_config *overlay_config_of(const struct overlay *overlay);
