#include "tools/cli/changes/stream.h"

#include <string.h>

#include "base/base64.h"
#include "base/escape.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/json.h"

#define BASE64_GROUP_BYTES 3

/* A failed write leaves the stream's error flag, which is checked before exiting. */
static void print(json_t *value, size_t flags)
{
	(void)json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | flags);
	json_decref(value);
}

static void end_list(struct stream *stream)
{
	if (stream->in_list)
		putchar(']');
	*stream = (struct stream){ 0 };
}

struct stream stream_begin(json_t *head)
{
	putchar('{');
	print(head, JSON_EMBED);
	return (struct stream){ 0 };
}

void stream_list(struct stream *stream, const char *key)
{
	end_list(stream);
	printf(", \"%s\": [", key);
	stream->in_list = true;
}

void stream_item(struct stream *stream, json_t *item)
{
	if (stream->has_items)
		printf(", ");
	print(item, 0);
	stream->has_items = true;
}

void stream_fields(struct stream *stream, json_t *object)
{
	end_list(stream);
	printf(", ");
	print(object, JSON_EMBED);
}

int stream_end(struct stream *stream, int result, const struct error *err)
{
	if (result < 0) {
		json_t *failure = json_object();

		cli_json_set_error(failure, cli_error_code(err), err);
		stream_fields(stream, failure);
	}
	end_list(stream);
	puts("}");
	return result < 0 ? STATUS_FAILED : STATUS_DONE;
}

static int print_unquoted(const char *text)
{
	json_auto_t *string = cli_json_text(text);
	scoped_free char *quoted = json_dumps(string, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);

	if (!quoted)
		return -ENOMEM;
	(void)fwrite(quoted + 1, 1, strlen(quoted) - 2, stdout);
	return 0;
}

/* Prints the first `size` bytes, and leaves the rest in the buffer. */
static int print_base64(struct buffer *bytes, size_t size)
{
	scoped_buffer encoded = { 0 };

	if (size == 0)
		return 0;
	if (base64_encode(&encoded, bytes->data, size) < 0)
		return -ENOMEM;
	(void)fputs(encoded.data, stdout);
	memmove(bytes->data, bytes->data + size, bytes->size - size);
	buffer_truncate(bytes, bytes->size - size);
	return 0;
}

int stream_text(struct stream *stream, const char *key, size_t count,
		int (*read)(void *context, size_t index, struct buffer *piece, struct error *err),
		void *context, struct error *err)
{
	scoped_buffer piece = { 0 };
	bool is_utf8 = true;
	int r = 0;

	end_list(stream);
	printf(", \"%s\": \"", key);
	for (size_t i = 0; r == 0 && i < count; i++, buffer_truncate(&piece, 0)) {
		r = read(context, i, &piece, err);
		is_utf8 = is_utf8 && utf8_is_valid(piece.data ?: "", piece.size);
		if (r == 0 && print_unquoted(piece.data ?: "") < 0)
			r = error_no_memory(err);
	}
	putchar('"');
	if (r < 0 || is_utf8)
		return r;

	printf(", \"%s_base64\": \"", key);
	for (size_t i = 0; r == 0 && i < count; i++) {
		r = read(context, i, &piece, err);

		const size_t spare = i + 1 < count ? piece.size % BASE64_GROUP_BYTES : 0;
		if (r == 0 && print_base64(&piece, piece.size - spare) < 0)
			r = error_no_memory(err);
	}
	putchar('"');
	return r;
}
