/*
 * sources.h - keeping a build in the session from trusting what the host has built.
 *
 * The session sees the host's products, which were built from the host's sources. So before a build
 * starts, the session's own versions of those must be newer than all that the host has written.
 */
#pragma once

#include "overlay/ops/touch.h"

/* The modification time of the workspace's latest file on the host. */
int64_t sources_latest_host_write_ns(struct overlay *overlay);

/* overlay_touch_own() of the session's sources, where `host_ns` is that time. */
int sources_bring_forward(struct overlay *overlay, int64_t host_ns, touch_listener *touched,
			  void *context);
