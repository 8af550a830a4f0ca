#include "overlay/store/revisions/versions.h"

#include <string.h>

#include "base/array.h"

#define SKIPPED_MAX 16 /* versions of a row, after which a scan seeks past the rest */
#define SWEPT_MAX 8192 /* in one transaction, whose pages are all in memory */
#define EMPTY ((struct bytes){ 0 })

/* A copy, which outlasts writes to the transaction. */
struct version_copy {
	struct encoding key, value;
};

static struct db_row row_of(const struct version_copy *version)
{
	return (struct db_row){ encoding_bytes(&version->key), encoding_bytes(&version->value) };
}

/* The version that the revision sees, which may say that the row was dropped. */
static int seek(struct txn *txn, struct bytes stem, uint64_t revision, struct db_row *ret)
{
	struct encoding from;

	encoding_set(&from, stem);
	key_add_revision(&from, revision);
	int r = db_seek(txn, encoding_bytes(&from), stem.size, ret);
	return r == 0 && ret->key.size != from.size ? -EBADMSG : r;
}

static int seek_copy(struct txn *txn, struct bytes stem, uint64_t revision,
		     struct version_copy *ret)
{
	struct db_row row;

	int r = seek(txn, stem, revision, &row);
	if (r < 0)
		return r;
	encoding_set(&ret->key, row.key);
	encoding_set(&ret->value, row.value);
	return 0;
}

int version_get(struct txn *txn, uint64_t revision, struct bytes stem, struct db_row *ret)
{
	int r = seek(txn, stem, revision, ret);

	return r == 0 && ret->value.size == 0 ? -ENOENT : r;
}

int version_get_node(struct txn *txn, uint64_t revision, uint64_t id, struct node_row *ret)
{
	struct encoding stem;
	struct db_row row;

	key_of_number(&stem, TABLE_NODES, id);
	int r = version_get(txn, revision, encoding_bytes(&stem), &row);
	return r < 0 ? r : decode_node(row, ret);
}

int version_get_entry(struct txn *txn, uint64_t revision, uint64_t dir, const char *name,
		      struct entry_row *ret)
{
	struct encoding stem;
	struct db_row row;

	if (strlen(name) > NAME_MAX)
		return -ENOENT;
	key_of_entry(&stem, dir, name);
	int r = version_get(txn, revision, encoding_bytes(&stem), &row);
	return r < 0 ? r : decode_entry(row, ret);
}

struct revision_scan {
	uint64_t revision;
	struct bytes done; /* the stem whose version has been found */
	row_visitor *visit;
	void *context;
	unsigned skipped;
	struct encoding resume; /* where to go on, if it has stopped to seek */
};

static int visit_if_seen(struct bytes key, struct bytes value, void *context)
{
	struct revision_scan *scan = context;

	if (!key_is_versioned(key))
		return -EBADMSG;

	const bool is_done = bytes_compare(key_stem(key), scan->done) == 0;
	if (!is_done && key_revision(key) <= scan->revision) {
		scan->skipped = 0;
		scan->done = key_stem(key);
		return value.size > 0 ? scan->visit(key, value, scan->context) : 0;
	}
	if (++scan->skipped < SKIPPED_MAX)
		return 0;
	encoding_set(&scan->resume, key_stem(key));
	key_add_revision(&scan->resume, is_done ? 0 : scan->revision);
	return 1;
}

static int scan_from(struct txn *txn, struct encoding from, size_t shared,
		     struct revision_scan *scan)
{
	for (;; from = scan->resume) {
		scan->skipped = scan->resume.size = 0;

		int r = db_scan(txn, encoding_bytes(&from), shared, visit_if_seen, scan);
		if (scan->resume.size == 0)
			return r;
	}
}

int version_scan(struct txn *txn, uint64_t revision, enum table_tag table, row_visitor *visit,
		 void *context)
{
	struct encoding from;

	key_of_table(&from, table);
	return scan_from(txn, from, from.size,
			 &(struct revision_scan){ revision, EMPTY, visit, context });
}

int version_scan_tree(struct txn *txn, uint64_t revision, row_visitor *visit, void *context)
{
	int r = version_scan(txn, revision, TABLE_ENTRIES, visit, context);

	return r != 0 ? r : version_scan(txn, revision, TABLE_NODES, visit, context);
}

int version_scan_entries(struct txn *txn, uint64_t revision, uint64_t dir, const char *after,
			 row_visitor *visit, void *context)
{
	struct encoding from;

	key_of_entry(&from, dir, after);
	struct revision_scan scan = { revision, encoding_bytes(&from), visit, context };
	return scan_from(txn, from, NUMBERED_KEY_BYTES, &scan);
}

static int compare_mentions(const void *a, const void *b)
{
	uint64_t x = ((const struct body_mention *)a)->body,
		 y = ((const struct body_mention *)b)->body;

	return (x > y) - (x < y);
}

void mentions_merge(struct body_mentions *mentions)
{
	struct body_mention *items = mentions->items;
	size_t last = 0;

	if (mentions->count == 0)
		return;
	qsort(items, mentions->count, sizeof(*items), compare_mentions);
	for (size_t i = 1; i < mentions->count; i++) {
		if (items[i].body == items[last].body)
			items[last].change += items[i].change;
		else
			items[++last] = items[i];
	}
	mentions->count = last + 1;
}

static bool is_node(struct db_row row)
{
	return row.key.data[0] == TABLE_NODES && row.value.size > 0;
}

static int count_mentions(struct version_writer *writer, struct db_row row, int change)
{
	struct body_mentions *list = writer->mentions;
	struct node_row node;

	if (!is_node(row))
		return 0;

	int r = decode_node(row, &node);
	if (r == 0)
		r = array_reserve(list->items, list->capacity, list->count + NODE_BODIES);
	if (r < 0)
		return r;

	struct node_bodies bodies = node_row_bodies(&node);
	for (size_t i = 0; i < NODE_BODIES; i++)
		if (bodies.ids[i] != 0)
			list->items[list->count++] = (struct body_mention){ bodies.ids[i], change };
	return 0;
}

/* The index holds the newest version of each node. */
static int index_inode(struct txn *txn, struct db_row row, int change)
{
	struct node_row node;
	struct encoding key;

	if (!is_node(row))
		return 0;

	int r = decode_node(row, &node);
	if (r < 0 || !node_row_is_indexed(&node))
		return r;
	key_of_inode(&key, &node);
	if (change > 0)
		return db_put(txn, encoding_bytes(&key), EMPTY);
	r = db_delete(txn, encoding_bytes(&key));
	return r == -ENOENT ? 0 : r;
}

static int delete_version(struct version_writer *writer, const struct version_copy *version)
{
	int r = count_mentions(writer, row_of(version), -1);

	return r < 0 ? r : db_delete(writer->txn, encoding_bytes(&version->key));
}

static int supersede(struct version_writer *writer, const struct version_copy *old)
{
	uint64_t born = key_revision(encoding_bytes(&old->key));
	struct encoding key;

	if (born > writer->revision)
		return -EINVAL; /* batches were checkpointed out of order */

	int r = index_inode(writer->txn, row_of(old), -1);
	if (r < 0)
		return r;
	if (!revisions_meet(writer->held, born, writer->revision))
		return delete_version(writer, old);

	key_of_number(&key, TABLE_OUTDATED, writer->revision);
	encoding_add(&key, old->key.data, old->key.size);
	return db_put(writer->txn, encoding_bytes(&key), EMPTY);
}

int version_put(struct version_writer *writer, struct bytes stem, struct bytes value)
{
	struct version_copy old;
	struct encoding key;
	struct db_row row;

	int r = seek_copy(writer->txn, stem, UINT64_MAX, &old);
	if (r == 0 && bytes_compare(encoding_bytes(&old.value), value) == 0)
		return 0;
	if (r == 0)
		r = supersede(writer, &old);
	else if (r == -ENOENT)
		r = 0;
	if (r == 0 && value.size == 0)
		r = seek(writer->txn, stem, writer->revision, &row);
	if (r < 0)
		return r == -ENOENT ? 0 : r; /* no older version is left to hide */

	encoding_set(&key, stem);
	key_add_revision(&key, writer->revision);
	row = (struct db_row){ encoding_bytes(&key), value };
	r = count_mentions(writer, row, +1);
	if (r == 0)
		r = index_inode(writer->txn, row, +1);
	return r < 0 ? r : db_put(writer->txn, row.key, row.value);
}

/* To say that a row was dropped is needless once there is no older version. */
static int trim_drops(struct txn *txn, struct bytes stem)
{
	for (struct encoding key;;) {
		struct db_row oldest;

		encoding_set(&key, stem);
		key_add_revision(&key, 0);
		int r = db_seek_back(txn, encoding_bytes(&key), stem.size, &oldest);
		if (r < 0 || oldest.value.size > 0)
			return r == -ENOENT ? 0 : r;

		encoding_set(&key, oldest.key);
		r = db_delete(txn, encoding_bytes(&key));
		if (r < 0)
			return r;
	}
}

int outdated_key(struct bytes listing, struct bytes *ret)
{
	if (listing.size < NUMBERED_KEY_BYTES)
		return -EBADMSG;
	*ret = (struct bytes){ listing.data + NUMBERED_KEY_BYTES,
			       listing.size - NUMBERED_KEY_BYTES };
	return key_is_versioned(*ret) ? 0 : -EBADMSG;
}

static int sweep_one(struct version_writer *writer, struct bytes listing, size_t *swept)
{
	struct version_copy version;
	struct bytes key, value;

	int r = outdated_key(listing, &key);
	if (r < 0 || revisions_meet(writer->held, key_revision(key), key_number(listing)))
		return r;

	++*swept;
	r = db_delete(writer->txn, listing);
	if (r == 0)
		r = db_get(writer->txn, key, &value);
	if (r < 0)
		return r == -ENOENT ? 0 : r; /* it was trimmed */

	encoding_set(&version.key, key);
	encoding_set(&version.value, value);
	r = delete_version(writer, &version);
	return r < 0 ? r : trim_drops(writer->txn, key_stem(key));
}

bool versions_may_sweep(struct txn *txn, uint64_t from)
{
	struct encoding key;
	struct db_row row;

	key_of_number(&key, TABLE_OUTDATED, from + 1);
	return db_seek(txn, encoding_bytes(&key), 1, &row) != -ENOENT;
}

int versions_sweep(struct version_writer *writer, uint64_t *from)
{
	struct encoding listing;
	struct db_row row;

	key_of_number(&listing, TABLE_OUTDATED, *from + 1);
	for (size_t swept = 0; swept < SWEPT_MAX;) {
		int r = db_seek(writer->txn, encoding_bytes(&listing), 1, &row);
		if (r < 0) {
			*from = 0;
			return r == -ENOENT ? 0 : r;
		}
		*from = key_number(row.key) - 1;
		encoding_set(&listing, row.key);
		r = sweep_one(writer, encoding_bytes(&listing), &swept);
		if (r < 0)
			return r;
		encoding_add(&listing, "", 1); /* the least key after it */
	}
	return 0;
}
