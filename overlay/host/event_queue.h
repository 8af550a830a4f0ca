/* event_queue.h - making the events of overlay/events.h. Private. Nothing here yields. */
#pragma once

#include "overlay/events.h"
#include "overlay/tree/tree.h"

int event_queue_open(struct overlay *overlay);
void event_queue_close(struct overlay *overlay);

/* What a name holds, to compare with what it holds after a look at the host. */
struct name_state {
	bool exists, is_directory;
	uint64_t node_id; /* 0 if it is not loaded */
	int64_t ctime_ns;
};

struct name_state name_state_of(const struct entry *entry);

/* The host has taken a name from its node. The event that says how may come later. */
void event_queue_note_loss(struct overlay *overlay, const struct entry *entry);

/* Events were lost, so those will not come. */
void event_queue_forget_losses(struct overlay *overlay);

/* The session is about to change a name on the host, which raises the event inside by itself. */
void event_queue_expect_echo(struct overlay *overlay, const struct node *dir, const char *name);

/* After the look that one of inotify's events called for. */
void event_queue_add(struct overlay *overlay, struct node *dir, const char *name,
		     struct name_state before, uint32_t mask, uint32_t cookie);

/* The directory that a rename has left, if its second event has not come; and giving up on that. */
const struct node *event_queue_open_rename(const struct overlay *overlay);
void event_queue_end_rename(struct overlay *overlay);

/* After a look that stood in for events that were lost. */
void event_queue_add_difference(struct overlay *overlay, struct node *dir, const char *name,
				struct name_state before);

/* For a change in the layer. It holds the event's nodes and copies its one name. */
void event_queue_add_own(struct overlay *overlay, struct host_event event);

/* Tells the observer, if any are waiting. */
void event_queue_announce(struct overlay *overlay);
