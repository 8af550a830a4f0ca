#include "base/io.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/error.h"

#define COPY_CHUNK_BYTES ((size_t)256 << 10)
#define FILE_POSITION UINT64_MAX /* as an offset: wherever the descriptor stands */

ssize_t io_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		char *rest = (char *)data + done;
		ssize_t n = offset == FILE_POSITION
				    ? read(fd, rest, size - done)
				    : pread(fd, rest, size - done, (off_t)(offset + done));
		if (n == 0)
			break;
		if (n > 0)
			done += (size_t)n;
		else if (errno != EINTR)
			return negative_errno();
	}
	return (ssize_t)done;
}

ssize_t io_read(int fd, void *data, size_t size)
{
	return io_read_at(fd, data, size, FILE_POSITION);
}

int io_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const char *rest = (const char *)data + done;
		ssize_t n = offset == FILE_POSITION
				    ? write(fd, rest, size - done)
				    : pwrite(fd, rest, size - done, (off_t)(offset + done));
		if (n == 0)
			return -EIO;
		if (n > 0)
			done += (size_t)n;
		else if (errno != EINTR)
			return negative_errno();
	}
	return 0;
}

int io_write(int fd, const void *data, size_t size)
{
	return io_write_at(fd, data, size, FILE_POSITION);
}

int io_read_all(int fd, size_t limit, struct buffer *buffer)
{
	const size_t start = buffer->size;

	for (size_t chunk = 4096;; chunk = MIN(2 * chunk, COPY_CHUNK_BYTES)) {
		size_t before = buffer->size;
		void *room = buffer_extend(buffer, chunk);
		if (!room)
			return -ENOMEM;

		ssize_t n = io_read(fd, room, chunk);
		buffer_truncate(buffer, before + (size_t)MAX(n, 0));
		if (n < 0)
			return (int)n;
		if (buffer->size - start > limit)
			return -EFBIG;
		if ((size_t)n < chunk)
			return 0;
	}
}

static int copy_through_memory(int from_fd, int to_fd, off_t start, off_t end)
{
	scoped_free char *chunk = malloc(COPY_CHUNK_BYTES);

	if (!chunk)
		return -ENOMEM;
	while (start < end) {
		ssize_t n = io_read_at(from_fd, chunk, MIN(COPY_CHUNK_BYTES, (size_t)(end - start)),
				       (uint64_t)start);
		if (n <= 0)
			return (int)n;

		int r = io_write_at(to_fd, chunk, (size_t)n, (uint64_t)start);
		if (r < 0)
			return r;
		start += n;
	}
	return 0;
}

/* Filesystems refuse copy_file_range() in many ways; a real failure shows in the plain copy. */
static int copy_range(int from_fd, int to_fd, off_t start, off_t end)
{
	off_t from = start, to = start;

	while (from < end)
		if (copy_file_range(from_fd, &from, to_fd, &to, (size_t)(end - from), 0) <= 0)
			return copy_through_memory(from_fd, to_fd, from, end);
	return 0;
}

int io_copy_range(int from_fd, int to_fd, uint64_t start, uint64_t end)
{
	const off_t size = (off_t)end;

	for (off_t hole = (off_t)start; hole < size;) {
		off_t data = lseek(from_fd, hole, SEEK_DATA);
		if (data < 0)
			return errno == ENXIO ? 0 : copy_range(from_fd, to_fd, hole, size);

		hole = lseek(from_fd, data, SEEK_HOLE);
		if (hole <= data || hole > size)
			hole = size;

		int r = copy_range(from_fd, to_fd, data, hole);
		if (r < 0)
			return r;
	}
	return 0;
}

int io_copy_file(int from_fd, int to_fd, uint64_t size)
{
	if (ioctl(to_fd, FICLONE, from_fd) < 0) {
		int r = io_copy_range(from_fd, to_fd, 0, size);
		if (r < 0)
			return r;
	}
	return ftruncate(to_fd, (off_t)size) < 0 ? negative_errno() : 0;
}
