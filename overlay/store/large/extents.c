#include "overlay/store/large/extents.h"

#include <sys/param.h>

#include "base/array.h"

#define EXTENTS_PER_ROW 16

static const struct column extent_columns[] = {
	{ COLUMN(extent, first) },
	{ COLUMN(extent, end) },
	{ COLUMN(extent, file) },
	{ 0 },
};

void extents_free(struct extents *extents)
{
	free(extents->items);
	*extents = (struct extents){ 0 };
}

int extents_append(struct extents *extents, struct extent extent)
{
	if (array_reserve(extents->items, extents->capacity, extents->count + 1) < 0)
		return -ENOMEM;
	extents->items[extents->count++] = extent;
	extents->chunks += extent.end - extent.first;
	return 0;
}

/* The index of the first that ends after `chunk`. */
static size_t position_of(const struct extents *extents, uint64_t chunk)
{
	size_t low = 0, high = extents->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (extents->items[middle].end <= chunk)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct extent extents_run(const struct extents *extents, uint64_t own_file, uint64_t chunk)
{
	const size_t at = position_of(extents, chunk);

	if (at == extents->count)
		return (struct extent){ chunk, UINT64_MAX, own_file };

	const struct extent *next = &extents->items[at];
	if (next->first > chunk)
		return (struct extent){ chunk, next->first, own_file };
	return (struct extent){ chunk, next->end, next->file };
}

int extents_prepare_removal(struct extents *extents)
{
	if (extents->count == 0)
		return 0;
	return array_reserve(extents->items, extents->capacity, extents->count + 1);
}

void extents_remove(struct extents *extents, uint64_t first, uint64_t end)
{
	struct extent *items = extents->items, kept[2];
	const size_t from = position_of(extents, first);
	size_t to = from, kept_count = 0;

	for (; first < end && to < extents->count && items[to].first < end; to++)
		extents->chunks -= MIN(items[to].end, end) - MAX(items[to].first, first);
	if (to == from)
		return;

	if (items[from].first < first)
		kept[kept_count++] = (struct extent){ items[from].first, first, items[from].file };
	if (items[to - 1].end > end)
		kept[kept_count++] = (struct extent){ end, items[to - 1].end, items[to - 1].file };
	memmove(&items[from + kept_count], &items[to], (extents->count - to) * sizeof(*items));
	memcpy(&items[from], kept, kept_count * sizeof(*items));
	extents->count = extents->count - (to - from) + kept_count;
}

/* ---- Rows ---- */

struct extent_scan {
	int (*visit)(struct extent extent, void *context);
	void *context;
};

static int visit_row(maybe_unused struct bytes key, struct bytes value, void *context)
{
	const struct extent_scan *scan = context;
	int r = 0;

	for (struct extent extent; r == 0 && value.size > 0;) {
		if (!bytes_take_columns(&value, &extent, extent_columns) ||
		    extent.first >= extent.end)
			return -EBADMSG;
		r = scan->visit(extent, scan->context);
	}
	return r;
}

int extents_scan(struct txn *txn, uint64_t family,
		 int (*visit)(struct extent extent, void *context), void *context)
{
	struct encoding key;

	key_of_number(&key, TABLE_EXTENTS, family);
	return db_scan(txn, encoding_bytes(&key), key.size, visit_row,
		       &(struct extent_scan){ visit, context });
}

static void key_of_body(struct encoding *key, const struct body_row *body)
{
	key_of_number(key, TABLE_EXTENTS, body->family);
	encoding_add_ordered(key, body->id);
}

static int append_to(struct extent extent, void *extents)
{
	return extents_append(extents, extent);
}

int extents_get(struct txn *txn, const struct body_row *body, struct extents *ret)
{
	struct encoding key;

	key_of_body(&key, body);
	return db_scan(txn, encoding_bytes(&key), key.size, visit_row,
		       &(struct extent_scan){ append_to, ret });
}

static int delete_rows(struct txn *txn, const struct body_row *body)
{
	for (struct encoding key;;) {
		struct db_row row;

		key_of_body(&key, body);
		int r = db_seek(txn, encoding_bytes(&key), key.size, &row);
		if (r < 0)
			return r == -ENOENT ? 0 : r;
		encoding_set(&key, row.key);
		r = db_delete(txn, encoding_bytes(&key));
		if (r < 0)
			return r;
	}
}

int extents_put(struct txn *txn, const struct body_row *body, const struct extents *extents)
{
	int r = delete_rows(txn, body);

	for (size_t first = 0; r == 0 && first < extents->count; first += EXTENTS_PER_ROW) {
		struct encoding key, value = { 0 };

		key_of_body(&key, body);
		encoding_add_ordered(&key, first);
		for (size_t i = first; i < MIN(first + EXTENTS_PER_ROW, extents->count); i++)
			encoding_add_columns(&value, &extents->items[i], extent_columns);
		r = db_put(txn, encoding_bytes(&key), encoding_bytes(&value));
	}
	return r;
}
