/*
 * detached.h - the output and status of commands that no client waits for.
 *
 * A session numbers them from 1. The status file is locked from its creation until it is written,
 * so waiting needs no daemon, and a file that is free but empty means that the daemon died.
 */
#pragma once

#include "session/state/session.h"

struct detached {
	unsigned number;
	int output_fd, status_fd;
};
#define NO_DETACHED ((struct detached){ .output_fd = -1, .status_fd = -1 })

/* Makes the files of the next command. The lock goes wherever status_fd is passed. */
int detached_create(const struct session *session, struct detached *ret, struct error *err);
void detached_close(struct detached *detached);
#define scoped_detached scoped(detached_close) struct detached

/* Closing the descriptor then releases those who wait. */
void detached_write_status(int status_fd, int status);

/* For a number of 0, the latest. -ENOENT if there is no such command. */
int detached_open(const struct session *session, unsigned number, struct detached *ret,
		  struct error *err);
bool detached_has_ended(const struct detached *detached);
int detached_wait(const struct detached *detached, int *ret_status, struct error *err);

/* Where the audit log ended as the command began, and a time of day by which it had ended. */
uint64_t detached_log_mark(const struct session *session, unsigned number);
int64_t detached_ended_ns(const struct detached *detached);

/* The absolute path of the output. The caller frees it. */
int detached_output_path(const struct session *session, unsigned number, char **ret,
			 struct error *err);
