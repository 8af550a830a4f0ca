#include "overlay/store/large/large.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/io.h"

static struct large *large_new(struct large_home *home, uint64_t number)
{
	struct large *large = malloc(sizeof(*large));

	if (large)
		*large = (struct large){ home, number, number, .lock = PTHREAD_MUTEX_INITIALIZER };
	return large;
}

int large_open(struct large_home *home, struct txn *txn, const struct body_row *row,
	       struct large **ret)
{
	struct large *large = large_new(home, row->file);
	if (!large)
		return -ENOMEM;

	large->family = row->family ?: row->file;
	large->unsummed = row->family ? row->unsummed : UINT64_MAX;
	large->size = large->promised = row->size;
	large->blocks = large->stored_blocks = row->blocks;
	large->borrowed_blocks = row->borrowed_blocks;
	large->is_stored = true;

	int r = large->family == large->number ? 0 : extents_get(txn, row, &large->extents);
	if (r < 0) {
		large_close(large);
		return r;
	}
	*ret = large;
	return 0;
}

int large_create(struct large_home *home, uint64_t number, struct large **ret)
{
	scoped_lent_file file = { 0 };

	struct large *large = large_new(home, number);
	if (!large)
		return -ENOMEM;

	int r = file_acquire(home->files, (struct file_id){ FILE_LARGE, number }, O_CREAT | O_TRUNC,
			     &file);
	if (r < 0) {
		large_close(large);
		return r;
	}
	large->measured = true;
	*ret = large;
	return 0;
}

void large_close(struct large *large)
{
	if (!large)
		return;
	sums_forget_all(&large->home->sums, &large->changed);
	extents_free(&large->extents);
	pthread_mutex_destroy(&large->lock);
	free(large);
}

void large_discard(struct large *large)
{
	if (!large)
		return;
	if (!large->is_stored)
		file_remove(large->home->files, (struct file_id){ FILE_LARGE, large->number });
	if (large->has_marker)
		file_remove(large->home->files, (struct file_id){ FILE_MARKER, large->number });
	large->home->space->file_bytes -= (large->blocks - large->stored_blocks) * SECTOR_BYTES;
	large_close(large);
}

int large_acquire(struct large *large, uint64_t number, struct lent_file *file,
		  struct summed_file *ret)
{
	int r = file_acquire(large->home->files, (struct file_id){ FILE_LARGE, number }, 0, file);

	*ret = (struct summed_file){
		.sums = &large->home->sums,
		.fd = file->fd,
		.number = number,
		.size = large->size,
		.unsummed = number == large->family ? large->unsummed : 0,
	};
	return r == -ENOENT ? -EBADMSG : r;
}

/* Asks for no times: once they have been seen, the kernel updates them on every write. */
static int stat_space(int fd, struct statx *ret)
{
	if (statx(fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_BLOCKS, ret) < 0)
		return negative_errno();
	return 0;
}

int large_measure(struct large *large, int fd)
{
	struct statx st;

	int r = stat_space(fd, &st);
	large->measured = r == 0 && st.stx_size >= large->size;
	if (!large->measured)
		return r < 0 ? r : -EBADMSG;

	large->home->space->file_bytes += (st.stx_blocks - large->blocks) * SECTOR_BYTES;
	large->blocks = st.stx_blocks;
	large->length = st.stx_size;
	return 0;
}

/* ---- Reading ---- */

int large_read(struct large *large, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0, length; done < size; done += length) {
		const uint64_t at = offset + done;
		const struct extent run =
			extents_run(&large->extents, large->number, at / LARGE_CHUNK_BYTES);
		scoped_lent_file open = { 0 };
		struct summed_file file;

		length = MIN(size - done, LARGE_CHUNK_BYTES - at % LARGE_CHUNK_BYTES);
		int r = large_acquire(large, run.file, &open, &file);
		if (r == 0)
			r = sums_read(&file, (uint8_t *)data + done, length, at);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Lends the file that holds `offset`, having checked that it reaches the end of that run. */
static int acquire_run(struct large *large, uint64_t offset, struct lent_file *open,
		       struct summed_file *file, uint64_t *ret_end)
{
	const struct extent run =
		extents_run(&large->extents, large->number, offset / LARGE_CHUNK_BYTES);
	struct statx st;

	*ret_end = run.end < chunks_in(large->size) ? run.end * LARGE_CHUNK_BYTES : large->size;
	int r = large_acquire(large, run.file, open, file);
	if (r == 0)
		r = stat_space(file->fd, &st);
	return r == 0 && st.stx_size < *ret_end ? -EBADMSG : r;
}

off_t large_seek(struct large *large, uint64_t offset, int whence)
{
	for (uint64_t end; offset < large->size; offset = end) {
		scoped_lent_file open = { 0 };
		struct summed_file file;

		int r = acquire_run(large, offset, &open, &file, &end);
		if (r < 0)
			return r;

		const off_t found = lseek(file.fd, (off_t)offset, whence);
		if (found < 0 && errno != ENXIO)
			return negative_errno();
		if (found >= 0 && (uint64_t)found < end)
			return found;
	}
	return whence == SEEK_DATA ? -ENXIO : (off_t)large->size;
}

/* Checked first and copied afterwards, so that the copy can be a reflink. */
int large_copy_to_file(struct large *large, int fd)
{
	for (uint64_t offset = 0, end; offset < large->size; offset = end) {
		uint64_t chunk = offset / LARGE_CHUNK_BYTES;
		scoped_lent_file open = { 0 };
		struct summed_file file;

		int r = acquire_run(large, offset, &open, &file, &end);
		if (r == 0)
			r = sums_check(&file, &chunk, chunks_in(end));
		if (r == 0)
			r = io_copy_range(file.fd, fd, offset, end);
		if (r < 0)
			return r;
	}
	return ftruncate(fd, (off_t)large->size) < 0 ? negative_errno() : 0;
}
