/*
 * linger.h - keeping a daemon, and with it the kernel's cache, for the session's next command.
 *
 * Once nothing runs and no client holds it, the daemon rests. It is woken only if a new one would
 * be no different, and otherwise retires, so that the next command starts a new one.
 *
 * Invariants
 *   LINGER1  A resting daemon has no process inside, no file of the host's open, and no port
 *            or ssh agent.
 *   LINGER2  It wakes only for a client with the same context (context.h), if the policy derives
 *            to the same rules and its grants are the same files, and if the last commands left
 *            nothing in the kernel.
 *   LINGER3  The log has "stop" and "start" where a daemon that ended would have put them.
 *   LINGER4  Of a store's sessions, only the few that were used last have a daemon that lingers.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct client;
struct fields;
struct server;

struct lingering {
	uint64_t time_ms; /* 0 if this daemon never lingers */
	uint64_t context, grants;
	int mounts_fd;	 /* has an event when the host's mounts change; -1 if they do not matter */
	bool has_rested; /* for the main thread */

	pthread_mutex_t lock; /* guards the rest. Taken before the server's */
	bool resting;	      /* as the services and the log have it */
	bool fs_resting;      /* a client may use the overlay without waking the rest */
	bool tidy;	      /* nothing of the last commands is left in the sandbox */
	int64_t end_ns;	      /* by CLOCK_MONOTONIC, while resting */
};
#define NO_LINGER ((struct lingering){ .mounts_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

/* For a daemon with a sandbox: before that is made, and after. */
int linger_prepare(struct lingering *linger, struct error *err);
void linger_start(struct server *server);

/* Rests, if nothing keeps the daemon awake. */
void linger_rest(struct server *server);

/* For a client that will run commands, with its context_describe(). A failure retires it. */
int linger_wake(struct client *client, const struct fields *context, struct error *err);

/* Before a client uses the overlay. `by_command` if that catches up with the host by itself. */
void linger_rouse_fs(struct server *server, bool by_command);

/* For the main thread. Gives how long it may sleep, as poll() takes it. */
int linger_tend(struct server *server);

/* For the main thread, on SIGIO: something in the session's directory was deleted. */
void linger_check_store(struct server *server);

/* Before a client is let in: ends a resting daemon whose layer someone else has written to. */
void linger_check_layer(struct server *server);

/* Logs the stop, unless resting has. The daemon must be closed. */
void linger_end(struct server *server);
