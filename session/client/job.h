/* job.h - running commands in a session that is attached to its daemon. */
#pragma once

#include "sandbox/stdio/command.h"
#include "session/client/client.h"

enum job_limit {
	LIMIT_TIMEOUT,
	LIMIT_MEMORY,
	LIMIT_PIDS,
	LIMIT_DISK,
	LIMIT_CPUS,
	LIMIT_COUNT,
};

/* The limit's flag, without dashes. */
const char *job_limit_name(enum job_limit limit);

/* Start with a zeroed one. It is filled as far as things got, on failure too. */
struct job_outcome {
	struct command_result command;
	bool hit[LIMIT_COUNT];
	bool finished;	/* the daemon saw it end, and said the following */
	bool stopped;	/* the session was stopped under it */
	bool last;	/* no process is left in the session */
	bool untouched; /* the session is new and was not written to: if unnamed, it goes */
};

/* Runs the command to its end, after which all that it wrote is durable. 0 is no timeout. */
int job_run(struct session *session, const struct command *command, uint64_t timeout_ms,
	    struct job_outcome *outcome, struct error *err);

/* Returns once the command has been executed, with its number for detached.h. */
int job_detach(struct session *session, const struct command *command, uint64_t timeout_ms,
	       unsigned *ret_number, struct job_outcome *outcome, struct error *err);

/* Keeps the daemon, and whatever commands leave running, up until session_stop(). */
int session_stay_up(struct session *session, struct error *err);

/* For a detached handle: if the session is being deleted, returns once its files are gone. */
void session_await_deletion(const struct session *session);
