/* From the session to the server: placeholders in headers give way to their values. */
#include <string.h>
#include <sys/socket.h>

#include "base/base64.h"
#include "base/text.h"
#include "sandbox/secrets/exchange.h"
#include "sandbox/secrets/message.h"

#define BASIC "Basic "

struct requests {
	struct messages messages;
	struct exchange *exchange;
	char traits;	 /* of the latest */
	bool has_secret; /* the same */
};

/* No credential goes in these, and servers store them, reflect them or follow them elsewhere. */
static const char *const never_filled[] = {
	"Host",	       "Origin", "Referer",  "User-Agent",  "From",
	"Via",	       "Link",	 "Location", "Destination", "Range",
	"If-*",	       "Accept", "Accept-*", "Content-*",   "Access-Control-*",
	"*Forwarded*", "*-Host", "*-URL",    "*-URI",	    NULL,
};

/* KY3: each could make replies unreadable. */
static const char *const withheld[] = {
	"Accept-Encoding", "TE", "Upgrade", "HTTP2-Settings", "Sec-WebSocket-Extensions", NULL,
};

/* Adds the text with values for placeholders. Gives how many there were, or -ENOMEM. */
static int fill(const struct buffer *secrets, const char *text, struct buffer *filled)
{
	int count = 0;

	for (;; count++) {
		const char *first = strchr(text, '\0'), *placeholder = NULL;

		for (size_t at = 0; at < secrets->size; at += strlen(secrets->data + at) + 1) {
			const char *found = strstr(text, secrets->data + at);

			if (found && found < first) {
				first = found;
				placeholder = secrets->data + at;
			}
			at += strlen(secrets->data + at) + 1;
		}
		if (buffer_add(filled, text, (size_t)(first - text)) < 0)
			return -ENOMEM;
		if (!placeholder)
			return count;
		if (buffer_add_string(filled, strchr(placeholder, '\0') + 1) < 0)
			return -ENOMEM;
		text = first + strlen(placeholder);
	}
}

/* The same, also within the base64 of Basic authentication. */
static int fill_header(const struct buffer *secrets, const char *value, struct buffer *filled)
{
	scoped_buffer login = { 0 };
	scoped_buffer real = { 0 };

	if (strncasecmp(value, BASIC, strlen(BASIC)) != 0 ||
	    base64_decode(&login, value + strlen(BASIC)) < 0 || !login.data ||
	    strlen(login.data) != login.size)
		return fill(secrets, value, filled);

	int count = fill(secrets, login.data, &real);
	if (count < 0 || buffer_add(filled, value, strlen(BASIC)) < 0 ||
	    base64_encode(filled, real.data, real.size) < 0)
		return -ENOMEM;
	return count;
}

/* A registry's login serves for installing. A script in a package must not publish with it. */
static bool would_publish(const struct requests *requests, const char *value)
{
	const unsigned method = requests->messages.parser.method;
	scoped_buffer login = { 0 };

	if (method == HTTP_GET || method == HTTP_HEAD)
		return false;
	if (strncasecmp(value, BASIC, strlen(BASIC)) == 0)
		(void)base64_decode(&login, value + strlen(BASIC));
	return strstr(value, NET_REGISTRY_PREFIX) || strstr(login.data ?: "", NET_REGISTRY_PREFIX);
}

static int put_header(struct requests *requests, const struct header *header)
{
	scoped_buffer filled = { 0 };

	if (header_is_among(header->name, withheld))
		return 0;
	if (header_is_among(header->name, never_filled) || would_publish(requests, header->value))
		return message_put_header(&requests->messages, header->name, header->value);

	int count = fill_header(&requests->exchange->secrets, header->value, &filled);
	if (count < 0)
		return count;
	requests->has_secret |= count > 0;
	return message_put_header(&requests->messages, header->name, filled.data ?: "");
}

static bool is_target(const struct net_target *target, const char *host)
{
	struct error unused = { 0 };
	struct net_target named;
	struct net_rule rule;

	if (!host || net_rule_parse(host, &rule, &unused) < 0 ||
	    net_target_parse(host, &named, &unused) < 0)
		return false;
	named.port = rule.port ?: target->port;
	return secrets_same_target(&named, target);
}

/* KY1. A server behind a shared address goes by the Host, or by a URL in place of the path. */
static bool is_for_target(const struct requests *requests)
{
	const struct messages *messages = &requests->messages;
	const char *path = messages->target.data;

	return path[0] == '/' && messages->parser.method != HTTP_TRACE &&
	       is_target(&requests->exchange->target, message_header(messages, "Host"));
}

static bool stays_in_folder(const struct requests *requests)
{
	const struct messages *messages = &requests->messages;
	const char *path = messages->target.data;
	const size_t length = strcspn(path, "?");

	for (const char *at = path; at < path + length; at++)
		if (*at == '\\' || starts_with(at, "..") || strncasecmp(at, "%2e", 3) == 0)
			return false;
	return (messages->parser.method == HTTP_GET || messages->parser.method == HTTP_HEAD) &&
	       starts_with(path, requests->exchange->folder) && is_for_target(requests);
}

static char find_traits(const struct messages *messages)
{
	const http_parser *parser = &messages->parser;
	const bool has_body = (parser->flags & F_CHUNKED) ||
			      ((parser->flags & F_CONTENTLENGTH) && parser->content_length > 0);
	int traits = parser->http_minor == 0 ? ASKED_IN_HTTP_1_0 : 0;

	if (parser->method == HTTP_HEAD)
		traits |= ASKED_HEAD;
	if (parser->upgrade &&
	    strcasecmp(message_header(messages, "Upgrade") ?: "", "websocket") == 0)
		traits |= ASKED_WEBSOCKET | ASKED_LAST;

	/* A server that expects no body takes it for the start of the next request. */
	if (has_body && (parser->method == HTTP_GET || parser->method == HTTP_HEAD))
		traits |= ASKED_LAST;
	return (char)traits;
}

static int put_head(struct requests *requests)
{
	struct messages *messages = &requests->messages;
	const http_parser *parser = &messages->parser;
	const bool takes_gzip = strstr(message_header(messages, "Accept-Encoding") ?: "", "gzip") &&
				!message_header(messages, "Range");

	if (buffer_printf(&messages->output, "%s %s HTTP/1.%d\r\n", http_method_str(parser->method),
			  messages->target.data, parser->http_minor > 0) < 0)
		return -ENOMEM;
	for (struct header header = { 0 }; message_next_header(messages, &header);)
		if (put_header(requests, &header) < 0)
			return -ENOMEM;
	if (message_put_header(messages, "Accept-Encoding", takes_gzip ? "gzip" : "identity") < 0 ||
	    (parser->upgrade && message_put_header(messages, "Upgrade", "websocket") < 0))
		return -ENOMEM;
	return message_put_framing(messages, true);
}

static int expect_reply(struct exchange *exchange, char traits)
{
	scoped_lock(&exchange->lock);

	return buffer_add(&exchange->unanswered, &traits, 1);
}

static int take_head(struct messages *messages)
{
	struct requests *requests = (struct requests *)messages;
	const size_t start = messages->output.size;

	if (requests->traits & ASKED_LAST)
		return -EPIPE;
	if (messages->parser.http_major != 1 || messages->parser.method == HTTP_CONNECT ||
	    message_has_transfer_coding(messages) || strchr(messages->target.data, '\t'))
		return -EBADMSG;

	if (requests->exchange->folder && !stays_in_folder(requests))
		return exchange_refuse(
			requests->exchange, HTTP_STATUS_FORBIDDEN,
			"this host is allowed only for downloading a registry's files");

	requests->has_secret = false;
	requests->traits = find_traits(messages);
	messages->parser.upgrade = (requests->traits & ASKED_WEBSOCKET) != 0;
	messages->chunked = messages->parser.flags & F_CHUNKED;

	int r = put_head(requests);
	if (r == 0 && requests->has_secret && !is_for_target(requests))
		r = exchange_refuse(
			requests->exchange, HTTP_STATUS_MISDIRECTED_REQUEST,
			"a request with a secret was not addressed to the secret's host");
	if (r < 0) {
		buffer_truncate(&messages->output, start);
		return r;
	}
	return expect_reply(requests->exchange, requests->traits);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a handler */
static int take_body(struct messages *messages, char *data, size_t size)
{
	return message_put_body(messages, data, size);
}

/* Nothing is filled in from here on, so it does not matter whether the server agreed. */
static int pass_on(struct messages *messages, const char *data, size_t size)
{
	return buffer_add(&messages->output, data, size);
}

void requests_carry(struct exchange *exchange)
{
	static const struct message_handlers handlers = { take_head, take_body, message_put_end,
							  pass_on };
	struct requests requests = { { &handlers, &exchange->client, &exchange->server },
				     exchange };

	int r = messages_read(&requests.messages, HTTP_REQUEST);
	if (r == 0)
		peer_finish(&exchange->server, &exchange->client);
	else if (r == -EBADMSG)
		(void)exchange_refuse(exchange, HTTP_STATUS_BAD_REQUEST,
				      "a secret's host takes only whole requests of HTTP/1.1");
	else if (r != -EPIPE) /* a server that takes no more may still have a reply */
		(void)shutdown(exchange->server.fd, SHUT_RDWR);
	messages_free(&requests.messages);
}
