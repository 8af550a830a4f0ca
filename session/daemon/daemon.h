/*
 * daemon.h - the process that serves a session, as its services see it.
 *
 * A service is a file that defines a struct daemon_service, listed in services.c. Each connection
 * has a thread, so handlers run at the same time and may block.
 *
 * Only DAEMON_RUNS has a sandbox and an fs. The others have just the services that do without.
 */
#pragma once

#include "session/control/control.h"

struct daemon {
	struct session *session;
	enum daemon_role role;
	struct policy *policy;
	struct audit *audit; /* with no sandbox, NULL if the disk has no room for it */
	struct store *store;
	struct overlay *overlay;
	struct fs *fs; /* not for a service's prepare() and stop() */
	struct sandbox *sandbox;

	/* Set by their services */
	struct guard *guard;
	struct net *net;
	struct recorder *recorder;
	uint64_t before_restore;
};

struct daemon_call {
	struct daemon *daemon;
	void *state; /* the service's */
	struct message *request, *reply;
	struct client *client;
};

struct daemon_request {
	const char *name;
	int (*handle)(const struct daemon_call *call, struct error *err);
	bool passive; /* it does not look at the host, so a resting overlay need not catch up */
};

/* Any member may be NULL. */
struct daemon_service {
	bool without_sandbox; /* it is in every daemon, where `fs` and `sandbox` may be NULL */

	/*
	 * The first runs before any process can use the overlay, and the second once the sandbox is
	 * ready. Either may set the state. If one fails, the session does not start.
	 */
	int (*prepare)(struct daemon *daemon, void **ret_state, struct error *err);
	int (*start)(struct daemon *daemon, void **ret_state, struct error *err);

	/* If this fails, the command does not start. */
	int (*before_command)(void *state, struct error *err);

	/*
	 * The daemon lingers between these two, with no process inside (linger.h). The second must
	 * bring up to date all that the service took from the host as it started, or else fail:
	 * then a new daemon takes over.
	 */
	void (*rest)(void *state);
	int (*wake)(void *state, struct error *err);

	/* Processes are about to be killed: none may be left waiting for the service. */
	void (*before_kill)(void *state);

	/* If there is a state: the processes are gone, and daemon->fs is about to go. */
	void (*halt)(void *state);

	/* If there is a state: runs once nothing can call a handler or a hook of the overlay. */
	void (*stop)(void *state);

	const struct daemon_request *requests; /* ends with an empty entry */
};

/* In the order in which they start; ends with NULL. */
extern const struct daemon_service *const daemon_services[];

/* For handlers: kills every process in the session, and returns once they are gone. */
int daemon_kill_all(struct daemon *daemon, struct error *err);

/* For handlers that need a sandbox, and find none. */
int daemon_fail_not_running(const struct daemon *daemon, struct error *err);
