/* pipe.h - a git that stays, and answers one question after another. It is never confined. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "git/run/run.h"

/* A zeroed struct is closed. After any failure, close it. */
struct git_pipe {
	FILE *stream; /* its answers */
	pid_t pid;
};

/* Does nothing if it is open. */
#define git_pipe_open(pipe, git, ...)                                       \
	git_pipe_open_list(pipe, git, (const char *const[]){ __VA_ARGS__ }, \
			   ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })))
int git_pipe_open_list(struct git_pipe *pipe, const struct git *git, const char *const *args,
		       size_t count);
void git_pipe_close(struct git_pipe *pipe);

/* Each question, and each field of an answer, ends in `end`. The field replaces the buffer's. */
int git_pipe_ask(struct git_pipe *pipe, const char *question, char end);
int git_pipe_read(struct git_pipe *pipe, char end, struct buffer *field);
