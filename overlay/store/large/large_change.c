/*
 * A change to a range first does all that can fail harmlessly: it takes over the chunks at its two
 * ends and checks the blocks that it will change in part. Then it sets the sums and changes the own
 * file. Only once that has worked does it stop borrowing the chunks in between.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/fault.h"
#include "base/io.h"
#include "overlay/store/large/large.h"

/* A reflink of more than this is summed later. */
#define SUMMED_REFLINK_BYTES_MAX ((uint64_t)64 << 20)

/* A body that is being changed, with its own file. */
struct editor {
	struct large *large;
	struct lent_file open;
	struct summed_file file;
};

struct range_change {
	const uint8_t *data; /* NULL for zeros */
	uint64_t start, end;
	uint32_t first_sum, last_sum; /* of the blocks at its ends, if it covers only a part */
};

static int editor_begin(struct editor *editor, struct large *large)
{
	editor->large = large;
	pthread_mutex_lock(&large->lock);

	int r = large_acquire(large, large->number, &editor->open, &editor->file);
	if (r == 0 && !large->measured)
		r = large_measure(large, editor->file.fd);
	if (r == 0 && fault_point("store.write") < 0)
		r = negative_errno();
	return r;
}

static void editor_free(struct editor *editor)
{
	file_release(&editor->open);
	pthread_mutex_unlock(&editor->large->lock);
}
#define scoped_editor scoped(editor_free) struct editor

/* Even a change that failed may have taken blocks. */
static int editor_end(struct editor *editor, int result, uint64_t size)
{
	if (result == 0)
		editor->large->size = size;

	int r = large_measure(editor->large, editor->file.fd);
	return result < 0 ? result : r;
}

/* ---- The own file ---- */

/* LARGE3 */
static int prepare_to_overwrite(struct large *large, uint64_t start)
{
	if (start >= large->promised)
		return 0;

	int r = large->has_marker
			? 0
			: file_create_durably(large->home->files,
					      (struct file_id){ FILE_MARKER, large->number });
	if (r == 0)
		large->has_marker = large->overwritten = true;
	return r;
}

/* Makes the range read as zeros, without changing the file's length. */
static int punch(struct editor *editor, uint64_t start, uint64_t end)
{
	static const char zeros[64 << 10];
	const int fd = editor->file.fd;

	if (start >= end || fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
				      (off_t)(end - start)) == 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return negative_errno();

	int r = 0;
	for (end = MIN(end, editor->large->length); r == 0 && start < end; start += sizeof(zeros))
		r = io_write_at(fd, zeros, MIN(sizeof(zeros), end - start), start);
	return r;
}

/* LARGE1 */
static int set_length(struct editor *editor, uint64_t size)
{
	if (ftruncate(editor->file.fd, (off_t)MAX(size, editor->large->promised)) < 0)
		return negative_errno();
	return 0;
}

/* A copy of a borrowed chunk would take no room if the revision that lends it were let go. */
static int admit(struct large *large, uint64_t bytes, bool replaces_borrowed)
{
	int r = space_admit(large->home->space, bytes);

	if (r < 0 && replaces_borrowed)
		large->home->space->refused_copy = true;
	return r;
}

/* Whether the own file has a block for every byte, as far as their count can tell. */
static bool is_dense(const struct large *large)
{
	return large->extents.count == 0 && large->blocks * SECTOR_BYTES >= large->size;
}

/* Writing where there are blocks already needs no room. */
static int admit_range(struct large *large, uint64_t start, uint64_t end)
{
	const struct extent run = extents_run(&large->extents, large->number, chunks_in(start));

	if (is_dense(large))
		start = MAX(start, large->blocks * SECTOR_BYTES);
	return start < end ? admit(large, end - start, run.file != large->number) : 0;
}

/* ---- Borrowed chunks ---- */

/* st_blocks is an estimate once holes are borrowed, but never 0: tar would take that for a hole. */
static void stop_borrowing(struct large *large, uint64_t first, uint64_t end)
{
	extents_remove(&large->extents, first, end);
	large->borrowed_blocks = MIN(large->borrowed_blocks,
				     large->extents.chunks * (LARGE_CHUNK_BYTES / SECTOR_BYTES));
}

/* The sums are copied with the bytes, so damage is carried over and stays visible. */
static int take_over(struct editor *editor, uint64_t chunk)
{
	struct large *large = editor->large;
	const uint64_t lent_by = extents_run(&large->extents, large->number, chunk).file;
	const uint64_t start = chunk * LARGE_CHUNK_BYTES,
		       end = MIN(start + LARGE_CHUNK_BYTES, large->size);
	scoped_lent_file open = { 0 };
	struct summed_file lender;

	if (lent_by == large->number)
		return 0;

	int r = admit(large, end - start, true);
	if (r < 0)
		return r;
	r = extents_prepare_removal(&large->extents);
	if (r < 0)
		return r;
	r = large_acquire(large, lent_by, &open, &lender);
	if (r < 0)
		return r;
	r = punch(editor, start, end); /* a crash may have left something there */
	if (r < 0)
		return r;
	r = io_copy_range(lender.fd, editor->file.fd, start, end);
	if (r < 0)
		return r;
	r = sums_copy(&lender, &editor->file, chunk, &large->changed);
	if (r < 0)
		return r;
	stop_borrowing(large, chunk, chunk + 1);
	return 0;
}

/* For a change that begins or ends at `offset`. */
static int take_over_around(struct editor *editor, uint64_t offset)
{
	return offset % LARGE_CHUNK_BYTES == 0 ? 0 : take_over(editor, offset / LARGE_CHUNK_BYTES);
}

/* LARGE2, LARGE4: before the body grows, with zeros up to `end`. */
static int prepare_to_grow(struct editor *editor, uint64_t end)
{
	struct large *large = editor->large;

	int r = end < large->size ? 0 : take_over_around(editor, large->size);
	end = MIN(end, large->length);
	if (r < 0 || end <= large->size)
		return r;
	r = prepare_to_overwrite(large, large->size);
	return r < 0 ? r : punch(editor, large->size, end);
}

/* ---- Changing a range ---- */

static bool covers_block(const struct range_change *change, uint64_t block_start)
{
	return change->start <= block_start && block_start + SUMMED_BYTES <= change->end;
}

/* The sum that the block around `offset` will have, unless the change covers all of it. */
static int sum_edge(struct editor *editor, const struct range_change *change, uint64_t offset,
		    uint32_t *ret)
{
	const uint64_t block_start = offset - offset % SUMMED_BYTES;
	const uint64_t start = MAX(change->start, block_start);
	const size_t size = MIN(change->end, block_start + SUMMED_BYTES) - start;
	uint8_t block[SUMMED_BYTES];

	if (covers_block(change, block_start))
		return 0;

	int r = sums_read(&editor->file, block, sizeof(block), block_start);
	if (r < 0)
		return r;
	if (change->data)
		memcpy(block + (start - block_start), change->data + (start - change->start), size);
	else
		memset(block + (start - block_start), 0, size);
	*ret = sum_of_block(block);
	return 0;
}

static int prepare_change(struct editor *editor, struct range_change *change)
{
	int r = take_over_around(editor, change->start);

	if (r == 0)
		r = take_over_around(editor, change->end);
	if (r == 0)
		r = extents_prepare_removal(&editor->large->extents);
	if (r == 0)
		r = sum_edge(editor, change, change->start, &change->first_sum);
	change->last_sum = change->first_sum;
	if (r < 0 || (change->end - 1) / SUMMED_BYTES == change->start / SUMMED_BYTES)
		return r;
	return sum_edge(editor, change, change->end - 1, &change->last_sum);
}

static uint32_t new_sum(const struct range_change *change, uint64_t block_start)
{
	if (!covers_block(change, block_start))
		return block_start <= change->start ? change->first_sum : change->last_sum;
	return change->data ? sum_of_block(change->data + (block_start - change->start)) : 0;
}

/* Zeros change no sum in a hole, so a range of any size costs only what it holds. */
static uint64_t skip_holes(const struct editor *editor, uint64_t offset)
{
	const off_t data = lseek(editor->file.fd, (off_t)offset, SEEK_DATA);

	if (data < 0)
		return errno == ENXIO ? UINT64_MAX : offset;
	return (uint64_t)data;
}

/* Says how far it got. */
static int set_sums(struct editor *editor, const struct range_change *change, uint64_t *at)
{
	for (*at = change->start; *at < change->end;) {
		const uint64_t next = change->data ? *at : skip_holes(editor, *at);
		struct chunk_sums *sums;

		if (next >= change->end)
			return 0;

		int r = sums_change(&editor->file, next / LARGE_CHUNK_BYTES,
				    &editor->large->changed, &sums);
		if (r < 0)
			return r;

		const uint64_t end = MIN(change->end, (sums->chunk + 1) * LARGE_CHUNK_BYTES);
		for (*at = next - next % SUMMED_BYTES; *at < end; *at += SUMMED_BYTES)
			sums->blocks[*at % LARGE_CHUNK_BYTES / SUMMED_BYTES] = new_sum(change, *at);
	}
	return 0;
}

/* A change that failed may have been made in part. */
static void take_back_sums(struct editor *editor, uint64_t start, uint64_t end)
{
	for (struct changed_sums *each = editor->large->changed; each; each = each->next) {
		const uint64_t from = MAX(start, each->sums.chunk * LARGE_CHUNK_BYTES);
		const uint64_t to = MIN(end, (each->sums.chunk + 1) * LARGE_CHUNK_BYTES);

		if (from < to)
			(void)sums_accept(&editor->file, from, to, &editor->large->changed);
	}
}

static int change_range(struct editor *editor, struct range_change change,
			int (*apply)(struct editor *editor, const struct range_change *change))
{
	uint64_t reached;

	int r = prepare_change(editor, &change);
	if (r < 0)
		return r;

	r = set_sums(editor, &change, &reached);
	if (r == 0)
		r = apply(editor, &change);
	if (r < 0) {
		take_back_sums(editor, change.start, reached);
		return r;
	}
	stop_borrowing(editor->large, chunks_in(change.start), change.end / LARGE_CHUNK_BYTES);
	return 0;
}

static int apply_write(struct editor *editor, const struct range_change *change)
{
	int r = prepare_to_overwrite(editor->large, change->start);

	return r < 0 ? r
		     : io_write_at(editor->file.fd, change->data, change->end - change->start,
				   change->start);
}

static int apply_punch(struct editor *editor, const struct range_change *change)
{
	int r = prepare_to_overwrite(editor->large, change->start);

	return r < 0 ? r : punch(editor, change->start, change->end);
}

static int apply_shrink(struct editor *editor, const struct range_change *change)
{
	return set_length(editor, change->start);
}

/* ---- The calls ---- */

/* Spares most writes a system call. A checkpoint measures the file. */
static void count_dense_write(struct large *large, uint64_t end)
{
	const uint64_t blocks = MAX(large->blocks, roundup(end, SUMMED_BYTES) / SECTOR_BYTES);

	large->home->space->file_bytes += (blocks - large->blocks) * SECTOR_BYTES;
	large->blocks = blocks;
	large->size = MAX(large->size, end);
	large->length = MAX(large->length, end);
}

int large_write(struct large *large, const void *data, size_t size, uint64_t offset)
{
	const uint64_t end = offset + size;
	scoped_editor editor = { 0 };

	int r = editor_begin(&editor, large);
	if (r == 0)
		r = admit_range(large, offset, end);
	if (r < 0)
		return r;

	const bool stays_dense = is_dense(large) && offset <= large->size;
	r = prepare_to_grow(&editor, offset);
	if (r == 0)
		r = change_range(&editor, (struct range_change){ data, offset, end }, apply_write);
	if (r < 0 || !stays_dense)
		return editor_end(&editor, r, MAX(large->size, end));
	count_dense_write(large, end);
	return 0;
}

int large_truncate(struct large *large, uint64_t size)
{
	scoped_editor editor = { 0 };

	int r = editor_begin(&editor, large);
	if (r < 0 || size == large->size)
		return r;

	if (size < large->size) {
		const struct range_change cut = { NULL, size,
						  chunks_in(large->size) * LARGE_CHUNK_BYTES };

		return editor_end(&editor, change_range(&editor, cut, apply_shrink), size);
	}
	r = prepare_to_grow(&editor, size);
	return editor_end(&editor, r < 0 ? r : set_length(&editor, size), size);
}

/* Borrowed chunks have their blocks already. */
static int allocate_own(struct editor *editor, int mode, uint64_t start, uint64_t end)
{
	const struct large *large = editor->large;

	for (uint64_t run_end; start < end; start = run_end) {
		const struct extent run =
			extents_run(&large->extents, large->number, start / LARGE_CHUNK_BYTES);

		run_end = run.end < chunks_in(end) ? run.end * LARGE_CHUNK_BYTES : end;
		if (run.file == large->number &&
		    fallocate(editor->file.fd, mode, (off_t)start, (off_t)(run_end - start)) < 0)
			return negative_errno();
	}
	return 0;
}

int large_allocate(struct large *large, int mode, uint64_t offset, uint64_t length)
{
	const bool allocates = !(mode & FALLOC_FL_PUNCH_HOLE);
	const bool zeroes = mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
	const uint64_t end = offset + length;
	const uint64_t size = mode & FALLOC_FL_KEEP_SIZE ? large->size : MAX(large->size, end);
	scoped_editor editor = { 0 };

	int r = editor_begin(&editor, large);
	if (r == 0 && allocates)
		r = admit_range(large, offset, end);
	if (r < 0)
		return r;

	if (size > large->size)
		r = prepare_to_grow(&editor, size);
	if (r == 0 && zeroes && offset < large->size)
		r = change_range(&editor, (struct range_change){ NULL, offset, end }, apply_punch);
	if (r == 0 && allocates)
		r = allocate_own(&editor, mode & FALLOC_FL_KEEP_SIZE, offset, end);
	return editor_end(&editor, r, size);
}

static int accept_file(struct editor *editor)
{
	const struct summed_file *file = &editor->file;

	for (uint64_t chunk = 0;; chunk++) {
		int r = sums_next_chunk(file, chunk, &chunk);
		if (r < 0 || chunk >= chunks_in(file->size))
			return r;
		r = sums_accept(file, chunk * LARGE_CHUNK_BYTES, (chunk + 1) * LARGE_CHUNK_BYTES,
				&editor->large->changed);
		if (r < 0)
			return r;
	}
}

int large_accept(struct large *large)
{
	scoped_editor editor = { 0 };
	int r = editor_begin(&editor, large);

	return r < 0 ? r : accept_file(&editor);
}

int large_fill(struct large *large, int fd, uint64_t size)
{
	scoped_editor editor = { 0 };
	struct stat source;

	int r = editor_begin(&editor, large);
	if (r < 0)
		return r;
	if (fstat(fd, &source) < 0)
		return negative_errno();
	r = space_admit(large->home->space, MIN(size, (uint64_t)source.st_blocks * SECTOR_BYTES));
	if (r < 0)
		return r;

	if (size > SUMMED_REFLINK_BYTES_MAX && ioctl(editor.file.fd, FICLONE, fd) == 0) {
		large->unsummed = chunks_in(size);
		return editor_end(&editor, set_length(&editor, size), size);
	}
	editor.file.size = size;
	r = io_copy_file(fd, editor.file.fd, size);
	return editor_end(&editor, r < 0 ? r : accept_file(&editor), size);
}

int large_borrow(struct large *large, struct large *source)
{
	const uint64_t chunks = chunks_in(source->size);
	scoped_editor editor = { 0 };

	int r = editor_begin(&editor, large);
	for (uint64_t chunk = 0; r == 0 && chunk < chunks;) {
		struct extent run = extents_run(&source->extents, source->number, chunk);

		chunk = run.end = MIN(run.end, chunks);
		r = extents_append(&large->extents, run);
	}
	if (r < 0)
		return r;

	large->family = source->family;
	large->unsummed = source->unsummed;
	large->borrowed_blocks = MAX(source->blocks + source->borrowed_blocks, 1);
	return editor_end(&editor, set_length(&editor, source->size), source->size);
}
