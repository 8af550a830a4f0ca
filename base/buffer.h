/*
 * buffer.h - a growing run of bytes. A zeroed struct is an empty buffer.
 *
 * Once anything has been added, a NUL follows the last byte, so text can be used as a string.
 * Calls that add return 0, or -ENOMEM with the buffer unchanged.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/scope.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

/* Adds `size` bytes for the caller to fill, and returns them; NULL if memory ran out. */
void *buffer_extend(struct buffer *buffer, size_t size);
int buffer_add(struct buffer *buffer, const void *data, size_t size);
int buffer_add_string(struct buffer *buffer, const char *text);
int buffer_printf(struct buffer *buffer, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));

/* Keeps the first `size` bytes. */
void buffer_truncate(struct buffer *buffer, size_t size);

bool buffer_equal(const struct buffer *a, const struct buffer *b);

/* Leaves an empty buffer. */
void buffer_free(struct buffer *buffer);
#define scoped_buffer scoped(buffer_free) struct buffer
