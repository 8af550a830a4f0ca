#include "overlay/store/large.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/fault.h"
#include "base/io.h"

static struct file_id id_of(const struct large *large)
{
	return (struct file_id){ FILE_LARGE, large->number };
}

static int acquire(struct large *large, struct open_file *ret)
{
	int r = file_acquire(large->files, id_of(large), 0, ret);

	return r == -ENOENT ? -EBADMSG : r;
}

struct large *large_open(struct files *files, struct space *space, const struct body_row *row)
{
	struct large *large = malloc(sizeof(*large));

	if (large)
		*large = (struct large){
			.files = files,
			.space = space,
			.number = row->file,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.size = row->size,
			.blocks = row->blocks,
			.promised = row->size,
		};
	return large;
}

int large_create(struct files *files, struct space *space, uint64_t number, struct large **ret)
{
	scoped_open_file file = { 0 };

	struct large *large = large_open(files, space, &(struct body_row){ .file = number });
	if (!large)
		return -ENOMEM;

	int r = file_acquire(files, id_of(large), O_CREAT | O_TRUNC, &file);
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
	if (large)
		pthread_mutex_destroy(&large->lock);
	free(large);
}

void large_remove(struct large *large)
{
	if (!large)
		return;
	file_remove(large->files, id_of(large));
	large->space->file_bytes -= large->blocks * BLOCK_BYTES;
	large_close(large);
}

/* Asks for no times: once they have been seen, the kernel updates them on every write. */
static int stat_space(int fd, struct statx *ret)
{
	if (statx(fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_BLOCKS, ret) < 0)
		return negative_errno();
	return 0;
}

static int measure(struct large *large, int fd)
{
	struct statx st;

	int r = stat_space(fd, &st);
	large->measured = r == 0 && st.stx_size >= large->size;
	if (!large->measured)
		return r < 0 ? r : -EBADMSG;

	large->space->file_bytes += (st.stx_blocks - large->blocks) * BLOCK_BYTES;
	large->blocks = st.stx_blocks;
	large->length = st.stx_size;
	return 0;
}

int large_acquire(struct large *large, struct open_file *ret)
{
	struct statx st;

	int r = acquire(large, ret);
	if (r == 0)
		r = stat_space(ret->fd, &st);
	return r == 0 && st.stx_size < large->size ? -EBADMSG : r;
}

int large_read(struct large *large, void *data, size_t size, uint64_t offset)
{
	scoped_open_file file = { 0 };

	int r = acquire(large, &file);
	if (r < 0)
		return r;

	ssize_t n = io_read_at(file.fd, data, size, offset);
	if (n < 0)
		return (int)n;
	return (size_t)n == size ? 0 : -EBADMSG;
}

off_t large_seek(struct large *large, uint64_t offset, int whence)
{
	scoped_open_file file = { 0 };
	off_t size = (off_t)large->size;

	int r = large_acquire(large, &file);
	if (r < 0)
		return r;

	off_t found = lseek(file.fd, (off_t)offset, whence);
	if (found < 0)
		return negative_errno();
	return whence == SEEK_DATA && found >= size ? -ENXIO : MIN(found, size);
}

static int begin_change(struct large *large, struct open_file *file)
{
	int r = acquire(large, file);

	if (r == 0 && !large->measured)
		r = measure(large, file->fd);
	if (r == 0 && fault_point("store.write") < 0)
		r = negative_errno();
	return r;
}

/* Even a change that failed may have taken blocks. */
static int end_change(struct large *large, int fd, int result, uint64_t size)
{
	if (result == 0)
		large->size = size;

	int r = measure(large, fd);
	return result < 0 ? result : r;
}

/* Makes the range read as zeros, without changing the file's length. */
static int punch(struct large *large, int fd, uint64_t start, uint64_t end)
{
	static const char zeros[64 << 10];

	if (start >= end || fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
				      (off_t)(end - start)) == 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return negative_errno();

	int r = 0;
	for (end = MIN(end, large->length); r == 0 && start < end; start += sizeof(zeros))
		r = io_write_at(fd, zeros, MIN(sizeof(zeros), end - start), start);
	return r;
}

/* L2 */
static int zero_up_to(struct large *large, int fd, uint64_t end)
{
	return punch(large, fd, large->size, MIN(end, large->length));
}

/* Writing where there are blocks already needs no room, unless the file has holes. */
static int admit(struct large *large, uint64_t offset, uint64_t length)
{
	uint64_t allocated = large->blocks * BLOCK_BYTES, end = offset + length;

	if (allocated >= large->size && offset < allocated)
		length = end > allocated ? end - allocated : 0;
	return length > 0 ? space_admit(large->space, length) : 0;
}

int large_fill(struct large *large, int fd, uint64_t size)
{
	scoped_open_file file = { 0 };
	scoped_lock(&large->lock);
	struct statx source;

	int r = stat_space(fd, &source);
	if (r == 0)
		r = space_admit(large->space, MIN(size, source.stx_blocks * BLOCK_BYTES));
	if (r == 0)
		r = begin_change(large, &file);
	return r < 0 ? r : end_change(large, file.fd, io_copy_file(fd, file.fd, size), size);
}

int large_write(struct large *large, const void *data, size_t size, uint64_t offset)
{
	scoped_open_file file = { 0 };
	scoped_lock(&large->lock);

	int r = begin_change(large, &file);
	if (r == 0)
		r = admit(large, offset, size);
	if (r < 0)
		return r;

	r = zero_up_to(large, file.fd, offset);
	if (r == 0)
		r = io_write_at(file.fd, data, size, offset);
	return end_change(large, file.fd, r, MAX(large->size, offset + size));
}

/* L1 */
static int set_length(struct large *large, int fd, uint64_t size)
{
	return ftruncate(fd, (off_t)MAX(size, large->promised)) < 0 ? negative_errno() : 0;
}

int large_truncate(struct large *large, uint64_t size)
{
	scoped_open_file file = { 0 };
	scoped_lock(&large->lock);

	int r = begin_change(large, &file);
	if (r < 0)
		return r;

	r = zero_up_to(large, file.fd, size);
	if (r == 0)
		r = set_length(large, file.fd, size);
	return end_change(large, file.fd, r, size);
}

int large_allocate(struct large *large, int mode, uint64_t offset, uint64_t length)
{
	scoped_open_file file = { 0 };
	scoped_lock(&large->lock);
	bool allocates = !(mode & FALLOC_FL_PUNCH_HOLE);
	uint64_t end = offset + length;
	uint64_t size = mode & FALLOC_FL_KEEP_SIZE ? large->size : MAX(large->size, end);

	int r = begin_change(large, &file);
	if (r == 0 && allocates)
		r = admit(large, offset, length);
	if (r < 0)
		return r;

	r = zero_up_to(large, file.fd, size);
	if (r == 0 && (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)))
		r = punch(large, file.fd, offset, end);
	if (r == 0 && allocates &&
	    fallocate(file.fd, mode & FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length) < 0)
		r = negative_errno();
	return end_change(large, file.fd, r, size);
}

void large_promise(struct large *large, struct body_row *row)
{
	scoped_open_file file = { 0 };

	pthread_mutex_lock(&large->lock);
	row->file = large->number;
	row->size = large->size;
	row->blocks = large->blocks;
	large->promised = MAX(large->promised, row->size);
	pthread_mutex_unlock(&large->lock);

	/* With every file under way at once, their syncs share the filesystem's commits. */
	if (acquire(large, &file) == 0)
		(void)sync_file_range(file.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void large_settle(struct large *large, uint64_t size)
{
	scoped_open_file file = { 0 };
	scoped_lock(&large->lock);

	large->promised = size;
	if (large->measured && large->length > MAX(size, large->size) && acquire(large, &file) == 0)
		(void)end_change(large, file.fd, set_length(large, file.fd, large->size),
				 large->size);
}
