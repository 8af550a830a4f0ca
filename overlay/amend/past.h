/*
 * past.h - the work that is to be taken back, as its names and nodes were before and after.
 * Private.
 *
 * It is read from the store alone: from two revisions, or from one and the items that amended it.
 * A host file has no lasting id, so one past node can stand for a row of each revision.
 */
#pragma once

#include "overlay/amend/amending.h"

enum moment {
	BEFORE,
	AFTER,
};

struct past_name {
	struct past_node *dir;
	struct past_node *child[2], *covered[2]; /* by enum moment, as all pairs here */
	const struct item *item;		 /* what amended it, or NULL */
	const struct item *cover_item; /* the same for what it covered: another, if rejoined */
	bool was_left_alone;	       /* it had no row afterwards */
	bool dropped_copy;	       /* the session's edits to a presented file were discarded */
	char name[];
};

struct past_node {
	struct past_key {
		struct table_link link;
		uint64_t id; /* of its row at that moment; 0 where it only followed the host */
		struct past_node *node;
	} keys[2];
	uint64_t
		base_id; /* of the row that had its base: another, if it was a rejoined directory */
	struct past_name *name[2], *origin[2]; /* one that held it, and one that covered it */
	const struct item *item;	       /* that settled or rewrote it */
	mode_t type;
	bool is_walked, has_solitary;

	/* For the taking back, which starts with all of them zero */
	struct node *present;
	bool is_located, is_new, is_planned;
};

/* A zeroed struct may be freed. A directory comes before what it holds, and the root first. */
struct past {
	const struct amending *amending;
	uint64_t revisions[2];
	struct table by_id;
	struct past_node **nodes;
	size_t node_count, node_capacity;
	struct past_name **names;
	size_t name_count, name_capacity;
	const struct item *solitary; /* whose name is being added */
};

/* Sorts the amendment's items by entry. It leaves out the names of solitary ones. */
int past_load(struct past *past, struct amending *amending);
void past_free(struct past *past);

/* Adds a solitary item's name for as long as `visit` runs. */
int past_visit_solitary(struct past *past, const struct item *item,
			int (*visit)(void *context, const struct past_name *name), void *context);

/* Sets the empty `path` to a name's, with the directories above it as they were at `moment`. */
int past_path(const struct past_name *name, enum moment moment, struct buffer *path);

/* What a node held at one moment. */
struct past_state {
	uint32_t flags; /* of enum node_flag; what it does not own, the fields have from the base */
	uint32_t mode, uid, gid;
	uint64_t body, xattrs;
	bool has_body;	/* `body` is its content; otherwise only the host had that */
	bool is_edited; /* its content is not its base's */
	struct fingerprint base;
};

/* Its row at that moment, or one for the host's file as the other moment knew it. */
int past_read_row(const struct past *past, const struct past_node *node, enum moment moment,
		  struct node_row *ret);
int past_read_state(const struct past *past, const struct past_node *node, enum moment moment,
		    struct past_state *ret);
