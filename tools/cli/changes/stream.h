/*
 * stream.h - printing a JSON report piece by piece, so that memory does not grow with its lists.
 *
 * Use: stream_begin(); stream_list() and its stream_item()s, or stream_fields(), in any number;
 * stream_end(). Each call takes the JSON that it is given.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

struct stream {
	bool in_list, has_items;
};

/* `head` is an object with a member at least. */
struct stream stream_begin(json_t *head);

void stream_list(struct stream *stream, const char *key);
void stream_item(struct stream *stream, json_t *item);

/* Adds the members of an object that is not empty. */
void stream_fields(struct stream *stream, json_t *object);

/* Adds "error" if `result` is negative. Returns the command's exit status. */
int stream_end(struct stream *stream, int result, const struct error *err);

/*
 * Adds a string as cli_json_set_path() does. `read` adds the piece with an index below `count`,
 * which ends between characters, and is asked twice if the text is not UTF-8.
 */
int stream_text(struct stream *stream, const char *key, size_t count,
		int (*read)(void *context, size_t index, struct buffer *piece, struct error *err),
		void *context, struct error *err);
