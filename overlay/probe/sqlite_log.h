/* sqlite_log.h - what a checkpoint of a SQLite database's write-ahead log would write. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is a log that has not been read. */
struct sqlite_log {
	uint32_t page_bytes;
	struct sqlite_frame *frames; /* by page, the newest first */
	size_t count, capacity;
};

/* Whether the file is a SQLite database that uses such a log. */
bool sqlite_uses_log(int database_fd);

/* Both read the log's index on first use, and give false if anything fails. */
bool sqlite_log_has_bytes(struct sqlite_log *log, int fd, const void *data, size_t size,
			  uint64_t offset);
bool sqlite_log_has_size(struct sqlite_log *log, int fd, uint64_t database_size);

void sqlite_log_free(struct sqlite_log *log);
