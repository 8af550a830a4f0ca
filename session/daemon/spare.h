/*
 * spare.h - keeping a daemon whose session was dropped, and with it the kernel's cache of the
 * host's files, for a new session.
 *
 * The session ends as any other does. What outlives it is the policy, init with its user, process
 * and mount namespaces, the FUSE connection and the tree of host files. The store, the log, every
 * service and all other namespaces are made anew.
 *
 * Invariants
 *   SPARE1  Only a policy that gives no way to the host and no lasting thing inside allows this:
 *           no grant, socket, device, secret, cgroup or fake root. It must never have changed.
 *   SPARE2  The next session has the same policy and context (control/context.h), and no layer yet.
 *   SPARE3  If any part of the old session cannot be shown to be gone, the daemon ends.
 */
#pragma once

#include "session/control/spare.h"
#include "session/daemon/launch.h"

struct policy_terms;
struct server;

struct spare {
	const struct policy_terms *first_terms; /* as the session began */
	struct spare_socket socket;
};

/* As the daemon closes over a session that is dropped: the next may be asked for at any moment. */
void spare_offer(struct server *server);

/* In place of assembly_close_layer(). */
void spare_close_layer(struct server *server);

struct next_session {
	struct session *session; /* a draft, with its lock */
	struct daemon_launch launch;
	int client_fd;
};

/* False if the daemon is to end. */
bool spare_await(struct server *server, int signal_fd, struct next_session *ret);
