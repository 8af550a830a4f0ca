/*
 * control.h - the protocol between commands and a session's daemon.
 *
 * A client sends a request and reads its reply, any number of times on one connection. Both are
 * messages: a header with the protocol's version and the size, then its fields, with descriptors
 * attached. A request's name is its field "request". A reply with the field "errno" is a failure.
 * Only the header is the same in every release, so that each can tell a daemon of another.
 */
#pragma once

#include "session/state/fields.h"
#include "session/state/session.h"

#define CONTROL_VERSION 2

/* The status of a command whose time ran out. */
#define COMMAND_TIMED_OUT 124

/* How long processes have to end after SIGTERM, before they get SIGKILL. */
#define TERMINATE_GRACE_MS 5000

/* By CLOCK_MONOTONIC, and within 64 bits however long the time is. 0 gives 0, which is none. */
int64_t deadline_after_ms(uint64_t time_ms);

/* The largest message is an amendment, at about 60 bytes for each entry. */
#define MESSAGE_BYTES_MAX ((size_t)1 << 30)
#define MESSAGE_FDS_MAX 8

/* A zeroed struct is an empty message. It owns its descriptors; take_fd() takes one. */
struct message {
	struct fields fields;
	int fds[MESSAGE_FDS_MAX];
	size_t fd_count;

	/* If set, it is sent as one more field, "payload", without being copied. */
	const struct buffer *payload;
};

/* Attaches a duplicate of `fd`. */
void message_add_fd(struct message *message, int fd);

void message_free(struct message *message);
#define scoped_message scoped(message_free) struct message

int message_send(int socket_fd, const struct message *message, struct error *err);

/* Fills an empty message. -ECONNRESET if the peer has gone, -EPROTONOSUPPORT for its version. */
int message_receive(int socket_fd, struct message *message, struct error *err);

/* The two ends of a reply that may be a failure. */
int message_send_error(int socket_fd, const struct error *failure);
int message_receive_reply(int socket_fd, struct message *reply, struct error *err);
