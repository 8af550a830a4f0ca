/* hooks.h - what an overlay tells, and asks, whoever enforces its policy. */
#pragma once

#include "overlay/overlay.h"

enum overlay_access {
	OVERLAY_READ,
	OVERLAY_WRITE,
	OVERLAY_DELETE, /* a write that removes, replaces or shortens what is there */
};

enum transcript_use {
	TRANSCRIPT_MADE, /* by the commands that run now, so that they may take it back */
	TRANSCRIPT_OWN,
	TRANSCRIPT_BORROWED, /* another session adds to it, so this one's changes go to the layer */
	TRANSCRIPT_FOREIGN,  /* withheld */
};

/*
 * Paths are those that the policy judged. Each hook may be NULL and is called from any thread. But
 * for ask(), and missed(), some of the overlay is locked: they must be quick, and not call it.
 * Those can run at once too, though not beside wrote() for the host.
 */
struct overlay_hooks {
	/* An attempt on a hidden path, or a write to a read-only one. */
	void (*refused)(void *context, enum overlay_access access, const char *path);

	/* A path was made, removed or renamed, or a file changed for the first time in a while. */
	void (*wrote)(void *context, const char *path, bool on_host);

	/* Waits for the user's answer about a ROUTE_ASK path. Without it, the answer is no. */
	bool (*ask)(void *context, enum overlay_access access, const char *path);

	/* For a path beneath a directory of transcripts. Without it, their own marks decide. */
	enum transcript_use (*transcript)(void *context, const char *path, size_t dir_length);

	/* A lookup was refused. Without it, refused() hears of that. */
	void (*missed)(void *context, const char *path);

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
