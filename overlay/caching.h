/* caching.h - what a caller may keep of an overlay's answers, and how it hears of their end. */
#pragma once

#include "overlay/ino_set.h"
#include "overlay/overlay.h"

struct node;

/* How long the caller may keep an answer. */
enum validity {
	VALID_UNTIL_NOTICE, /* the observer hears of any change */
	VALID_BRIEFLY,	    /* the host is not watched there: VALID_BRIEFLY_MS */
	VALID_NOW,
};

/* The overlay's own cache and the caller's add up to under a second. */
#define VALID_BRIEFLY_MS 450

struct lookup_result {
	struct node *node; /* NULL, with a validity, where a lookup found nothing */
	struct stat st;
	enum validity validity;
	bool outdated; /* the host changed the content: drop cached data before using this */
};

/*
 * Hears of changes that did not come through these operations. It is called with the overlay
 * locked, so it may only take note, and must not follow the pointers.
 */
struct overlay_observer {
	void (*name_changed)(void *context, const struct node *dir, const char *name);
	void (*attributes_changed)(void *context, const struct node *node);
	void (*content_changed)(void *context, const struct node *node); /* and attributes */
	void (*events_waiting)(void *context);				 /* see events.h */

	/* Whether a process in the session holds a lock on the file. */
	bool (*is_locked)(void *context, uint64_t ino);

	void *context;
};

/* NULL ends it. */
void overlay_observe(struct overlay *overlay, const struct overlay_observer *observer);

/*
 * Names the files that the session has open or mapped now, which then stay readable whatever the
 * host does to their names. One call at a time, and none during overlay_rest().
 */
void overlay_keep_open(struct overlay *overlay, const struct ino_set *in_use);

enum overlay_caller {
	CALLER_SESSION,
	CALLER_READER, /* only reads, which is not remembered; `outdated` stays the session's */
};

/* Says for whom this thread calls from now on. A thread starts as CALLER_SESSION. */
void overlay_set_caller(enum overlay_caller kind);
enum overlay_caller overlay_caller(void);

/* Says which of the session's threads this one calls for from now on. 0 is an unknown one. */
void overlay_set_caller_tid(uint32_t thread);

/* Whether any other has looked up the directory since the last call. It takes no lock. */
bool overlay_others_asked(struct node *dir);
