/* Summing the reflinks of huge host files, which were not read when they were made (sums.h). */
#include "overlay/store/layer/internal.h"

#define SLICE_BYTES ((uint64_t)64 << 20) /* an fsync may have to wait for this much */

struct slice {
	struct store *store;
	struct layer_header header;
};

static int sum_file(struct store *store, struct txn *txn, struct file_row row)
{
	scoped_lent_file open = { 0 };

	int r = file_row_get(txn, &row)
			?: file_acquire(&store->bodies.files,
					(struct file_id){ FILE_LARGE, row.number }, 0, &open);
	if (r < 0)
		return r;

	const struct summed_file file = { .fd = open.fd, .number = row.number, .size = row.size };
	return sums_catch_up(txn, &file, SLICE_BYTES);
}

/* A file that is gone needs no sums, and one that is cut short then reads as damaged. */
static int sum_slice(struct txn *txn, void *context)
{
	struct slice *slice = context;
	uint64_t number;

	int r = sums_next_due(txn, &number);
	if (r < 0)
		return r;
	r = sum_file(slice->store, txn, (struct file_row){ number, number });
	if (r == -ENOENT || r == -EBADMSG)
		r = sums_end_due(txn, number);
	return r < 0 ? r : header_put(txn, &slice->header);
}

bool store_has_unsummed(struct store *store)
{
	scoped_txn txn = { 0 };
	uint64_t number;

	return db_read(store->db, &txn) == 0 && sums_next_due(&txn, &number) == 0;
}

bool store_sum_more(struct store *store)
{
	if (!store_has_unsummed(store))
		return false;

	struct slice slice = { store, store_current_header(store) };
	return store_commit(store, sum_slice, &slice, &slice.header) == 0;
}
