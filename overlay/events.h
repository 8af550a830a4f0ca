/*
 * events.h - changes from outside as a program inside should hear of them, in order.
 *
 * The tree has taken in each change before its event is queued. There are none for names that the
 * policy hides, none from the host for those that the session has changed, and none without an
 * observer.
 */
#pragma once

#include "overlay/caching.h"

enum host_event_kind {
	HOST_EVENT_MAKE,
	HOST_EVENT_REMOVE,
	HOST_EVENT_RENAME,
	HOST_EVENT_WRITE,
	HOST_EVENT_CLOSE, /* after writing */
	HOST_EVENT_ATTRIBUTES,
};

struct event_name {
	struct node *dir;  /* NULL for the end of a rename that the session cannot see */
	struct node *lost; /* what the name held, if that has no name now; or NULL */
	char *name;
};

/* It holds its nodes. */
struct host_event {
	enum host_event_kind kind;
	bool is_directory;
	struct event_name at, to; /* the second for a rename */
};

/*
 * Around an amendment, these queue the events for what it changes. The first may give NULL, and the
 * second frees what it gave.
 */
struct watched_names *overlay_list_watched(struct overlay *overlay, const struct ino_set *watched);
void overlay_tell_watchers(struct overlay *overlay, struct watched_names *names);

bool overlay_has_events(struct overlay *overlay);

/* How many have been queued so far, and are complete. */
uint64_t overlay_count_events(struct overlay *overlay);

/* Takes the next of the first `count` that concerns a watched file. Drops those before it. */
bool overlay_next_event(struct overlay *overlay, uint64_t count, const struct ino_set *watched,
			struct host_event *ret);
void overlay_free_event(struct overlay *overlay, struct host_event *event);

/* As a lookup that finds `node`, although it has no name; with NULL, a new node of no content. */
int overlay_find_nameless(struct overlay *overlay, struct node *node, bool is_directory,
			  struct lookup_result *ret);
