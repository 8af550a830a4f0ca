/*
 * stash.h - where new files wait to be published, and displaced ones are kept.
 *
 * A rename cannot leave its mount, so a commit has a stash for each mount that it writes to. Stash
 * 0 is "stash-0" in the commit's directory in the store. Any other is away: a directory as high up
 * its mount as the user may write, named so that every policy hides it, and noted as the symlink
 * "away-N" before it is made. Once the commit is done, it is copied home as "stash-N" and removed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "journal/commit/layout/volume.h"

#define STASHES_MAX 64 /* each holds a descriptor; a commit seldom spans three mounts */

struct stash {
	int fd; /* open for reading; -1 if an away stash is not there */
	struct volume volume;
	bool exchanges; /* its filesystem has RENAME_EXCHANGE; known only to stashes_find() */
	bool probed;
};

struct stashes {
	int dir_fd; /* the commit's directory; borrowed */
	struct stash items[STASHES_MAX];
	uint32_t count;
};

struct slot_name {
	char text[sizeof("4294967295")];
};
struct slot_name slot_name(uint32_t slot);

/* Opens those that exist, making stash 0 if it does not. */
int stashes_open(struct stashes *stashes, int dir_fd, struct error *err);

/* Accepts a zeroed struct. */
void stashes_close(struct stashes *stashes);

/* The stash for what is in the host's directory `dir`, which is made if there is none yet. */
int stashes_find(struct stashes *stashes, const char *dir, uint32_t *ret, struct error *err);

/* Syncs their filesystems, and so all that was done to the host. */
int stashes_sync(const struct stashes *stashes, struct error *err);

/* Copies the away stashes home and removes them. It can be repeated after an interruption. */
int stashes_bring_home(struct stashes *stashes, struct error *err);

/* The reverse, for an undo. The copies at home stay. */
int stashes_send_away(struct stashes *stashes, struct error *err);

/* Opens a stash of a finished commit for reading, at home if it has come there. */
int stash_open_at_rest(int dir_fd, uint32_t index);

/* Moves stash 0 and the notes of the away ones to another directory. It can be repeated. */
int stashes_hand_over(int from_fd, int to_fd, struct error *err);

enum away_removal {
	AWAY_ALL,
	AWAY_COPIED, /* only those that have a copy at home */
};
int stashes_remove_away(int dir_fd, enum away_removal which, struct error *err);

/* Sets the empty `path` to where a stash is, for a message. */
int stash_locate(const struct stashes *stashes, uint32_t index, struct buffer *path);
