#include "overlay/store/fsck/census.h"
#include "overlay/store/layer/internal.h"
#include "overlay/store/revisions/versions.h"

/* A running session can compact a pack, or drop a snapshot, while it is being checked. */
#define TRIES 5

struct layer_check {
	struct store *store;
	struct txn txn;
	struct content_check *content;
	struct fsck_report *report;
	uint64_t revision;
	bool has_old_damage;
	uint64_t balance; /* what rows imply less what the tables hold, as sums of checksums */
};

static int check_revision(struct layer_check *check, uint64_t revision, struct fsck_report *report)
{
	scoped_census census = { revision, &check->txn, check->content, report, ROOT_NODE_ID + 1 };

	int r = census_load(&census);
	report->nodes = census.node_count;
	report->entries = census.entry_count;
	return r < 0 ? r : census_mend(&census);
}

/* What the present revision sees has been checked, and what is later may still be changing. */
static int check_old_bodies(struct bytes listing, maybe_unused struct bytes empty, void *context)
{
	struct layer_check *check = context;
	struct node_row node;
	struct db_row row;

	int r = outdated_key(listing, &row.key);
	if (r < 0 || row.key.data[0] != TABLE_NODES || key_number(listing) > check->revision)
		return r;
	if (db_get(&check->txn, row.key, &row.value) < 0 || decode_node(row, &node) < 0)
		return 0;

	const struct node_bodies bodies = node_row_bodies(&node);
	for (size_t i = 0; r == 0 && i < NODE_BODIES; i++)
		r = content_check_body(check->content, bodies.ids[i], &check->has_old_damage);
	return r;
}

/*
 * Every body is read. The tree is checked at the snapshots that census_choose_snapshots() gives,
 * since each of them costs as much as the present one.
 */
static int check_snapshots(struct layer_check *check)
{
	scoped_revisions snapshots = { 0 };
	scoped_fsck_report report = { 0 };

	check->has_old_damage = false;
	int r = table_scan(&check->txn, TABLE_OUTDATED, check_old_bodies, check);
	if (r == 0)
		r = census_choose_snapshots(&check->txn, &snapshots);
	for (size_t i = 0; r == 0 && i < snapshots.count; i++)
		if (snapshots.items[i] < check->revision)
			r = check_revision(check, snapshots.items[i], &report);
	report.count += check->has_old_damage;
	return r < 0 ? r : fsck_report_snapshots(check->report, &report);
}

static uint64_t weight_of_body(uint64_t id)
{
	return id != 0 ? checksum(&id, sizeof(id), 0) : 0;
}

static int add_mentions(struct bytes key, struct bytes value, void *context)
{
	struct node_row node;

	if (decode_node((struct db_row){ key, value }, &node) < 0)
		return 0;

	struct node_bodies bodies = node_row_bodies(&node);
	for (size_t i = 0; i < NODE_BODIES; i++)
		((struct layer_check *)context)->balance += weight_of_body(bodies.ids[i]);
	return 0;
}

static int subtract_names(const struct body_row *body, void *context)
{
	((struct layer_check *)context)->balance -= body->names * weight_of_body(body->id);
	return 0;
}

static int add_inode(struct bytes key, struct bytes value, void *context)
{
	struct node_row node;
	struct encoding index;

	if (decode_node((struct db_row){ key, value }, &node) == 0 && node_row_is_indexed(&node)) {
		key_of_inode(&index, &node);
		((struct layer_check *)context)->balance += checksum(index.data, index.size, 0);
	}
	return 0;
}

static int subtract_inode(struct bytes key, maybe_unused struct bytes value, void *context)
{
	((struct layer_check *)context)->balance -= checksum(key.data, key.size, 0);
	return 0;
}

/* The counts of bodies' names and the index of inodes both follow from the nodes. */
static int check_derived_rows(struct layer_check *check)
{
	struct txn *txn = &check->txn;

	check->balance = 0;
	int r = table_scan(txn, TABLE_NODES, add_mentions, check);
	if (r == 0)
		r = body_rows_scan(txn, 0, subtract_names, check);
	if (r == 0)
		r = version_scan(txn, UINT64_MAX, TABLE_NODES, add_inode, check);
	if (r == 0)
		r = table_scan(txn, TABLE_INODES, subtract_inode, check);
	if (r < 0 || check->balance == 0)
		return r;
	return fsck_report_add(check->report, NULL, "the indexes disagree with the rows",
			       "they are rebuilt");
}

static int check_once(struct layer_check *check)
{
	scoped_content_check content;

	check->content = &content;
	int r = content_check_init(&content, &check->txn, &check->store->bodies.packs);
	if (r == 0)
		r = store_read(check->store, &check->txn);
	if (r == 0)
		r = check_revision(check, check->revision, check->report);
	if (r == 0)
		r = check_snapshots(check);
	if (r == 0)
		r = check_derived_rows(check);
	db_end(&check->txn);
	return r;
}

int fsck_check(struct store *store, uint64_t revision, struct fsck_report *report,
	       struct error *err)
{
	struct layer_check check = { store, .report = report, .revision = revision };
	const size_t earlier = report->count;

	for (int tries = 1;; tries++) {
		uint64_t transaction = db_transaction(store->db);

		int r = check_once(&check);
		if (r < 0)
			return store_fail(err, r, "check the layer");
		if (report->count == earlier || tries == TRIES ||
		    db_transaction(store->db) == transaction)
			return 0;
		fsck_report_truncate(report, earlier);
	}
}
