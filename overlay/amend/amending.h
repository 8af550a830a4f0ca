/*
 * amending.h - an amendment while it is applied. Private.
 *
 * Items are applied one by one, in a single atomic step of the tree. Between two of them a node
 * may lack its origin or have a name too many; what they disturb is put right at the end.
 */
#pragma once

#include "overlay/amend/amend.h"
#include "overlay/tree/tree.h"

struct rewrite {
	const char *path; /* this and `content` lie in the amendment */
	struct buffer content;
	struct node *file; /* from rewrite_prepare(): the one that gets `body`, or NULL */
	struct body *body;
};

struct item {
	enum amend_action action;
	bool has_host;
	struct fingerprint host;
	struct entry_row then; /* the entry at the amendment's revision */
	uint64_t replaced;     /* what the name had in the base, even under a remade directory */
	bool changed_since;    /* so that the session's later change is to stay */
	struct rewrite rewrite;
};

struct amending {
	struct overlay *overlay;
	uint64_t revision;
	struct pairing *by_old_id, *by_node;
	struct node_list disturbed; /* each is looked at by amending_finish() */
	struct node_list to_follow; /* those that give up an unchanged copy, if they end in place */
	struct node_list to_reset;  /* those that give up all changes, if they end in place */
	bool left_out;		    /* the items with AMEND_RESTORE did not fit */
};

/* ---- revive.c: from a node of that revision to the one that stands for it now ---- */

int amending_read_node(const struct amending *amending, uint64_t id, struct node_row *ret);

/* Its partner so far, or the node itself if that still has its row; else NULL. Changes nothing. */
int revive_peek(const struct amending *amending, uint64_t id, struct node **ret);

/* Whether the node stands for one of that revision already. */
bool revive_is_taken(const struct amending *amending, const struct node *node);

/* The node is recorded. One that has gone is made again, with no names. 0 gives NULL. */
int revive(struct amending *amending, uint64_t id, struct node **ret);

/* Has `node` stand for `id`, unless either has its partner already. */
int revive_as(struct amending *amending, uint64_t id, struct node *node);

/* From now on `id` means the directory that took over from its own. */
void revive_redirect(struct amending *amending, uint64_t id, struct node *node, uint64_t node_id);

/* The id, at that revision, of the directory that took over from this one, or 0. */
uint64_t revive_successor(const struct amending *amending, uint64_t id);
void revive_end(struct amending *amending);

/* ---- amend.c ---- */

/* The item's entry as it is now, with its child loaded, or NULL. It changes nothing. */
struct entry *amending_find_entry(struct overlay *overlay, const struct item *item);

/* The item's entry as it is now, recorded, and with its child and covered node loaded. */
int amending_entry(struct amending *amending, const struct item *item, struct entry **ret);

/* As record_set_child() and record_set_covered(), noting what they disturb. */
int amending_set_child(struct amending *amending, struct entry *entry, struct node *child);
int amending_set_covered(struct amending *amending, struct entry *entry, struct node *covered);

/* ---- remade.c ---- */

/*
 * A directory that the session removed and made again stays one directory on the host. These hand
 * what the removed one covers to the new one when that is committed, and back when it is undone.
 */
bool remade_is_pair(const struct node *removed, const struct node *made);
int remade_merge(struct amending *amending, const struct item *item, struct node *removed,
		 struct node *made);
int remade_rejoin(struct amending *amending, const struct item *item);
int remade_split(struct amending *amending, const struct item *item, struct node *made,
		 struct node *removed);

/* ---- The actions, each in its file ---- */

int settle_item(struct amending *amending, const struct item *item);
int settle_by_path(struct amending *amending, const struct item *item); /* once origins are whole */
int revert_check(struct amending *amending, const struct item *item);	/* before any change */
int revert_prepare(struct amending *amending, struct item *items, size_t count);
int revert_item(struct amending *amending, const struct item *item);
int restore_prepare(struct amending *amending, struct item *items, size_t *count);
int restore_item(struct amending *amending, const struct item *item);
int rewrite_prepare(struct amending *amending, struct item *item); /* while the tree is whole */
void rewrite_item(struct amending *amending, const struct item *item);

/* ---- overlap.c ---- */

/* Whether the name, or the file that it holds, differs from the host's. Its child is loaded. */
bool overlap_is_changed(const struct entry *entry);

/* -ETXTBSY if later work is in the way of an item with that action. It changes nothing. */
int overlap_check(struct amending *amending, const struct item *items, size_t count,
		  enum amend_action action);

/* ---- repositories.c ---- */

/* May leave items out. `repositories` gets those that they touch. */
int repositories_before_amending(struct amending *amending, struct item *items, size_t *count,
				 struct node_list *repositories);
int repositories_after_amending(const struct node_list *repositories);

/* ---- mend.c ---- */

int amending_finish(struct amending *amending);

/* Takes the ctime of the node's origin into its base, if nothing else about it differs. */
void base_excuse_ctime(struct overlay *overlay, struct node *node);
