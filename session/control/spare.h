/*
 * spare.h - where daemons whose session was dropped wait for a new one.
 *
 * Each listens on a socket in the store's SPARE_DIR, whose name begins with its key, and ends once
 * that is removed. It greets the first client with an empty message. That sends the draft's "id",
 * its lock, "remove" and its context_describe(). A failure then leaves the draft the client's.
 * After any other reply the daemon goes on as a new one would, and says that it is ready.
 */
#pragma once

#include "session/state/session.h"

/* Only a daemon with the same key can take a session. `context` is a context_checksum(). */
uint64_t spare_key(const struct policy *policy, uint64_t context);

struct spare_socket {
	int dir_fd, fd;
	char name[2 * SESSION_ID_LENGTH + 1];
};
#define NO_SPARE_SOCKET ((struct spare_socket){ -1, -1 })

/* For the daemon of `session`. If too many are waiting, it dismisses the earliest. */
int spare_listen(const struct session *session, uint64_t key, struct spare_socket *ret,
		 struct error *err);
bool spare_is_dismissed(const struct spare_socket *socket);
void spare_socket_close(struct spare_socket *socket);

/* A connection to a daemon with that key, or -1. */
int spare_connect(int home_fd, uint64_t key, pid_t *ret_pid);

/* Has all of them end, and does not wait. */
void spares_dismiss(int home_fd);
