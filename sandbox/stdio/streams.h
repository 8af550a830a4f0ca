/* streams.h - deciding what a command gets for each of the caller's stdin, stdout and stderr. */
#pragma once

#include "sandbox/common/request.h"
#include "sandbox/stdio/feed.h"

#define OUTPUT_COUNT 2

/* A pipe whose content is copied to a file of the caller's. */
struct output {
	int read_fd, write_fd;
	struct pump pump;
};

struct streams {
	enum stream_kind kinds[STREAM_COUNT];
	int passed_fds[STREAM_COUNT]; /* borrowed, for STREAM_PASSED */
	struct feed feed;
	struct output outputs[OUTPUT_COUNT];
};

/* Makes every stream STREAM_NULL, with nothing to copy. */
void streams_init(struct streams *streams);

/* Borrows `fds`, of which -1 means /dev/null. `terminal_fd` is the terminal to relay, or -1. */
int streams_open(struct streams *streams, const int fds[STREAM_COUNT], int terminal_fd,
		 struct error *err);

/* Once the descriptors are sent: lets the outputs end when the command's copies close. */
void streams_sent(struct streams *streams);

/* Closes the pipe of an output that can go nowhere, so that the command learns of it. */
void streams_step_output(struct output *output);

/* Fails if some of the command's input or output was lost, other than to a reader that left. */
int streams_check(const struct streams *streams, struct error *err);

void streams_close(struct streams *streams);
