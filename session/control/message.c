#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/codec.h"
#include "base/io.h"
#include "base/rights.h"
#include "session/control/control.h"

#define CONTROL_MAGIC "SFSC"

/* The same in every version. Numbers are little-endian. */
struct message_header {
	char magic[4];
	uint8_t version[4], size[4];
};

#define header_number(member) ((unsigned)load_little_endian(member, sizeof(member)))

int64_t deadline_after_ms(uint64_t time_ms)
{
	const int64_t bounded_ms = (int64_t)MIN(time_ms, (uint64_t)(INT64_MAX / NS_PER_MS / 2));

	return time_ms ? clock_ns(CLOCK_MONOTONIC) + bounded_ms * NS_PER_MS : 0;
}

void message_add_fd(struct message *message, int fd)
{
	int copy = message->fd_count < MESSAGE_FDS_MAX ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

	if (copy < 0)
		message->fields.incomplete = true;
	else
		message->fds[message->fd_count++] = copy;
}

void message_free(struct message *message)
{
	fields_free(&message->fields);
	while (message->fd_count > 0)
		close_fd_at(&message->fds[--message->fd_count]);
}

static int connection_error(int code, struct error *err)
{
	if (code == EPIPE || code == ECONNRESET)
		return error_set(err, ECONNRESET, "the session's daemon has gone");
	return error_set(err, code, "talk to the session's daemon: %m");
}

static int send_all(int socket_fd, const char *data, size_t size, const int *fds, size_t fd_count,
		    struct error *err)
{
	for (size_t sent = 0; sent < size;) {
		ssize_t n =
			rights_send(socket_fd, data + sent, size - sent, fds, sent ? 0 : fd_count);
		if (n < 0)
			return connection_error((int)-n, err);
		sent += (size_t)n;
	}
	return 0;
}

int message_send(int socket_fd, const struct message *message, struct error *err)
{
	const struct buffer *bytes = &message->fields.bytes, *payload = message->payload;
	scoped_buffer frame = { 0 };
	struct message_header header;

	if (message->fields.incomplete ||
	    (payload && buffer_printf(&frame, "payload %zu\n", payload->size) < 0))
		return error_set(err, ENOMEM, "out of memory or descriptors");

	const size_t size = bytes->size + (payload ? frame.size + payload->size + 2 : 0);
	if (size > MESSAGE_BYTES_MAX)
		return error_set(err, EMSGSIZE, "a control message may hold at most %zu bytes",
				 MESSAGE_BYTES_MAX);

	memcpy(header.magic, CONTROL_MAGIC, sizeof(header.magic));
	save_little_endian(header.version, CONTROL_VERSION, sizeof(header.version));
	save_little_endian(header.size, size, sizeof(header.size));
	if (send_all(socket_fd, (const char *)&header, sizeof(header), message->fds,
		     message->fd_count, err) < 0 ||
	    send_all(socket_fd, bytes->data, bytes->size, NULL, 0, err) < 0)
		return error_result(err);
	if (payload && (send_all(socket_fd, frame.data, frame.size, NULL, 0, err) < 0 ||
			send_all(socket_fd, payload->data, payload->size, NULL, 0, err) < 0 ||
			send_all(socket_fd, "\0\n", 2, NULL, 0, err) < 0))
		return error_result(err);
	return 0;
}

static int receive_all(int socket_fd, void *data, size_t size, struct error *err)
{
	ssize_t n = io_read(socket_fd, data, size);

	if (n < 0 || (size_t)n < size)
		return connection_error(n < 0 ? (int)-n : ECONNRESET, err);
	return 0;
}

static int receive_header(int socket_fd, struct message_header *header, struct message *message,
			  struct error *err)
{
	ssize_t n = rights_receive(socket_fd, header, sizeof(*header), message->fds,
				   MESSAGE_FDS_MAX, 0);
	if (n <= 0)
		return connection_error(n < 0 ? (int)-n : ECONNRESET, err);

	while (message->fd_count < MESSAGE_FDS_MAX && message->fds[message->fd_count] >= 0)
		message->fd_count++;
	return receive_all(socket_fd, (char *)header + n, sizeof(*header) - (size_t)n, err);
}

static int check_header(const struct message_header *header, struct error *err)
{
	if (memcmp(header->magic, CONTROL_MAGIC, sizeof(header->magic)) != 0)
		return error_set(err, EPROTO, "not a control message");
	if (header_number(header->version) != CONTROL_VERSION) {
		error_because(err, "daemon_version");
		return error_set(err, EPROTONOSUPPORT,
				 "the command and the daemon speak different control protocols "
				 "(%u and %u)",
				 CONTROL_VERSION, header_number(header->version));
	}
	if (header_number(header->size) > MESSAGE_BYTES_MAX)
		return error_set(err, EMSGSIZE, "a control message may hold at most %zu bytes",
				 MESSAGE_BYTES_MAX);
	return 0;
}

int message_receive(int socket_fd, struct message *message, struct error *err)
{
	struct buffer *bytes = &message->fields.bytes;
	struct message_header header;

	if (receive_header(socket_fd, &header, message, err) < 0 || check_header(&header, err) < 0)
		return error_result(err);

	void *room = buffer_extend(bytes, header_number(header.size));
	if (!room)
		return error_no_memory(err);
	if (receive_all(socket_fd, room, bytes->size, err) < 0)
		return error_result(err);
	if (!fields_are_valid(&message->fields))
		return error_set(err, EPROTO, "a control message is malformed");
	return 0;
}

int message_send_error(int socket_fd, const struct error *failure)
{
	scoped_message reply = { 0 };
	struct error ignored = { 0 };

	fields_add_decimal(&reply.fields, "errno", (uint64_t)failure->code);
	fields_add_string(&reply.fields, "message", failure->message);
	fields_add_string(&reply.fields, "cause", failure->cause);
	return message_send(socket_fd, &reply, &ignored);
}

int message_receive_reply(int socket_fd, struct message *reply, struct error *err)
{
	int r = message_receive(socket_fd, reply, err);
	if (r < 0)
		return r;

	int code = (int)(fields_number(&reply->fields, "errno") & 0xfff);
	const char *text = fields_string(&reply->fields, "message");

	if (code == 0)
		return 0;
	error_because(err, fields_string(&reply->fields, "cause") ?: "");
	return error_set(err, code, "%s", text ? text : strerror(code));
}
