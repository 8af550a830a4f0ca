#include "overlay/store/large/large_rows.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/array.h"

static int copy_state(struct large_capture *capture, struct body_row *row, int fd)
{
	struct large *large = capture->large;
	scoped_lock(&large->lock);

	if (fd >= 0 && large->measured)
		(void)large_measure(large, fd);
	row->file = large->number;
	row->family = large->family;
	row->unsummed = large->unsummed;
	row->size = large->size;
	row->blocks = large->blocks;
	row->borrowed_blocks = large->borrowed_blocks;
	large->promised = MAX(large->promised, row->size);
	large->overwritten = false;

	for (struct changed_sums *each = large->changed; each; each = each->next) {
		if (array_reserve(capture->sums, capture->sum_capacity, capture->sum_count + 1) < 0)
			return -ENOMEM;
		capture->sums[capture->sum_count++] = each->sums;
		each->is_captured = true;
	}
	for (size_t i = 0; i < large->extents.count; i++)
		if (extents_append(&capture->extents, large->extents.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

int large_capture(struct large *large, struct body_row *row, struct large_capture **ret)
{
	scoped_lent_file open = { .fd = -1 };
	struct summed_file file;

	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->large = large;

	/* With every file under way at once, their syncs share the filesystem's commits. */
	if (large_acquire(large, large->number, &open, &file) == 0)
		(void)sync_file_range(file.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return copy_state(*ret, row, open.fd);
}

void large_capture_free(struct large_capture *capture)
{
	if (!capture)
		return;
	extents_free(&capture->extents);
	free(capture->sums);
	free(capture);
}

/* Last first: the list is newest first, and LMDB fills its pages best from rows in order. */
static int write_file(struct txn *txn, const struct body_row *row,
		      const struct large_capture *capture, struct layer_header *header)
{
	const struct file_row file = { row->family, row->file, row->id, row->size, row->blocks };

	int r = file_row_put(txn, &file, header);
	if (r == 0 && !capture->large->is_stored && row->file == row->family && row->unsummed > 0)
		r = sums_set_due(txn, row->file, 0);
	for (size_t i = capture->sum_count; r == 0 && i > 0; i--)
		r = sums_put(txn, &capture->sums[i - 1]);
	return r;
}

/* A chunk that a clone has taken over is garbage only if the lender is gone. */
static bool has_lost_lender(struct txn *txn, const struct large *large)
{
	struct body_row lender;

	return large->lender != 0 && body_row_get(txn, large->lender, &lender) < 0;
}

static int write_captured(struct txn *txn, const struct body_row *row,
			  const struct large_capture *capture, struct layer_header *header)
{
	int r = write_file(txn, row, capture, header);

	if (r == 0 && row->names > 0 && row->family != row->file)
		r = extents_put(txn, row, &capture->extents);
	if (r < 0 || (row->names > 0 && !has_lost_lender(txn, capture->large)))
		return r;
	return garbage_row_put(txn, row->family) ?: 1;
}

static int write_leaving(struct txn *txn, const struct body_row *old)
{
	int r = extents_put(txn, old, &(struct extents){ 0 });

	return r < 0 ? r : garbage_row_put(txn, old->family) ?: 1;
}

int large_rows_write(struct txn *txn, const struct body_row *old, const struct body_row *row,
		     const struct large_capture *capture, struct layer_header *header)
{
	const bool leaves_file = old->file != 0 && (row->names == 0 || row->file != old->file);

	const int left = leaves_file ? write_leaving(txn, old) : 0;
	if (left < 0 || !capture)
		return left;
	return write_captured(txn, row, capture, header) ?: left;
}

void large_settle(struct large *large, const struct body_row *row)
{
	scoped_lock(&large->lock);
	scoped_lent_file open = { 0 };
	struct summed_file file;

	large->is_stored = true;
	large->stored_blocks = row->blocks;
	large->promised = row->size;
	sums_forget_captured(&large->home->sums, &large->changed);
	if (large->has_marker && !large->overwritten) {
		file_remove(large->home->files, (struct file_id){ FILE_MARKER, large->number });
		large->has_marker = false;
	}

	const uint64_t needed = MAX(row->size, large->size);
	if (large->measured && large->length > needed &&
	    large_acquire(large, large->number, &open, &file) == 0 &&
	    ftruncate(file.fd, (off_t)needed) == 0)
		(void)large_measure(large, file.fd);
}

static int copy_row(struct bytes key, struct bytes value, void *txn)
{
	return db_put(txn, key, value);
}

/* Gives 1 if it was not there yet. */
static int copy_file_rows(struct txn *from, struct txn *to, struct file_row file,
			  struct layer_header *header)
{
	struct encoding key;

	int r = file_row_get(to, &file);
	if (r != -ENOENT)
		return r;

	key_of_number(&key, TABLE_SUMS, file.number);
	r = file_row_get(from, &file);
	if (r == 0)
		r = file_row_put(to, &file, header);
	if (r == 0)
		r = db_scan(from, encoding_bytes(&key), key.size, copy_row, to);
	key_of_number(&key, TABLE_UNSUMMED, file.number);
	if (r == 0)
		r = db_scan(from, encoding_bytes(&key), key.size, copy_row, to);
	return r == -ENOENT ? -EBADMSG : r ?: 1;
}

int large_rows_copy(struct txn *from, struct txn *to, const struct body_row *body,
		    struct layer_header *header, int (*visit)(uint64_t file, void *context),
		    void *context)
{
	scoped_extents extents = { 0 };

	if (body->family == 0)
		return visit(body->file, context);

	int r = extents_get(from, body, &extents);
	if (r == 0)
		r = extents_put(to, body, &extents);
	if (r == 0 && extents.count > 0)
		r = garbage_row_put(to, body->family);
	for (size_t i = 0; r == 0 && i <= extents.count; i++) {
		const uint64_t file = i < extents.count ? extents.items[i].file : body->file;

		r = copy_file_rows(from, to, (struct file_row){ body->family, file }, header);
		if (r > 0)
			r = visit(file, context);
	}
	return r;
}
