/* hooks.h - what an overlay tells, and asks, whoever enforces its policy. */
#pragma once

#include "overlay/overlay.h"

enum overlay_access {
	OVERLAY_READ,
	OVERLAY_WRITE,
};

/*
 * Paths are those that the policy judged. Each hook may be NULL and is called from any thread.
 * refused() and wrote() are called with the overlay locked: they must be quick, and not call it.
 */
struct overlay_hooks {
	/* An attempt on a hidden path, or a write to a read-only one. */
	void (*refused)(void *context, enum overlay_access access, const char *path);

	/* A path was made, removed or renamed, or a file changed for the first time in a while. */
	void (*wrote)(void *context, const char *path);

	/* Waits for the user's answer about a ROUTE_ASK path. Without it, the answer is no. */
	bool (*ask)(void *context, const char *path);

	void *context;
};

struct node;

/*
 * For refusing at open() what the policy would refuse at write(). An approval that the user gives
 * here, or to overlay_make(), lasts until overlay_end_writing().
 */
int overlay_begin_writing(struct overlay *overlay, struct node *node);
void overlay_end_writing(struct overlay *overlay, struct node *node);

/* Before the overlay is served. */
void overlay_set_hooks(struct overlay *overlay, const struct overlay_hooks *hooks);

/*
 * Call after policy_replace(), from one thread, so that what it hid disappears and what it showed
 * appears. When it returns, no write that the old policy allowed is still on its way to the host.
 */
void overlay_reroute(struct overlay *overlay);
