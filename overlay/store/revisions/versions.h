/*
 * versions.h - rows in revisions.
 *
 * A revision sees the newest version of a row that is not later than itself. When a version is
 * superseded it is deleted at once, unless a hold sees it; then it is listed as outdated, under the
 * revision that superseded it, for the sweep that follows the end of a hold.
 */
#pragma once

#include "overlay/store/revisions/holds.h"

/* A mention of a body that was added or removed. */
struct body_mention {
	uint64_t body;
	int change;
};

struct body_mentions {
	struct body_mention *items;
	size_t count, capacity;
};

/* Leaves one for each body, in order. */
void mentions_merge(struct body_mentions *mentions);

struct version_writer {
	struct txn *txn;
	uint64_t revision;
	const struct revision_list *held;
	struct body_mentions *mentions; /* added to */
};

/* These give -ENOENT where the revision sees no such row. */
int version_get(struct txn *txn, uint64_t revision, struct bytes stem, struct db_row *ret);
int version_get_node(struct txn *txn, uint64_t revision, uint64_t id, struct node_row *ret);
int version_get_entry(struct txn *txn, uint64_t revision, uint64_t dir, const char *name,
		      struct entry_row *ret);

/* Visit what the revision sees: of a table, or of a directory from after a name, or after "". */
int version_scan(struct txn *txn, uint64_t revision, enum table_tag table, row_visitor *visit,
		 void *context);
int version_scan_entries(struct txn *txn, uint64_t revision, uint64_t dir, const char *after,
			 row_visitor *visit, void *context);

/* The same for all entries and all nodes. */
int version_scan_tree(struct txn *txn, uint64_t revision, row_visitor *visit, void *context);

/* An empty value drops the row. */
int version_put(struct version_writer *writer, struct bytes stem, struct bytes value);

/* The key of the version that a key of TABLE_OUTDATED lists. */
int outdated_key(struct bytes listing, struct bytes *ret);

/* Whether any version is kept for a hold from this revision on. */
bool versions_may_sweep(struct txn *txn, uint64_t from);

/* Deletes some of those that no hold sees, and sets *from to where to go on, or to 0. */
int versions_sweep(struct version_writer *writer, uint64_t *from);
