#include "sandbox/secrets/message.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* A smaller piece of a body is not worth a TLS record of its own. */
#define UNCOPIED_BYTES_MIN 4096

/* Turns a result into what the parser wants of a callback. */
static int answer(struct messages *messages, int result)
{
	if (result < 0)
		messages->failure = result;
	return result < 0 ? -1 : result;
}

static int add_text(struct messages *messages, struct buffer *text, const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (iscntrl((unsigned char)data[i]) && data[i] != '\t')
			return answer(messages, -EBADMSG);
	return answer(messages, buffer_add(text, data, size));
}

static int on_begin(http_parser *parser)
{
	struct messages *messages = parser->data;

	buffer_truncate(&messages->target, 0);
	buffer_truncate(&messages->fields, 0);
	messages->in_value = false;
	return 0;
}

static int on_target(http_parser *parser, const char *data, size_t size)
{
	struct messages *messages = parser->data;

	return add_text(messages, &messages->target, data, size);
}

/* Trailers are dropped. */
static int add_to_field(struct messages *messages, bool is_value, const char *data, size_t size)
{
	if (messages->in_body)
		return 0;
	if (messages->in_value != is_value && buffer_add(&messages->fields, "", 1) < 0)
		return answer(messages, -ENOMEM);
	messages->in_value = is_value;
	return add_text(messages, &messages->fields, data, size);
}

/* The parser lets a name have spaces, and "Host " is the Host to some servers. */
static int on_name(http_parser *parser, const char *data, size_t size)
{
	if (memchr(data, ' ', size))
		return answer(parser->data, -EBADMSG);
	return add_to_field(parser->data, false, data, size);
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
	return add_to_field(parser->data, true, data, size);
}

static int on_head(http_parser *parser)
{
	struct messages *messages = parser->data;

	messages->in_body = true;
	return answer(messages, messages->handlers->head(messages));
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
	struct messages *messages = parser->data;

	return answer(messages, messages->handlers->body(messages, (char *)data, size));
}

static int on_end(http_parser *parser)
{
	struct messages *messages = parser->data;

	messages->in_body = false;
	messages->upgraded = parser->upgrade;
	return answer(messages, messages->handlers->end(messages));
}

/* A size of 0 is the end of the input. */
static int parse(struct messages *messages, const char *data, size_t size)
{
	static const http_parser_settings callbacks = {
		.on_message_begin = on_begin,
		.on_url = on_target,
		.on_status = on_target,
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_message_complete = on_end,
	};
	size_t parsed = 0;

	if (!messages->upgraded)
		parsed = http_parser_execute(&messages->parser, &callbacks, data, size);
	if (messages->parser.http_errno != HPE_OK)
		return messages->failure ?: -EBADMSG;
	if (!messages->upgraded || parsed >= size)
		return 0;
	return messages->handlers->upgraded(messages, data + parsed, size - parsed);
}

static int send_output(struct messages *messages)
{
	int r = peer_write(messages->to, messages->output.data, messages->output.size);

	buffer_truncate(&messages->output, 0);
	return r;
}

/* Sends all that has been put out before it waits, so that replies stream. */
static ssize_t read_more(struct messages *messages, char **ret_data)
{
	const ssize_t size = peer_read(messages->from, PEER_HURRIES, ret_data);

	if (size != -EAGAIN)
		return size;
	if (send_output(messages) < 0 || peer_flush(messages->to) < 0)
		return -EPIPE;
	return peer_read(messages->from, PEER_WAITS, ret_data);
}

int messages_read(struct messages *messages, enum http_parser_type type)
{
	ssize_t size;
	char *data;
	int r;

	http_parser_init(&messages->parser, type);
	messages->parser.data = messages;
	do {
		size = read_more(messages, &data);
		r = size < 0 ? (int)size : parse(messages, data, (size_t)size);
		if (r == 0 && messages->output.size >= READ_BYTES)
			r = send_output(messages);
	} while (r == 0 && size > 0);

	const int sent = send_output(messages) ?: peer_flush(messages->to);
	return r ?: sent;
}

void messages_free(struct messages *messages)
{
	buffer_free(&messages->target);
	buffer_free(&messages->fields);
	buffer_free(&messages->output);
}

bool message_next_header(const struct messages *messages, struct header *header)
{
	const struct buffer *fields = &messages->fields;
	const char *name = header->value ? strchr(header->value, '\0') + 1 : fields->data;

	/* The last value ends at the buffer's own NUL. */
	if (!messages->in_value || name > fields->data + fields->size)
		return false;
	*header = (struct header){ name, strchr(name, '\0') + 1 };
	return true;
}

bool header_is_among(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

const char *message_header(const struct messages *messages, const char *name)
{
	const char *value = NULL;

	for (struct header header = { 0 }; message_next_header(messages, &header);)
		if (strcasecmp(header.name, name) == 0)
			value = value ? "," : header.value;
	return value;
}

bool message_has_transfer_coding(const struct messages *messages)
{
	return strcasecmp(message_header(messages, "Transfer-Encoding") ?: "chunked", "chunked");
}

int message_put_header(struct messages *messages, const char *name, const char *value)
{
	static const char *const framing[] = { "Content-Length", "Transfer-Encoding", "Trailer",
					       NULL };

	if (header_is_among(name, framing))
		return 0;
	return buffer_printf(&messages->output, "%s: %s\r\n", name, value);
}

int message_put_framing(struct messages *messages, bool keeps_length)
{
	if (messages->chunked)
		return buffer_add_string(&messages->output, "Transfer-Encoding: chunked\r\n\r\n");
	if (keeps_length && (messages->parser.flags & F_CONTENTLENGTH))
		return buffer_printf(&messages->output, "Content-Length: %" PRIu64 "\r\n\r\n",
				     messages->parser.content_length);
	return buffer_add_string(&messages->output, "\r\n");
}

int message_put_body(struct messages *messages, const char *data, size_t size)
{
	struct buffer *output = &messages->output;

	if (size == 0)
		return 0;
	if (!messages->chunked && size >= UNCOPIED_BYTES_MIN)
		return send_output(messages) ?: peer_write(messages->to, data, size);
	if ((messages->chunked && buffer_printf(output, "%zx\r\n", size) < 0) ||
	    buffer_add(output, data, size) < 0 ||
	    (messages->chunked && buffer_add_string(output, "\r\n") < 0))
		return -ENOMEM;
	return output->size >= READ_BYTES ? send_output(messages) : 0;
}

int message_put_end(struct messages *messages)
{
	return messages->chunked ? buffer_add_string(&messages->output, "0\r\n\r\n") : 0;
}
