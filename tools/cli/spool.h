/*
 * spool.h - a pipe that holds much more than the kernel's, so that a command can finish writing,
 * and let go of its session, while a person is still reading the first page.
 */
#pragma once

#include <pthread.h>

/* Past this, the writer waits for the reader after all. */
#define SPOOL_BYTES_MAX ((size_t)64 << 20)

struct spool {
	pthread_t thread;
	char *bytes;
	int from_fd, to_fd;
};

/*
 * Takes the pipe `to_fd`, and returns a descriptor to write to in its place. If the reader leaves,
 * that becomes a broken pipe too. After a negative errno, `to_fd` is still the caller's.
 */
int spool_start(struct spool *spool, int to_fd);

/* Once that descriptor is closed: waits until the reader has been given all, or has left. */
void spool_finish(struct spool *spool);
