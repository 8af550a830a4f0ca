/*
 * server.h - the daemon's own state, shared by the files that make it up.
 *
 * The main thread starts the daemon, watches its commands (tasks.c) and ends it (server.c). One
 * thread accepts connections and one serves each (clients.c), by the handlers of the services;
 * the daemon's own are in requests.c.
 *
 * Invariants
 *   DAEMON1  The daemon holds the session's lock from before it listens until its layer is closed.
 *   DAEMON2  It stays open while it has a client or a command, was started, or lingers. Once closed
 *            it takes no new client or command, so whoever finds it closed waits for the lock.
 *   DAEMON3  A frozen revision stays readable until its connection ends, even after a stop.
 *   DAEMON4  No exit is reported before what the command wrote is durable, or is to be deleted.
 *   DAEMON5  A session is deleted only if that was asked for at its creation, if no command ever
 *            ran, or if it is unnamed and untouched, or no command has run since a client saw it
 *            unchanged.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "session/daemon/assembly.h"
#include "session/daemon/launch.h"
#include "session/daemon/linger.h"
#include "session/daemon/spare.h"

/* A count of commands that is never reached. */
#define NEVER UINT64_MAX

struct limit_hits {
	struct sandbox_limit_hits sandbox;
	uint64_t disk;
};

/* A command. Its fields are guarded by the server's lock, and change only with the turn held. */
struct task {
	struct task *next;
	uint64_t id;
	unsigned number;     /* by which users know it */
	struct buffer line;  /* as the log has it */
	int64_t started_ns;  /* by CLOCK_REALTIME */
	int64_t deadline_ns; /* by CLOCK_MONOTONIC; 0 for none. It outlasts the exit */
	int status_fd;	     /* of a detached command, else -1 */
	int gone_fd;	     /* from sandbox_terminate(), else -1 */
	int status;	     /* -1 until its first process has ended */
	struct limit_hits hits_before;
	struct string_list left; /* the names of processes that the session's end killed */
	bool detached;
	bool watched; /* by a connection, which keeps it from being freed */
	bool exited, timed_out;
};

/* But for the links and `frozen_count`, only its own thread touches it. */
struct client {
	struct client *prev, *next;
	struct server *server;
	int fd;
	bool holds_daemon; /* until it leaves, or says that it only watches */
	bool left;
	bool may_run; /* it started the daemon or woke it. Guarded by the lock of `linger` */
	struct task *task;
	uint64_t *frozen;
	size_t frozen_count, frozen_capacity;
	unsigned pauses;
	uint64_t seen_after; /* how many commands had run, none running, when it last looked */
};

struct server {
	struct assembly assembly;
	struct daemon_launch launch;
	struct lingering linger;
	struct spare spare;
	int listen_fd;
	int wake_fd;	    /* makes the main thread look again */
	pthread_t acceptor; /* if it listens */
	int parting_fd;	    /* the connection of the client whose leaving closed it, or -1 */

	/* Held to start commands, collect their exits or kill them. Taken before `lock`. */
	pthread_mutex_t turn;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct client *clients;
	size_t holders, watchers;
	struct task *tasks;
	uint64_t running, spawned;
	uint64_t drop_after; /* DAEMON5: deleted if `spawned` is this at the end */
	bool started, stopping, closed, withdrawn;
	bool retiring;	/* it closes as soon as nothing holds it */
	bool suspended; /* another daemon follows, so the session stays whatever DAEMON5 says */
	bool hurried;	/* processes get no time to end */
	bool ended;	/* every process is gone for good */
};

/* ---- server.c ---- */

/* The daemon's whole life. It takes the attached session and `client_fd`. Returns a status. */
int server_run(struct session *session, const struct daemon_launch *launch, int client_fd);

/* With the lock held: closes the daemon if it is stopping, or nothing keeps it open. */
void server_review(struct server *server);
void server_stop(struct server *server);
void server_retire(struct server *server);
bool server_is_closed(struct server *server);
void server_wake(const struct server *server);

/* Whether the session is new, and nothing has been written to its layer. */
bool server_is_untouched(const struct server *server);

/* The reply to "state". */
void server_describe(struct server *server, struct fields *reply);

/* DAEMON4. */
int server_sync(struct server *server, struct error *err);

/* For a failure that no client waits to hear of. */
void server_log(const struct error *err);

/* ---- clients.c ---- */

/* Takes `first_fd`, the connection of the process that started the daemon. */
int clients_start(struct server *server, int first_fd, struct error *err);

/* Once the daemon is closed: returns when every connection has ended. */
void clients_drain(struct server *server);

void client_leave(struct client *client);

/* Keeps the connection, but lets the daemon close under it. */
void client_watch(struct client *client);

/* ---- tasks.c ---- */

struct task_spec {
	int channel_fd;
	int *status_fd; /* taken; NULL unless the command is detached */
	unsigned number;
	const char *line; /* for people, without secrets */
	uint64_t timeout_ms;
};

/* Unless it is detached, the task is the caller's to tasks_release(). */
int tasks_spawn(struct server *server, const struct task_spec *spec, struct task **ret,
		struct error *err);
void tasks_await(struct server *server, const struct task *task);
void tasks_release(struct server *server, struct task *task);

/* Ends that command with all that it started, and waits. 1 if it was running, else 0. */
int tasks_kill(struct server *server, unsigned number, int grace_ms, struct error *err);

struct limit_hits tasks_limit_hits(const struct server *server);

/* For the main thread. The first gives how long it may sleep, as poll() takes it. */
int tasks_tend(struct server *server);
void tasks_end_all(struct server *server);

/* ---- requests.c ---- */

extern const struct daemon_service core_service;
