/* The layout is that of SQLite's "Database File Format", which is stable. */
#include "overlay/probe/sqlite_log.h"

#include <endian.h>
#include <string.h>

#include "base/array.h"
#include "base/io.h"

#define DATABASE_MAGIC "SQLite format 3"
#define WRITE_VERSION_OFFSET 18
#define WRITE_VERSION_WITH_LOG 2

#define LOG_HEADER_BYTES 32
#define PAGE_BYTES_OFFSET 8
#define PAGE_BYTES_MIN 512
#define PAGE_BYTES_MAX 65536
#define FRAME_HEADER_BYTES 24

struct sqlite_frame {
	uint32_t page;		 /* from 1 */
	uint32_t database_pages; /* in the last frame of a transaction; else 0 */
	uint64_t offset;	 /* of the page's bytes in the log */
};

bool sqlite_uses_log(int database_fd)
{
	char header[WRITE_VERSION_OFFSET + 1];

	return io_read_at(database_fd, header, sizeof(header), 0) == sizeof(header) &&
	       memcmp(header, DATABASE_MAGIC, sizeof(DATABASE_MAGIC)) == 0 &&
	       header[WRITE_VERSION_OFFSET] == WRITE_VERSION_WITH_LOG;
}

static int compare_frames(const void *left, const void *right)
{
	const struct sqlite_frame *a = left, *b = right;

	if (a->page != b->page)
		return a->page < b->page ? -1 : 1;
	return (a->offset < b->offset) - (a->offset > b->offset);
}

static bool read_index(struct sqlite_log *log, int fd)
{
	uint32_t words[2];

	if (log->page_bytes != 0)
		return log->count > 0;
	if (io_read_at(fd, words, sizeof(words), PAGE_BYTES_OFFSET) != sizeof(words))
		return false;

	log->page_bytes = be32toh(words[0]);
	if (log->page_bytes < PAGE_BYTES_MIN || log->page_bytes > PAGE_BYTES_MAX)
		return false;
	for (uint64_t at = LOG_HEADER_BYTES;
	     io_read_at(fd, words, sizeof(words), at) == sizeof(words) &&
	     array_reserve(log->frames, log->capacity, log->count + 1) == 0;
	     at += FRAME_HEADER_BYTES + log->page_bytes)
		log->frames[log->count++] =
			(struct sqlite_frame){ be32toh(words[0]), be32toh(words[1]),
					       at + FRAME_HEADER_BYTES };
	if (log->count == 0)
		return false;
	qsort(log->frames, log->count, sizeof(*log->frames), compare_frames);
	return true;
}

static size_t first_frame_from(const struct sqlite_log *log, uint64_t page)
{
	size_t low = 0, high = log->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (log->frames[middle].page < page)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool sqlite_log_has_bytes(struct sqlite_log *log, int fd, const void *data, size_t size,
			  uint64_t offset)
{
	if (!read_index(log, fd))
		return false;

	const uint64_t page = offset / log->page_bytes + 1, within = offset % log->page_bytes;
	scoped_free char *logged = within + size <= log->page_bytes ? malloc(size) : NULL;
	if (!logged)
		return false;
	for (size_t i = first_frame_from(log, page); i < log->count && log->frames[i].page == page;
	     i++)
		if (io_read_at(fd, logged, size, log->frames[i].offset + within) == (ssize_t)size &&
		    memcmp(logged, data, size) == 0)
			return true;
	return false;
}

bool sqlite_log_has_size(struct sqlite_log *log, int fd, uint64_t database_size)
{
	if (database_size == 0 || !read_index(log, fd))
		return false;
	for (size_t i = 0; i < log->count; i++)
		if ((uint64_t)log->frames[i].database_pages * log->page_bytes == database_size)
			return true;
	return false;
}

void sqlite_log_free(struct sqlite_log *log)
{
	free(log->frames);
}
