#include "overlay/store/layer/orphans.h"

#include <sys/param.h>

#include "base/array.h"
#include "overlay/store/db/layout.h"

struct orphan_search {
	struct files *files;
	uint64_t *named; /* the numbers of large files */
	size_t count, capacity;
	uint32_t last_pack;
	uint64_t pack_bytes, orphan_bytes;
	bool only_counts;
};

static int compare_numbers(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static int add_named(struct orphan_search *search, uint64_t file)
{
	if (array_reserve(search->named, search->capacity, search->count + 1) < 0)
		return -ENOMEM;
	search->named[search->count++] = file;
	return 0;
}

static int note_body(const struct body_row *row, void *context)
{
	struct orphan_search *search = context;

	search->last_pack = MAX(search->last_pack, row->place.pack);
	return row->file != 0 ? add_named(search, row->file) : 0;
}

static int note_file(const struct file_row *row, void *search)
{
	return add_named(search, row->number);
}

static int remove_if_orphan(struct file_id id, uint64_t length, void *context)
{
	struct orphan_search *search = context;

	if (id.kind != FILE_PACK && id.kind != FILE_LARGE)
		return 0;
	if (id.kind == FILE_PACK && id.number <= search->last_pack) {
		search->pack_bytes += length;
	} else if (id.kind == FILE_PACK || search->count == 0 ||
		   !bsearch(&id.number, search->named, search->count, sizeof(id.number),
			    compare_numbers)) {
		search->orphan_bytes += length;
		if (!search->only_counts)
			file_remove(search->files, id);
	}
	return 0;
}

static int search_files(struct store *store, struct orphan_search *search)
{
	scoped_txn txn = { 0 };

	int r = db_read(store->db, &txn);
	if (r == 0)
		r = body_rows_scan(&txn, 0, note_body, search);
	if (r == 0)
		r = file_rows_scan(&txn, 0, note_file, search);
	if (r == 0 && search->count > 0)
		qsort(search->named, search->count, sizeof(*search->named), compare_numbers);
	if (r == 0)
		r = files_list(search->files, remove_if_orphan, search);
	free(take_ptr(search->named));
	return r;
}

int remove_orphans(struct store *store)
{
	struct orphan_search search = { .files = &store->bodies.files };
	int r = search_files(store, &search);

	store->space.pack_bytes = search.pack_bytes;
	store->bodies.packs.garbage_bytes =
		search.pack_bytes - MIN(store->header.packed_bytes, search.pack_bytes);
	return r;
}

int store_measure_orphans(struct store *store, uint64_t *ret_bytes)
{
	struct orphan_search search = { .files = &store->bodies.files, .only_counts = true };
	uint64_t transaction;

	const bool is_sealed = layout_read_seal(store->dir_fd, &transaction) == SEAL_INTACT;
	int r = is_sealed ? 0 : search_files(store, &search);
	*ret_bytes = search.orphan_bytes;
	return r;
}
