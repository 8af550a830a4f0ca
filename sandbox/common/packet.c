#include "sandbox/common/packet.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#include "base/rights.h"
#include "base/scope.h"

#define PACKET_HEADER_BYTES offsetof(struct packet, text)

void packet_close(struct packet *packet)
{
	for (size_t i = 0; i < PACKET_FDS_MAX; i++)
		close_fd_at(&packet->fds[i]);
}

int packet_pair(int *ret_one, int *ret_other)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return negative_errno();
	*ret_one = fds[0];
	*ret_other = fds[1];
	return 0;
}

static int transmit(int fd, const struct packet *packet, size_t text_size, const int *fds,
		    size_t fd_count)
{
	ssize_t n = rights_send(fd, packet, PACKET_HEADER_BYTES + text_size, fds, fd_count);

	if (n == -ECONNRESET)
		return -EPIPE;
	return n < 0 ? (int)n : 0;
}

int packet_send(int fd, struct outgoing outgoing)
{
	struct packet packet = { outgoing.type, outgoing.value, outgoing.id };
	size_t length = outgoing.text ? strlen(outgoing.text) : 0;

	if (length >= sizeof(packet.text))
		return -ENAMETOOLONG;
	if (length > 0)
		memcpy(packet.text, outgoing.text, length);
	return transmit(fd, &packet, length + 1, outgoing.fds, outgoing.fd_count);
}

int packet_send_failure(int fd, uint64_t id, const struct error *err)
{
	struct packet packet = { PACKET_FAILURE, err->code, id };
	int length = snprintf(packet.text, sizeof(packet.text), "%s%c%s", err->message, '\0',
			      err->cause);

	return transmit(fd, &packet, (size_t)length + 1, NULL, 0);
}

int packet_receive(int fd, int flags, struct packet *packet)
{
	ssize_t n;

	packet_close(packet);
	memset(packet->text, 0, sizeof(packet->text));

	/* A peer that left with packets unread is reported once, ahead of its last words. */
	do
		n = rights_receive(fd, packet, PACKET_HEADER_BYTES + sizeof(packet->text),
				   packet->fds, PACKET_FDS_MAX, flags);
	while (n == -ECONNRESET);

	if (n <= 0)
		return n == 0 ? -EPIPE : (int)n;
	if ((size_t)n <= PACKET_HEADER_BYTES ||
	    packet->text[(size_t)n - PACKET_HEADER_BYTES - 1] != '\0')
		return -EBADMSG;
	return 0;
}

int packet_failure(const struct packet *packet, struct error *err)
{
	const size_t cause_at = strlen(packet->text) + 1;

	if (cause_at < sizeof(packet->text))
		error_because(err, packet->text + cause_at);
	return error_set(err, packet->value, "%s", packet->text);
}

int packet_await_done(int fd, const char *peer, int *ret_fd, struct error *err)
{
	scoped_packet(answer);

	int r = packet_receive(fd, 0, &answer);
	if (r == -EPIPE)
		return error_set(err, r, "%s has ended", peer);
	if (r < 0)
		return error_set(err, r, "read from %s: %m", peer);
	if (answer.type == PACKET_FAILURE)
		return packet_failure(&answer, err);
	if (answer.type != PACKET_DONE)
		return error_set(err, EBADMSG, "read from %s: %m", peer);
	if (ret_fd)
		*ret_fd = take_fd(&answer.fds[0]);
	return 0;
}

int packet_answer(int fd, int result, int fd_to_pass, const struct error *err)
{
	if (result < 0)
		return packet_send_failure(fd, 0, err);
	return packet_send(fd, (struct outgoing){ PACKET_DONE, .fds = &fd_to_pass,
						  .fd_count = fd_to_pass >= 0 });
}
