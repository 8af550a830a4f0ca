/*
 * run.h - running the user's git, which is found on PATH.
 *
 * No hook runs, nothing is fetched, and none of the caller's GIT_DIR and its kin is passed on.
 * Any thread may run an unconfined git; a confined one forks.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

/* Where git works, and what it may do. All is borrowed. */
struct git {
	const char *dir; /* its current directory */

	/*
	 * With NULL, git finds the host's repository and configuration as it would for the user.
	 * Otherwise it reads this directory's configuration alone, and `dir` is the working tree.
	 */
	const char *git_dir;

	const char *index;   /* a file in place of the repository's index, or NULL */
	const char *objects; /* a directory in place of its objects/, or NULL */

	/* For a git that reads what a session wrote: see confine.h. `writable` may be NULL. */
	bool confined;
	const char *writable;
};

/* Any member may be left out. */
struct git_io {
	const struct buffer *input;
	int input_fd, output_fd; /* in place of the buffers, unless 0 */
	struct buffer *output;	 /* is replaced, and is always a string */
	struct buffer *warnings; /* likewise, from standard error */
	const char *const *env;	 /* more NAME=VALUE, ending with NULL */
	int status_max;		 /* exit statuses up to this are answers, and not failures */
};

/*
 * Gives git's exit status. A failure is -EPROTO with git's own words, or -ENOPKG if there is no
 * git. Arguments that are NULL are left out, and `io` may be NULL.
 */
#define git_run(git, io, err, ...)                                  \
	git_run_list(git, io, (const char *const[]){ __VA_ARGS__ }, \
		     ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })), err)
int git_run_list(const struct git *git, const struct git_io *io, const char *const *args,
		 size_t count, struct error *err);

/* For pipe.h: starts an unconfined git that reads and writes `fd`. The caller waits for it. */
int git_start(const struct git *git, int fd, const char *const *args, size_t count, pid_t *ret);

/* For a command that prints one line, given without its end. Status 1 is an answer. */
#define git_ask(git, line, err, ...)                                                             \
	git_end_line(line, git_run(git, (&(struct git_io){ .output = (line), .status_max = 1 }), \
				   err, __VA_ARGS__))
int git_end_line(struct buffer *line, int status);

/* Cuts the next field that ends in `end` out of git's output, from *rest. NULL after the last. */
char *git_next_field(const struct buffer *output, char **rest, char end);
