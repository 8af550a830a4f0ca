/* child.h - running another program, and waiting for a child. Failures are negative errnos. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Only `argv` is needed. What is left out is inherited. */
struct child_program {
	const char *const *argv;
	const char *file; /* in place of argv[0]; looked up in PATH unless it has a slash */
	char *const *environment;
	const char *directory;
	const int *stdio; /* three descriptors, of which a negative one is inherited */

	bool closes_other_fds;
	bool unblocks_signals;
	bool has_own_session; /* so that the terminal's signals do not reach it */
};

pid_t child_start(const struct child_program *program);

/* The status as a shell gives it: 128 and the signal if one killed it. Safe in a signal handler. */
int child_wait(pid_t pid);

/* Both of them. */
int child_run(const struct child_program *program);
