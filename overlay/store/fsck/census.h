/*
 * census.h - every row of one revision in memory, to be checked and mended.
 *
 * It borrows from a read transaction, which must outlast it. The calls that add return NULL, and
 * the others -ENOMEM, when memory runs out.
 */
#pragma once

#include "base/table.h"
#include "overlay/store/fsck/content.h"
#include "overlay/store/fsck/report.h"
#include "overlay/store/revisions/holds.h"

struct census_node {
	struct table_link link;
	uint64_t id;
	struct bytes value;		   /* empty for a directory that is made up */
	uint32_t names, covers;		   /* as counted */
	struct census_entry *name, *cover; /* one of each, if there is any */
	struct census_entry *origin;	   /* once it is known to lead to the root */
	bool is_dir, is_host, is_lost;
	bool is_reached; /* from the root, in the session's tree */
	bool lost_base, lost_xattrs;
};

struct census_entry {
	struct table_link link;
	uint64_t dir, child, covered; /* dropped once both are 0 */
	uint64_t revision;
	uint32_t flags;
	char name[];
};

struct census {
	uint64_t revision;
	struct txn *txn;
	struct content_check *content;
	struct fsck_report *report;
	uint64_t next_id; /* above that of any node */

	struct table node_table, entry_table;
	struct census_node **nodes; /* in the order in which they were added */
	struct census_entry **entries;
	size_t node_count, node_capacity, entry_count, entry_capacity;
};

/* The caller has set the first five members. */
int census_load(struct census *census);
void census_free(struct census *census);
#define scoped_census scoped(census_free) struct census

struct census_node *census_node(const struct census *census, uint64_t id);
struct census_entry *census_entry(const struct census *census, uint64_t dir, const char *name);
struct census_node *census_add_node(struct census *census, uint64_t id);
struct census_entry *census_add_entry(struct census *census, uint64_t dir, const char *name);

/* Sets each node's `names`, `covers`, `name` and `cover` from the entries. */
void census_count(struct census *census);

/* The row as it was found, and as it should be now. */
void census_found_row(const struct census_node *node, struct node_row *ret);
void census_mended_row(const struct census *census, const struct census_node *node,
		       struct node_row *ret);

/* Reports a problem at the path of an entry, which may be NULL. */
int census_report(struct census *census, const struct census_entry *entry, const char *what,
		  const char *remedy);

/* Makes the rows satisfy rows.h and name only sound bodies, reporting all that it changes. */
int census_mend(struct census *census);

/*
 * The revisions of the snapshots whose trees are worth a census each, in order and once each: all
 * that are named, and as many of the latest automatic ones as take a bounded time.
 */
int census_choose_snapshots(struct txn *txn, struct revision_list *ret);
