/*
 * feed.h - giving a command its stdin through a pipe, and taking no more than it reads.
 *
 * The caller's own descriptor would not do, not even a pipe: /dev/stdin reopens it for writing, and
 * under `curl | sh` what is written there is what the user's shell runs next.
 *
 * So that `while read line; do scratchfs run ...; done` keeps its input, a file is read without
 * moving its offset, and a pipe is copied with tee(). What the command took is then consumed.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "sandbox/stdio/pump.h"

enum feed_way {
	FEED_COPY,
	FEED_FILE,
	FEED_TEE,
};

struct feed {
	enum feed_way way;
	int read_fd, write_fd; /* of the command's pipe */
	off_t origin;	       /* where a file stood */
	uint64_t offered;      /* bytes from the file or pipe so far */
	size_t lent;	       /* of those, the ones that the caller's pipe still has too */
	bool from_character_device;
	struct pump pump;
};

/* Makes a feed with nothing to do, which feed_close() accepts. */
void feed_init(struct feed *feed);

/* Borrows `from_fd`. The command gets feed->read_fd. 0 or a negative errno. */
int feed_open(struct feed *feed, int from_fd);

/* As for a pump. */
struct pollfd feed_wait(const struct feed *feed);
void feed_step(struct feed *feed);

/* The negative errno of a failed read that the command can have taken for the end; or 0. */
int feed_error(const struct feed *feed);

/* Leaves the caller's input just after the last byte that the command read. */
void feed_close(struct feed *feed);
