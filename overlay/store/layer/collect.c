#include "overlay/store/layer/collect.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/array.h"

struct uses {
	struct extent *items;
	size_t count, capacity;
};

struct collector {
	struct store *store;
	struct uses by_handles;		      /* of bodies that have no row; by file */
	struct layer_header counters, header; /* as the transaction starts, and as it ends */
};

static void uses_free(struct uses *uses)
{
	free(uses->items);
}

static int add_use(struct extent use, void *context)
{
	struct uses *uses = context;

	if (array_reserve(uses->items, uses->capacity, uses->count + 1) < 0)
		return -ENOMEM;
	uses->items[uses->count++] = use;
	return 0;
}

static int compare_uses(const void *a, const void *b)
{
	const struct extent *x = a, *y = b;

	if (x->file != y->file)
		return x->file > y->file ? 1 : -1;
	return (x->first > y->first) - (x->first < y->first);
}

static void sort_uses(struct uses *uses)
{
	if (uses->count > 0)
		qsort(uses->items, uses->count, sizeof(*uses->items), compare_uses);
}

/* The index of the first use of a file, if there is any. */
static size_t position_of(const struct uses *uses, uint64_t file)
{
	size_t low = 0, high = uses->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (uses->items[middle].file < file)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_use_of(const struct uses *uses, size_t index, uint64_t file)
{
	return index < uses->count && uses->items[index].file == file;
}

static int add_handle(const struct body *body, void *uses)
{
	struct large *large = body->large;

	if (!large || body->names > 0)
		return 0;

	int r = add_use((struct extent){ 0, UINT64_MAX, large->number }, uses);
	if (large->family == large->number)
		return r;

	scoped_lock(&large->lock);
	for (size_t i = 0; r == 0 && i < large->extents.count; i++)
		r = add_use(large->extents.items[i], uses);
	return r;
}

/* ---- One file ---- */

static void punch_chunks(int fd, uint64_t first, uint64_t end)
{
	const off_t data = lseek(fd, (off_t)(first * LARGE_CHUNK_BYTES), SEEK_DATA);

	if (data >= 0 && (uint64_t)data < end * LARGE_CHUNK_BYTES)
		(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, data,
				(off_t)(end * LARGE_CHUNK_BYTES) - data);
}

static int free_gaps(struct collector *c, struct txn *txn, struct file_row *file,
		     const struct uses *uses)
{
	const uint64_t chunks = chunks_in(file->size);
	const struct file_id id = { FILE_LARGE, file->number };
	scoped_lent_file open = { 0 };
	struct stat st;

	if (file_acquire(&c->store->bodies.files, id, 0, &open) < 0 || fstat(open.fd, &st) < 0 ||
	    st.st_nlink > 1)
		return 0;

	uint64_t used_up_to = 0;
	for (size_t i = position_of(uses, file->number); used_up_to < chunks; i++) {
		const struct extent next = is_use_of(uses, i, file->number)
						   ? uses->items[i]
						   : (struct extent){ chunks, chunks };

		if (used_up_to < next.first) {
			int r = sums_delete(txn, file->number, used_up_to, next.first);
			if (r < 0)
				return r;
			punch_chunks(open.fd, used_up_to, next.first);
		}
		used_up_to = MAX(used_up_to, next.end);
	}
	if (fstat(open.fd, &st) < 0 || (uint64_t)st.st_blocks == file->blocks)
		return 0;
	file->blocks = (uint64_t)st.st_blocks;
	return file_row_put(txn, file, &c->header);
}

static int remove_file(struct collector *c, struct txn *txn, const struct file_row *file)
{
	int r = sums_delete(txn, file->number, 0, UINT64_MAX);

	file_remove(&c->store->bodies.files, (struct file_id){ FILE_LARGE, file->number });
	return r < 0 ? r : file_row_delete(txn, file, &c->header);
}

static int collect_file(struct collector *c, struct txn *txn, struct file_row *file,
			const struct uses *uses)
{
	const size_t first_use = position_of(uses, file->number);
	struct body_row owner;

	int r = body_row_get(txn, file->owner, &owner);
	if (r == 0 ? owner.file == file->number : r != -ENOENT)
		return r;
	if (!is_use_of(uses, first_use, file->number))
		return remove_file(c, txn, file);
	return free_gaps(c, txn, file, uses);
}

/* ---- One family ---- */

struct family {
	struct file_row *files;
	size_t count, capacity;
	struct uses uses;
};

static void family_free(struct family *family)
{
	free(family->files);
	uses_free(&family->uses);
}

static int add_file(const struct file_row *file, void *context)
{
	struct family *family = context;

	if (array_reserve(family->files, family->capacity, family->count + 1) < 0)
		return -ENOMEM;
	family->files[family->count++] = *file;
	return 0;
}

static int add_uses_by_handles(struct family *family, const struct uses *all)
{
	for (const struct file_row *file = family->files; file < family->files + family->count;
	     file++)
		for (size_t i = position_of(all, file->number); is_use_of(all, i, file->number);
		     i++)
			if (add_use(all->items[i], &family->uses) < 0)
				return -ENOMEM;
	return 0;
}

/* It stays listed while a handle keeps some of it, since the process may end before that does. */
static int collect_family(struct collector *c, struct txn *txn, uint64_t number)
{
	scoped(family_free) struct family family = { 0 };

	int r = file_rows_scan(txn, number, add_file, &family);
	if (r == 0)
		r = add_uses_by_handles(&family, &c->by_handles);
	if (r == 0 && family.uses.count == 0)
		r = garbage_row_delete(txn, number);
	if (r == 0)
		r = extents_scan(txn, number, add_use, &family.uses);
	sort_uses(&family.uses);
	for (size_t i = 0; r == 0 && i < family.count; i++)
		r = collect_file(c, txn, &family.files[i], &family.uses);
	return r;
}

/* Space is freed before the commit, which on a full disk needs it. No row can see that. */
static int collect_families(struct txn *txn, void *context)
{
	struct collector *c = context;
	uint64_t family = 0;
	int r;

	c->header = c->counters;
	while ((r = garbage_row_next(txn, family, &family)) == 0) {
		r = collect_family(c, txn, family);
		if (r < 0)
			return r;
	}
	return r == -ENOENT ? header_put(txn, &c->header) : r;
}

static bool has_garbage_rows(struct store *store)
{
	scoped_txn txn = { 0 };
	uint64_t family;

	return db_read(store->db, &txn) == 0 && garbage_row_next(&txn, 0, &family) == 0;
}

int collect_chunks(struct store *store)
{
	struct collector c = { store };
	const uint64_t before = store->header.file_bytes;

	if (!atomic_exchange(&store->bodies.has_garbage, false) || !has_garbage_rows(store))
		return 0;

	int r = bodies_for_each(&store->bodies, add_handle, &c.by_handles);
	sort_uses(&c.by_handles);
	c.counters = store_current_header(store);
	if (r == 0)
		r = store_commit(store, collect_families, &c, &c.header);
	uses_free(&c.by_handles);
	store->space.file_bytes += store->header.file_bytes - before;
	if (r < 0)
		store->bodies.has_garbage = true;
	return r;
}
