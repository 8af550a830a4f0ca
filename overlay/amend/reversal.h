/*
 * reversal.h - a taking back while it is worked out. Private.
 *
 * It first finds the present node of each past one, and decides what every name and node is to get.
 * Then it sets the names on trial and checks the tree (AM3). Only then does any node change.
 */
#pragma once

#include "overlay/amend/past.h"

/* What a name is to hold. Setting it leaves what it held here, so setting it again undoes that. */
struct assignment {
	struct node *dir, *child, *covered;
	const struct past_name *name;
};

struct assignments {
	struct assignment *items;
	size_t count, capacity;
};

/* What a node is to get from the moment before. */
struct node_plan {
	struct node *node;
	const struct past_node *from;
	struct body *body;		/* in place of that moment's content, or NULL */
	uint32_t take, disown;		/* NODE_OWNS_ flags */
	const struct fingerprint *host; /* the version that is to be its base, content and all */
	bool takes_base, is_merged, touch;
	bool stayed_on_host; /* a commit at most moved it, so its undo kept what was done since */
};

struct reversal {
	struct amending *amending;
	struct overlay *overlay;
	struct past past;
	struct buffer *findings;
	bool is_refused;
	bool only_settled; /* the changes that a commit dropped are left out */

	struct assignments presumed; /* set at once: host files that the tree did not know of */
	struct assignments wanted;
	struct node_plan *plans;
	size_t plan_count, plan_capacity;
};

static inline bool reversal_is_from_host(const struct reversal *reversal)
{
	return reversal->amending->head.way == AMEND_BACK_FROM_HOST;
}

static inline bool reversal_is_from_sync(const struct reversal *reversal)
{
	return reversal->amending->head.way == AMEND_BACK_FROM_SYNC;
}

/* Whether what the host has done since is later work. */
static inline bool reversal_heeds_host(const struct reversal *reversal)
{
	return reversal->amending->head.way == AMEND_BACK_STRICTLY;
}

static inline bool reversal_is_strict(const struct reversal *reversal)
{
	return reversal_heeds_host(reversal) || reversal_is_from_sync(reversal);
}

/* ---- take_back.c ---- */

int reversal_report(struct reversal *reversal, enum amend_finding_kind kind,
		    const struct past_name *name);

/* Reports later work on a file: a conflict, unless the way is to let that stay. */
int reversal_meet_later_work(struct reversal *reversal, const struct past_name *name);

/* ---- locate.c ---- */

/* What a directory has under a name now. All are NULL where it has nothing. */
struct present_name {
	struct entry *entry;
	struct node *child, *covered;
};
int locate_name(struct reversal *reversal, struct node *dir, const char *name,
		struct present_name *ret);

/* The node that stands for a past one, or NULL. Accepts NULL. */
int locate_node(struct reversal *reversal, struct past_node *past, struct node **ret);

/* The same, but one that is gone is made again, with no names and nothing of its own yet. */
int locate_or_make(struct reversal *reversal, struct past_node *past, struct node **ret);

/* Gives the name, which the tree has no row for, that node as the host's file. */
int locate_presume(struct reversal *reversal, struct node *dir, const struct past_name *name,
		   struct node *node);

int assignments_add(struct assignments *list, const struct assignment *assignment);

/* Sets them all or none. An entry that ends empty is not tidied away yet. */
int assignments_exchange(struct reversal *reversal, struct assignment *items, size_t count);

/* ---- node_plan.c ---- */

/* Whether a node is still what `past` was after the work: 1, 0 or a negative errno. */
int node_is_as_left(struct reversal *reversal, const struct past_node *past, struct node *node);

/* Whether the work changed anything about a node but its names: 1, 0 or a negative errno. */
int past_node_was_changed(const struct reversal *reversal, const struct past_node *past);

/* Whether all that the work took from a node was a copy of the host's content. */
bool past_node_was_only_copied(const struct reversal *reversal, const struct past_node *past);

/* Takes out of `node` how `after` differs from `before`. Either meets later work at `name`. */
int node_plan_reverse(struct reversal *reversal, const struct past_node *before,
		      const struct past_node *after, struct node *node,
		      const struct past_name *name);

/* For a node that the work had removed. `is_covered` says whether the host still has it. */
int node_plan_return(struct reversal *reversal, struct past_node *past, struct node *node,
		     bool is_covered);

/* For a node that was the host's before, and that a restore made the session's own again. */
int node_plan_return_to_host(struct reversal *reversal, struct past_node *past, struct node *node);

/* For a node that the host has given back, or that gets its earlier base again. */
int node_plan_unsettle(struct reversal *reversal, struct past_node *past, struct node *node);

/*
 * The undo took a commit out of a file that the host had edited since. If the session saw that
 * edit, its file `committed` keeps it, and the base of `covered` is what the host has now.
 */
int node_plan_keep_host_edit(struct reversal *reversal, const struct past_name *name,
			     struct node *committed, struct node *covered);

int node_plan_apply(struct reversal *reversal, struct node_plan *plan);
