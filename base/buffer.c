#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/array.h"

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (size >= SIZE_MAX - buffer->size ||
	    array_reserve(buffer->data, buffer->capacity, buffer->size + size + 1) < 0)
		return NULL;

	char *added = buffer->data + buffer->size;
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return added;
}

int buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	void *added = buffer_extend(buffer, size);

	if (!added)
		return -ENOMEM;
	if (size > 0)
		memcpy(added, data, size);
	return 0;
}

int buffer_add_string(struct buffer *buffer, const char *text)
{
	return buffer_add(buffer, text, strlen(text));
}

int buffer_printf(struct buffer *buffer, const char *fmt, ...)
{
	char *text;
	va_list args;

	va_start(args, fmt);
	int length = vasprintf(&text, fmt, args);
	va_end(args);
	if (length < 0)
		return -ENOMEM;

	int r = buffer_add(buffer, text, (size_t)length);
	free(text);
	return r;
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size)
		return;
	buffer->size = size;
	buffer->data[size] = '\0';
}

bool buffer_equal(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
