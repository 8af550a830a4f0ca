/*
 * message.h - the HTTP messages that go one way on a connection. Wraps http-parser.
 *
 * libcurl and libmicrohttpd each own their connections, and cannot stream both ways at once between
 * two that the daemon has made. Debian 12 has no llhttp, and libgit2 brings this parser along.
 * Little rests on its strictness: heads and the framing of bodies are written anew from what was
 * parsed, so the receiver cannot read a message in another way than the helper did.
 */
#pragma once

#include <http_parser.h>

#include "sandbox/secrets/peer.h"

struct messages;

/* Each returns a negative errno to stop the reading. */
struct message_handlers {
	int (*head)(struct messages *messages); /* 1 if no body follows, whatever the head says */
	int (*body)(struct messages *messages, char *data, size_t size); /* may change them */
	int (*end)(struct messages *messages);

	/* Takes all that follows a message which left parser.upgrade set. */
	int (*upgraded)(struct messages *messages, const char *data, size_t size);
};

/* The start of a larger struct. Set the first three members, and zero the rest. */
struct messages {
	const struct message_handlers *handlers;
	struct peer *from, *to;

	http_parser parser;
	struct buffer target; /* of a request; a reply's reason */
	struct buffer fields; /* a name, a value, a name..., each ending in a NUL */
	bool in_value, in_body, upgraded;
	int failure;

	struct buffer output; /* sent whenever what has arrived is dealt with */
	bool chunked;	      /* how the body is sent */
};

/* Returns 0 at the end of the input, -EBADMSG if that is not HTTP, or another negative errno. */
int messages_read(struct messages *messages, enum http_parser_type type);
void messages_free(struct messages *messages);

struct header {
	const char *name, *value;
};

/* Steps through the head. Start with a zeroed `header`. */
bool message_next_header(const struct messages *messages, struct header *header);

/* Whether `name` is among `patterns`, in which '*' is a wildcard, up to a NULL. */
bool header_is_among(const char *name, const char *const *patterns);

/* The value of a header; NULL if there is none, and "," if there are several. */
const char *message_header(const struct messages *messages, const char *name);

/* Whether the body has a coding other than chunks, which is not passed on. */
bool message_has_transfer_coding(const struct messages *messages);

/* These add to the output, and return 0 or a negative errno. */
int message_put_header(struct messages *messages, const char *name, const char *value);
int message_put_body(struct messages *messages, const char *data, size_t size);
int message_put_end(struct messages *messages);

/* Ends the head. It says `chunked`, or else the Content-Length that came, if `keeps_length`. */
int message_put_framing(struct messages *messages, bool keeps_length);
