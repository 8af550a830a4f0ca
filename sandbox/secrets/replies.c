/* From the server to the session: KY3. */
#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

#include "sandbox/secrets/exchange.h"
#include "sandbox/secrets/frames.h"
#include "sandbox/secrets/message.h"

#define GZIP_OR_DEFLATE (MAX_WBITS + 32)

struct replies {
	struct messages messages;
	struct exchange *exchange;
	bool begun; /* the client has a head, and waits for the end of that reply */
	bool last;

	struct buffer pending; /* see mask_release() */
	bool inflating;
	z_stream zlib;
	struct frames frames;
};

static int put_masked(struct replies *replies, char *data, size_t size)
{
	if (replies->pending.size == 0) {
		const size_t released = mask_release(
			&replies->exchange->mask, &(struct buffer){ .data = data, .size = size });

		return message_put_body(&replies->messages, data, released)
			       ?: buffer_add(&replies->pending, data + released, size - released);
	}
	if (buffer_add(&replies->pending, data, size) < 0)
		return -ENOMEM;

	const size_t count = mask_release(&replies->exchange->mask, &replies->pending);
	int r = message_put_body(&replies->messages, replies->pending.data, count);
	mask_drop(&replies->pending, count);
	return r;
}

static int put_inflated(struct replies *replies, const char *data, size_t size)
{
	z_stream *zlib = &replies->zlib;
	char plain[READ_BYTES];

	zlib->next_in = (const Bytef *)data;
	zlib->avail_in = (uInt)size;
	do {
		zlib->next_out = (Bytef *)plain;
		zlib->avail_out = sizeof(plain);

		/* Another member may follow the end of one. */
		int r = inflate(zlib, Z_SYNC_FLUSH);
		if (r == Z_STREAM_END)
			r = inflateReset(zlib);
		if (r != Z_OK && r != Z_BUF_ERROR)
			return -EBADMSG;
		r = put_masked(replies, plain, sizeof(plain) - zlib->avail_out);
		if (r < 0)
			return r;
	} while (zlib->avail_in > 0 || zlib->avail_out == 0);
	return 0;
}

static int take_body(struct messages *messages, char *data, size_t size)
{
	struct replies *replies = (struct replies *)messages;

	return replies->inflating ? put_inflated(replies, data, size)
				  : put_masked(replies, data, size);
}

static int take_end(struct messages *messages)
{
	struct replies *replies = (struct replies *)messages;

	if (replies->inflating && replies->zlib.total_in > 0)
		return -EBADMSG; /* cut short */

	int r = message_put_body(messages, replies->pending.data, replies->pending.size)
			?: message_put_end(messages);
	if (r < 0)
		return r;
	buffer_truncate(&replies->pending, 0);
	replies->begun = false;
	return replies->last ? -ESHUTDOWN : 0;
}

static int take_frames(struct messages *messages, const char *data, size_t size)
{
	struct replies *replies = (struct replies *)messages;

	return frames_mask(&replies->frames, &replies->exchange->mask, data, size,
			   &messages->output);
}

static int take_traits(struct exchange *exchange)
{
	scoped_lock(&exchange->lock);

	if (exchange->unanswered.size == 0)
		return ASKED_LAST;

	const int traits = (unsigned char)exchange->unanswered.data[0];
	mask_drop(&exchange->unanswered, 1);
	return traits;
}

/* Decides how the body is read and sent. Says whether it can be masked. */
static bool plan_body(struct replies *replies, int traits)
{
	static const char *const inflatable[] = { "gzip", "x-gzip", "deflate", NULL };
	static const char *const readable[] = { "identity", "", NULL };
	struct messages *messages = &replies->messages;
	const http_parser *parser = &messages->parser;
	const char *coding = message_header(messages, "Content-Encoding") ?: "";
	const bool can_chunk = !(traits & ASKED_IN_HTTP_1_0) && parser->http_minor > 0;

	replies->inflating = header_is_among(coding, inflatable);
	if ((parser->flags & F_CHUNKED) || replies->inflating) {
		messages->chunked = can_chunk;
		replies->last |= !can_chunk;
	}
	return !message_has_transfer_coding(messages) &&
	       (replies->inflating || header_is_among(coding, readable));
}

static int put_head(struct replies *replies)
{
	struct messages *messages = &replies->messages;
	struct buffer *output = &messages->output;

	if (buffer_printf(output, "HTTP/1.%d %03u %s\r\n", messages->parser.http_minor > 0,
			  messages->parser.status_code, messages->target.data ?: "") < 0)
		return -ENOMEM;
	for (struct header header = { 0 }; message_next_header(messages, &header);) {
		if ((replies->inflating && strcasecmp(header.name, "Content-Encoding") == 0) ||
		    (replies->last && strcasecmp(header.name, "Connection") == 0))
			continue;
		if (message_put_header(messages, header.name, header.value) < 0)
			return -ENOMEM;
	}
	if (replies->last && message_put_header(messages, "Connection", "close") < 0)
		return -ENOMEM;
	return message_put_framing(messages, !replies->inflating);
}

static int take_head(struct messages *messages)
{
	struct replies *replies = (struct replies *)messages;
	struct buffer *output = &messages->output;
	const unsigned status = messages->parser.status_code;
	const bool switches = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	const bool interim = status < HTTP_STATUS_OK && !switches;
	const int traits = interim ? 0 : take_traits(replies->exchange);
	const bool has_body = status >= HTTP_STATUS_OK && status != HTTP_STATUS_NO_CONTENT &&
			      status != HTTP_STATUS_NOT_MODIFIED && !(traits & ASKED_HEAD);
	const size_t start = output->size;

	messages->parser.upgrade = switches;
	messages->chunked = replies->inflating = false;
	replies->last = (traits & ASKED_LAST) && !switches;
	if ((switches && !(traits & ASKED_WEBSOCKET)) || (has_body && !plan_body(replies, traits)))
		return exchange_refuse(
			replies->exchange, HTTP_STATUS_BAD_GATEWAY,
			"a reply came in a form that cannot be searched for secrets");

	int r = put_head(replies);
	if (r < 0) {
		buffer_truncate(output, start);
		return r;
	}
	mask_apply(&replies->exchange->mask, output->data + start, output->size - start);
	replies->begun = true;
	return !has_body;
}

bool replies_carry(struct exchange *exchange)
{
	static const struct message_handlers handlers = { take_head, take_body, take_end,
							  take_frames };
	struct replies replies = { { &handlers, &exchange->server, &exchange->client }, exchange };

	if (inflateInit2(&replies.zlib, GZIP_OR_DEFLATE) != Z_OK)
		return false;
	if (messages_read(&replies.messages, HTTP_RESPONSE) == -EBADMSG)
		(void)exchange_refuse(exchange, HTTP_STATUS_BAD_GATEWAY,
				      "a reply was cut short or malformed");

	(void)inflateEnd(&replies.zlib);
	frames_free(&replies.frames);
	buffer_free(&replies.pending);
	messages_free(&replies.messages);
	return !replies.begun && !replies.messages.upgraded;
}
