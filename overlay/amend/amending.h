/*
 * amending.h - an amendment while it is applied. Private.
 *
 * Items are applied one by one, in a single atomic step of the tree. Between two of them a node
 * may lack its origin or have a name too many; what they disturb is put right at the end.
 *
 * An item is "solitary" if it settles a name whose files have no other. Nothing depends on those,
 * and there may be millions. So they stay in the message, and are applied last, one at a time.
 */
#pragma once

#include "overlay/amend/message.h"
#include "overlay/tree/tree.h"

struct amending {
	struct overlay *overlay;
	struct amend_head head;
	const struct buffer *message;
	struct item *items; /* but for the solitary ones */
	size_t item_count, item_capacity;
	uint64_t *solitary; /* a node of each, in order of id */
	size_t solitary_count, solitary_capacity;

	struct table by_old_id, by_node; /* of counterparts; zeroed until there is one */
	struct node_list disturbed;	 /* each is looked at by amending_finish() */
	struct node_list to_follow; /* those that give up an unchanged copy, if they end in place */
	struct node_list to_reset;  /* those that give up all changes, if they end in place */
	struct node_list to_touch;  /* those that get the present time */
	struct node_list repositories; /* git/ hears of each at the end */
	bool outdates_products;
};

/* ---- items.c ---- */

int items_read(struct amending *amending);

/* Whether the item of an entry that has these nodes is solitary. */
bool items_is_solitary(const struct amending *amending, uint64_t child, uint64_t covered);

/* An item lasts only for the call. */
typedef int item_visitor(void *context, const struct item *item);
int items_visit_solitary(const struct amending *amending, item_visitor *visit, void *context);

/* ---- amend.c ---- */

int amending_read_node(const struct amending *amending, uint64_t id, struct node_row *ret);

/* Has amending_finish() look at a node. */
int amending_disturb(struct amending *amending, struct node *node);

/* The item's entry as it is now, with its child loaded, or NULL. It changes nothing. */
struct entry *amending_find_entry(struct overlay *overlay, const struct item *item);

/* The item's entry as it is now, recorded, and with its child and covered node loaded. */
int amending_entry(struct amending *amending, const struct item *item, struct entry **ret);

/* As record_set_child() and record_set_covered(), noting what they disturb. */
int amending_set_child(struct amending *amending, struct entry *entry, struct node *child);
int amending_set_covered(struct amending *amending, struct entry *entry, struct node *covered);

/* Tells the kernel of an entry's new child, and gives its directory the present time. */
void amending_announce(struct overlay *overlay, const struct entry *entry, const struct node *old);

/* Notes the repository whose copied state has the entry, and gives it; or NULL. */
int amending_note_repository(struct amending *amending, const struct entry *entry,
			     struct node **ret);

/* ---- counterpart.c: the node that stands now for one of the amendment's revision ---- */

/* The node is recorded. One that the session has removed since is made again, with no names. */
int counterpart_get(struct amending *amending, uint64_t id, struct node **ret);

/* From now on `id` means the directory `made`, which has the id `made_id` at that revision. */
int counterpart_redirect(struct amending *amending, uint64_t id, struct node *removed,
			 struct node *made, uint64_t made_id);

/* The `made_id` of a directory that was redirected, or 0. */
uint64_t counterpart_successor(const struct amending *amending, uint64_t id);
void counterpart_forget(struct amending *amending, uint64_t id);
void counterparts_free(struct amending *amending);

/* A host node with no names and no changes, which is what the row's base says. NULL if memory
 * ran out. */
struct node *counterpart_make_blank(struct overlay *overlay, uint64_t id,
				    const struct node_row *row);

/* ---- rejoin.c: a directory that was removed and made again stays one on the host ---- */

bool rejoin_is_pair(const struct node *removed, const struct node *made);

/* Hands what the removed one covers to the new one. */
int rejoin_covers(struct amending *amending, const struct item *item, struct node *removed,
		  struct node *made);
int rejoin_item(struct amending *amending, const struct item *item);

/* ---- The other actions, each in its file ---- */

int settle_item(struct amending *amending, const struct item *item);
int settle_by_path(struct amending *amending, const struct item *item); /* once origins are whole */
int settle_excuse(struct amending *amending, const struct item *item);
int drop_check(struct amending *amending, const struct item *item); /* before any change */
int drop_prepare(struct amending *amending);
int drop_item(struct amending *amending, const struct item *item);

/* Rewrites all files, or with -ETXTBSY none. */
int rewrite_items(struct amending *amending);

/* All that an amendment does when it does not go forward. Returns 1 if it changed the layer. */
int take_back(struct amending *amending, struct buffer *findings);

/* ---- finish.c ---- */

int amending_finish(struct amending *amending);

/* Frees at once what it can of a solitary item's file, which joined `to_follow` at that count. */
void amending_finish_since(struct amending *amending, size_t follow_count);

/* A name that held `old` is given `new`. Sources may come or go with no new time to say so. */
void amending_note_exchange(struct amending *amending, const struct entry *entry,
			    const struct node *old, const struct node *new);

/* The host's file has only been moved, copied or given a new time, and is `version` now. */
void base_excuse(struct node *node, const struct fingerprint *version);

/* Takes the host's present content as the base. */
void base_take_from_host(struct overlay *overlay, struct node *node, const char *path);
