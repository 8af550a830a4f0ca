/* io.h - whole reads, writes and copies. All retry on EINTR and return a negative errno. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Both return the count, which is short only at the end of the file. */
ssize_t io_read(int fd, void *data, size_t size);
ssize_t io_read_at(int fd, void *data, size_t size, uint64_t offset);

int io_write(int fd, const void *data, size_t size);
int io_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* Adds all that is left in `fd` to the buffer; -EFBIG if that is more than `limit` bytes. */
int io_read_all(int fd, size_t limit, struct buffer *buffer);

/*
 * Makes the empty file `to_fd` a copy of the first `size` bytes of `from_fd`, padded with zeros
 * if that is shorter. It reflinks where it can, keeps holes, and moves from_fd's offset.
 */
int io_copy_file(int from_fd, int to_fd, uint64_t size);

/* Copies the data in a range to the same offsets. Where `from_fd` has holes, nothing is written. */
int io_copy_range(int from_fd, int to_fd, uint64_t start, uint64_t end);
