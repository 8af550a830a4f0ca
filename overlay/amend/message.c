#include "overlay/amend/message.h"

#include "base/codec.h"
#include "base/path.h"

/* Bytes that may be absent. A NUL follows them, so a reader's view is a string too. */
static void code_piece(struct codec *codec, struct buffer *piece)
{
	const size_t size = codec_number(codec, piece->data ? piece->size + 1 : 0);

	if (size == 0)
		return;

	const char *data = codec_raw(codec, piece->data, size - 1);
	if (codec_fixed(codec, 0, 1) != 0)
		codec_fail(codec, -EBADMSG);
	*piece = (struct buffer){ .data = (char *)data, .size = size - 1 };
}

static void code_text(struct codec *codec, const char **text)
{
	struct buffer piece = { .data = (char *)*text, .size = *text ? strlen(*text) : 0 };

	code_piece(codec, &piece);
	*text = piece.data;
}

static void code_head(struct codec *codec, struct amend_head *head)
{
	codec_field(codec, head->way);
	codec_field(codec, head->only_try);
	codec_field(codec, head->revision);
	codec_field(codec, head->later);
	codec_field(codec, head->sequence);
}

static void code_item(struct codec *codec, struct item *item)
{
	codec_field(codec, item->action);
	codec_field(codec, item->touch);
	codec_field(codec, item->then.dir);
	code_text(codec, &item->then.name);
	code_text(codec, &item->path);
	if (codec_field(codec, item->has_host))
		code_fingerprint(codec, &item->host);
	code_piece(codec, &item->content);
	code_piece(codec, &item->expected);
}

static void code_finding(struct codec *codec, struct amend_finding *finding)
{
	codec_field(codec, finding->kind);
	code_text(codec, &finding->path);
	code_piece(codec, &finding->before);
	code_piece(codec, &finding->after);
	code_piece(codec, &finding->present);
}

static struct codec reader_at(const struct buffer *message, size_t position)
{
	return codec_reader(position ? message->data + position : message->data,
			    message->size - position);
}

/* False if the reader has failed. */
static bool step_past(const struct codec *reader, const struct buffer *message, size_t *position)
{
	*position = message->size - reader->input.size;
	return reader->result == 0;
}

int amendment_begin(struct buffer *amendment, const struct amend_head *head)
{
	struct codec writer = codec_writer(amendment);
	struct amend_head copy = *head;

	code_head(&writer, &copy);
	return codec_end(&writer);
}

int message_read_head(const struct buffer *amendment, size_t *position, struct amend_head *ret)
{
	struct codec reader = reader_at(amendment, *position);

	*ret = (struct amend_head){ 0 };
	code_head(&reader, ret);
	return step_past(&reader, amendment, position) && ret->way <= AMEND_BACK_FROM_SYNC
		       ? 0
		       : -EINVAL;
}

static struct buffer piece_of(const struct buffer *bytes)
{
	return bytes ? (struct buffer){ .data = bytes->data ?: (char *)"", .size = bytes->size }
		     : (struct buffer){ 0 };
}

int amendment_add(struct buffer *amendment, const struct amend_item *item)
{
	struct codec writer = codec_writer(amendment);
	struct item copy = {
		.action = item->action,
		.touch = item->touch,
		.has_host = item->host,
		.host = item->host ? *item->host : (struct fingerprint){ 0 },
		.then = { .dir = item->dir, .name = item->name },
		.path = item->path,
		.content = piece_of(item->content),
		.expected = piece_of(item->expected),
	};

	code_item(&writer, &copy);
	return codec_end(&writer);
}

static bool is_complete(const struct item *item)
{
	if (item->action == AMEND_ONLY)
		return item->path;
	if (item->action == AMEND_MERGED)
		return item->path && item->content.data && item->expected.data;
	if (item->action == AMEND_REWRITE && !item->content.data)
		return false;
	return item->then.name && path_is_name(item->then.name);
}

int message_read_item(const struct buffer *amendment, size_t *position, struct item *ret)
{
	struct codec reader = reader_at(amendment, *position);

	*ret = (struct item){ 0 };
	code_item(&reader, ret);
	return step_past(&reader, amendment, position) && is_complete(ret) ? 0 : -EINVAL;
}

int message_add_finding(struct buffer *findings, const struct amend_finding *finding)
{
	struct codec writer = codec_writer(findings);
	struct amend_finding copy = *finding;

	code_finding(&writer, &copy);
	return codec_end(&writer);
}

bool amend_next_finding(const struct buffer *findings, size_t *position, struct amend_finding *ret)
{
	struct codec reader = reader_at(findings, *position);

	*ret = (struct amend_finding){ 0 };
	code_finding(&reader, ret);
	return step_past(&reader, findings, position) && ret->path;
}
