/*
 * packet.h - what the daemon, init, monitors and `run` say to each other.
 *
 * Each pair shares a SOCK_SEQPACKET socket. No command ever holds one, yet a packet's size and text
 * are checked on arrival.
 */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"

#define PACKET_FDS_MAX 4

/* `run` may be of another release than the sandbox it joins: see REQUEST_VERSION. */
enum packet_type {
	PACKET_DONE,
	PACKET_FAILURE, /* value: errno; text: message and cause; id: for a command, its status */

	/* From the daemon to init, which answers each with one of the two above. */
	PACKET_SET_UP, /* value: enum setup_flags; the socket for exits, a file of devices' paths */
	PACKET_FINISH, /* SANDBOX_DAEMON_SOCKET, unbound. Answered with /proc, then the resolver. */
	PACKET_HELPER, /* value: enum sandbox_helper; text: a path; its socket */
	PACKET_BIND,   /* text: a path; a detached mount */
	PACKET_UNBIND, /* text: a path */
	PACKET_SPAWN,  /* id; the channel */
	PACKET_RESET,
	PACKET_RENEW, /* answered with the new resolver */
	PACKET_KILL_ALL,

	/* From `run` to a monitor. */
	PACKET_START,  /* the request's file, then each STREAM_PASSED descriptor */
	PACKET_SIGNAL, /* value: its number */
	PACKET_FOREGROUND,
	PACKET_BACKGROUND,

	/* From a monitor to `run`. */
	PACKET_TERMINAL, /* the pty's master */
	PACKET_STARTED,
	PACKET_STOPPED, /* value: the signal */
	PACKET_CONTINUED,
	PACKET_EXITED, /* value: the wait status. Goes to the daemon too, with the id. */

	/* To the daemon, on the socket for exits. */
	PACKET_NOT_STARTED, /* id; value: the exit status */
	PACKET_GONE,	    /* id: the monitor and all beneath it */

	/* From `run` to a monitor, which sends it back once it has done all that came before. */
	PACKET_ECHO,

	/* From the daemon to init. */
	PACKET_TERMINATE, /* id; value: the grace in ms; a descriptor to close at the end */

	/* From the daemon to the secrets' helper. */
	PACKET_CONNECTION, /* see enum handover_fd */
};

enum setup_flags {
	SETUP_REAL_ROOT = 1 << 0,
	SETUP_FAKE_ROOT = 1 << 1,
	SETUP_HOST_NETWORK = 1 << 2,
	SETUP_NO_CGROUP_NAMESPACES = 1 << 3,
};

struct packet {
	uint32_t type;
	int32_t value;
	uint64_t id;
	char text[PATH_MAX];
	int fds[PACKET_FDS_MAX]; /* of a packet that was received, which owns them; then -1 */
};

void packet_close(struct packet *packet);

/* Declares a packet to receive into. */
#define scoped_packet(name) scoped(packet_close) struct packet name = { .fds = { -1, -1, -1, -1 } }

/* A packet to send. It borrows everything. */
struct outgoing {
	enum packet_type type;
	int value;
	uint64_t id;
	const char *text;
	const int *fds;
	size_t fd_count;
};

/* These return 0 or a negative errno, which is -EPIPE once the peer has gone. */
int packet_pair(int *ret_one, int *ret_other);
int packet_send(int fd, struct outgoing outgoing);
int packet_send_failure(int fd, uint64_t id, const struct error *err);
int packet_receive(int fd, int flags, struct packet *packet);

/* Turns a PACKET_FAILURE back into an error. */
int packet_failure(const struct packet *packet, struct error *err);

/* Waits for PACKET_DONE from `peer`, as messages name it. ret_fd may be NULL. */
int packet_await_done(int fd, const char *peer, int *ret_fd, struct error *err);

/* Sends PACKET_DONE, with `fd_to_pass` unless negative; or `err` if `result` is negative. */
int packet_answer(int fd, int result, int fd_to_pass, const struct error *err);
