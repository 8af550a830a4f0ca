#include "overlay/store/revisions/snapshots.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "overlay/store/revisions/versions.h"

static const struct column time_columns[] = { { COLUMN(snapshot, time_ns) }, { 0 } };
static const struct column revision_columns[] = { { COLUMN(snapshot, revision) }, { 0 } };

/* The time and the label may be left out. */
static int decode_snapshot(struct bytes key, struct bytes value, struct snapshot *ret)
{
	*ret = (struct snapshot){ 0 };
	if (key.size > 1 + NAME_MAX || !bytes_take_columns(&value, ret, revision_columns) ||
	    (value.size > 0 && !bytes_take_columns(&value, ret, time_columns)) ||
	    value.size > SNAPSHOT_LABEL_MAX)
		return -EBADMSG;
	memcpy(ret->name, key.data + 1, key.size - 1);
	memcpy(ret->label, value.data, value.size);
	return 0;
}

struct snapshot_scan {
	int (*visit)(const struct snapshot *snapshot, void *context);
	void *context;
};

static int visit_row(struct bytes key, struct bytes value, void *context)
{
	const struct snapshot_scan *scan = context;
	struct snapshot snapshot;
	int r = decode_snapshot(key, value, &snapshot);

	return r < 0 ? r : scan->visit(&snapshot, scan->context);
}

int snapshots_scan(struct txn *txn, int (*visit)(const struct snapshot *snapshot, void *context),
		   void *context)
{
	return table_scan(txn, TABLE_SNAPSHOTS, visit_row,
			  &(struct snapshot_scan){ visit, context });
}

static const struct {
	const char *prefix;
	size_t kept; /* a tenth more may gather before the oldest are dropped */
} automatic[SNAPSHOT_KINDS] = {
	[SNAPSHOT_OF_RUN] = { RUN_SNAPSHOT_PREFIX, RUN_SNAPSHOTS_KEPT },
	[SNAPSHOT_OF_STEP] = { STEP_SNAPSHOT_PREFIX, STEP_SNAPSHOTS_KEPT },
};

static enum snapshot_kind kind_of(const char *name)
{
	for (enum snapshot_kind kind = SNAPSHOT_OF_RUN; kind < SNAPSHOT_KINDS; kind++)
		if (snapshot_name_is_numbered(name, automatic[kind].prefix))
			return kind;
	return SNAPSHOT_NAMED;
}

static int append_revision(struct revision_list *list, uint64_t revision)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = revision;
	return 0;
}

static int append_to_index(const struct snapshot *snapshot, void *context)
{
	struct snapshot_index *index = context;

	return append_revision(&index->all, snapshot->revision)
		       ?: append_revision(&index->of_kind[kind_of(snapshot->name)],
					  snapshot->revision);
}

int snapshot_index_load(struct txn *txn, struct snapshot_index *ret)
{
	int r = snapshots_scan(txn, append_to_index, ret);

	revisions_sort(&ret->all);
	for (enum snapshot_kind kind = 0; kind < SNAPSHOT_KINDS; kind++)
		revisions_sort(&ret->of_kind[kind]);
	return r;
}

int snapshot_index_copy(const struct snapshot_index *index, struct snapshot_index *ret)
{
	int r = revisions_copy(&index->all, &ret->all);

	for (enum snapshot_kind kind = 0; r == 0 && kind < SNAPSHOT_KINDS; kind++)
		r = revisions_copy(&index->of_kind[kind], &ret->of_kind[kind]);
	return r;
}

void snapshot_index_free(struct snapshot_index *index)
{
	revisions_free(&index->all);
	for (enum snapshot_kind kind = 0; kind < SNAPSHOT_KINDS; kind++)
		revisions_free(&index->of_kind[kind]);
	index->sweep_from = 0;
}

int snapshot_get(struct txn *txn, const char *name, uint64_t *ret_revision)
{
	struct snapshot snapshot;
	struct encoding key;
	struct bytes value;

	key_of_snapshot(&key, name);
	int r = db_get(txn, encoding_bytes(&key), &value);
	if (r == 0)
		r = decode_snapshot(encoding_bytes(&key), value, &snapshot);
	if (r == 0)
		*ret_revision = snapshot.revision;
	return r;
}

static int move_in_index(struct snapshot_index *index, enum snapshot_kind kind, uint64_t from,
			 uint64_t to)
{
	if (from == to)
		return 0;
	revisions_remove(&index->all, from);
	revisions_remove(&index->of_kind[kind], from);
	index->sweep_from = revision_earlier(index->sweep_from, from);
	if (to == 0)
		return 0;
	return revisions_add(&index->all, to) ?: revisions_add(&index->of_kind[kind], to);
}

int snapshot_put(struct txn *txn, struct snapshot_index *index, const struct snapshot *snapshot)
{
	struct encoding key, value = { 0 };
	uint64_t old = 0;

	int r = snapshot_get(txn, snapshot->name, &old);
	if (r == 0 || r == -ENOENT)
		r = move_in_index(index, kind_of(snapshot->name), old, snapshot->revision);
	if (r < 0)
		return r;

	key_of_snapshot(&key, snapshot->name);
	if (snapshot->revision == 0)
		return old != 0 ? db_delete(txn, encoding_bytes(&key)) : 0;

	encoding_add_columns(&value, snapshot, revision_columns);
	encoding_add_columns(&value, snapshot, time_columns);
	encoding_add(&value, snapshot->label, strlen(snapshot->label));
	return db_put(txn, encoding_bytes(&key), encoding_bytes(&value));
}

bool snapshot_name_is_numbered(const char *name, const char *prefix)
{
	if (!starts_with(name, prefix))
		return false;

	const char *digits = name + strlen(prefix);
	return *digits && digits[strspn(digits, "0123456789")] == '\0';
}

struct snapshot snapshot_automatic(enum snapshot_kind kind, uint64_t revision)
{
	struct snapshot snapshot = { .revision = revision, .time_ns = clock_ns(CLOCK_REALTIME) };

	(void)snprintf(snapshot.name, sizeof(snapshot.name), "%s%" PRIu64, automatic[kind].prefix,
		       revision);
	return snapshot;
}

/* Many go at once, because the sweep that follows visits every version that is kept. */
static int drop_of_kind(struct txn *txn, struct snapshot_index *index, enum snapshot_kind kind,
			uint64_t before, uint64_t spared)
{
	const struct revision_list *list = &index->of_kind[kind];
	const size_t kept = automatic[kind].kept;
	size_t count = list->count > kept + kept / 10 ? list->count - kept : 0;
	int r = 0;

	while (count < list->count && list->items[count] < before && list->items[count] != spared)
		count++;
	for (; r == 0 && count > 0; count--) {
		struct snapshot dropped = snapshot_automatic(kind, list->items[count - 1]);

		dropped.revision = 0;
		r = snapshot_put(txn, index, &dropped);
	}
	return r;
}

int snapshots_drop_automatic(struct txn *txn, struct snapshot_index *index, uint64_t revision,
			     uint64_t spared)
{
	return drop_of_kind(txn, index, SNAPSHOT_OF_RUN, revision, spared)
		       ?: drop_of_kind(txn, index, SNAPSHOT_OF_STEP, revision, 0);
}

struct scales {
	struct txn *txn;
	const struct snapshot_index *index;
	uint64_t spared, wanted, bytes, revision;
};

/* What a body takes beyond what the one that followed it borrows. */
static uint64_t weigh_body(struct txn *txn, uint64_t id, uint64_t next_id)
{
	struct body_row body, next;

	if (id == next_id || body_row_get(txn, id, &body) < 0)
		return 0;
	if (body.file == 0)
		return body.size;

	uint64_t blocks = body.blocks + body.borrowed_blocks;
	if (body_row_get(txn, next_id, &next) == 0 && next.family == body.family)
		blocks -= MIN(blocks, next.borrowed_blocks);
	return blocks * SECTOR_BYTES;
}

static int weigh_bodies(struct scales *scales, struct db_row row, uint64_t superseded_in)
{
	struct node_row then, next = { 0 };

	int r = decode_node(row, &then);
	if (r == 0)
		r = version_get_node(scales->txn, superseded_in, then.id, &next);
	if (r == -ENOENT) /* that version has been superseded in its turn, or there was none */
		r = version_get_node(scales->txn, UINT64_MAX, then.id, &next);
	if (r < 0 && r != -ENOENT)
		return r;

	const struct node_bodies had = node_row_bodies(&then), has = node_row_bodies(&next);
	for (size_t i = 0; i < NODE_BODIES; i++)
		scales->bytes += weigh_body(scales->txn, had.ids[i], has.ids[i]);
	return 0;
}

static int weigh_version(struct bytes listing, maybe_unused struct bytes empty, void *context)
{
	const uint64_t superseded_in = key_number(listing);
	struct scales *scales = context;
	struct db_row row;

	int r = outdated_key(listing, &row.key);
	if (r < 0)
		return r;

	const uint64_t born = key_revision(row.key);
	if (!revisions_meet(&scales->index->all, born, superseded_in) ||
	    revisions_meet(&scales->index->of_kind[SNAPSHOT_NAMED], born, superseded_in) ||
	    (born <= scales->spared && scales->spared < superseded_in))
		return 0;
	r = db_get(scales->txn, row.key, &row.value);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	if (scales->bytes < scales->wanted)
		scales->revision = superseded_in;
	scales->bytes += listing.size + row.key.size + row.value.size;
	if (row.key.data[0] != TABLE_NODES || row.value.size == 0)
		return 0;
	return weigh_bodies(scales, row, superseded_in);
}

int snapshots_weigh(struct txn *txn, const struct snapshot_index *index, uint64_t spared,
		    uint64_t wanted, uint64_t *ret_bytes, uint64_t *ret_revision)
{
	struct scales scales = { txn, index, spared, wanted };
	int r = table_scan(txn, TABLE_OUTDATED, weigh_version, &scales);

	*ret_bytes = scales.bytes;
	*ret_revision = scales.revision;
	return r;
}
