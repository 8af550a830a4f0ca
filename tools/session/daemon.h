/*
 * daemon.h - the process that serves a running session, as its services see it.
 *
 * A service is a file that defines a struct daemon_service, listed in services.c. Each connection
 * has a thread, so handlers run at the same time and may block.
 */
#pragma once

#include "tools/session/control.h"

/* All of these are set before the first service starts, and last until the last has stopped. */
struct daemon {
	struct session *session;
	struct policy *policy;
	struct audit *audit;
	struct store *store;
	struct overlay *overlay;
	struct fs *fs;
	struct sandbox *sandbox;
};

struct daemon_call {
	struct daemon *daemon;
	void *state; /* the service's */
	struct message *request, *reply;
};

struct daemon_request {
	const char *name;
	int (*handle)(const struct daemon_call *call, struct error *err);
};

/* Any member may be NULL. */
struct daemon_service {
	/* Runs before the first command. If it fails, the session does not start. */
	int (*start)(struct daemon *daemon, void **ret_state, struct error *err);

	/* Runs once the session's processes have ended and every handler has returned. */
	void (*stop)(void *state);

	const struct daemon_request *requests; /* ends with an empty entry */
};

/* In the order in which they start; ends with NULL. */
extern const struct daemon_service *const daemon_services[];
