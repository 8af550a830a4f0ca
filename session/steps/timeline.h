/*
 * timeline.h - a session's steps as they are stored: what each one ran, and the paths it touched.
 *
 * The file is lines (policy/line.h) of a step's number, a kind, a text and a checksum. Only the
 * daemon writes it, and never syncs it: what a step did is in the layer, between two revisions that
 * hidden snapshots hold until the store needs their room. A step without its "end" line may have
 * touched more than it lists.
 *
 * Once the file is over its limit it replaces the one before it, whose steps are forgotten.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define TIMELINE_FILE_BYTES_MAX ((size_t)64 << 20)

/* Of one step's lines: about 100,000 new files. Later paths go unlisted. */
#define TIMELINE_STEP_BYTES_MAX ((size_t)32 << 20)

enum timeline_kind {
	TIMELINE_TIME, /* when it began, in nanoseconds by CLOCK_REALTIME */
	TIMELINE_COMMAND,
	TIMELINE_BEFORE, /* this and the next have a revision */
	TIMELINE_AFTER,
	TIMELINE_MADE, /* this and the next three have a path */
	TIMELINE_MOVED_IN,
	TIMELINE_CHANGED,
	TIMELINE_REMOVED,
	TIMELINE_END,
	TIMELINE_KINDS,
};

static inline bool timeline_is_arrival(enum timeline_kind kind)
{
	return kind == TIMELINE_MADE || kind == TIMELINE_MOVED_IN;
}

struct step_snapshot {
	char name[sizeof(".step-18446744073709551615")];
};

/* The one that holds a revision of the timeline. */
struct step_snapshot step_snapshot(uint64_t revision);

/* ---- Writing ---- */

/*
 * Opens the file for appending, and gives its last step's number or 0. It first cuts off what a
 * crash left: a torn line, and all that tells of revisions after `latest`, which the layer lost.
 */
int timeline_open(int dir_fd, uint64_t latest, int *ret_fd, uint64_t *ret_last);

/* Between steps: moves on to a new file if this one is over its limit. */
int timeline_rotate(int dir_fd, int *fd);

/* Adds a line to `lines`. 0 or -ENOMEM. */
int timeline_add(struct buffer *lines, uint64_t number, enum timeline_kind kind, const char *text);

/* ---- Reading ---- */

enum step_effect {
	STEP_ADDED,
	STEP_MODIFIED,
	STEP_DELETED,
	STEP_EFFECTS,
};

struct step_path {
	const char *path;
	enum step_effect effect;
	bool with_contents; /* a rename or a removal, so it stands for what is beneath it too */
};

struct step_rename {
	const char *from, *to;
};

/* It is valid during a visit. */
struct timeline_step {
	uint64_t number;
	int64_t time_ns;
	const char *command;	/* empty for an agent's own edit */
	uint64_t before, after; /* the second is 0 if it has not ended, or a crash cut it short */
	bool ended;		/* and lists all that it touched */
	const struct step_path *paths; /* sorted; without those that it made and removed again */
	size_t path_count;
	const struct step_rename *renames; /* in the order in which they were made */
	size_t rename_count;
};

/*
 * Visits the steps from number `first` on, in order. A result other than 0 ends it and is returned.
 * A damaged line is -EBADMSG.
 */
int timeline_read(int dir_fd, uint64_t first,
		  int (*visit)(const struct timeline_step *step, void *context), void *context,
		  struct error *err);

/*
 * People call the state before step N "step-N". For such a name this gives the snapshot that
 * holds that state, if it is still kept. -ENOENT for any other.
 */
int timeline_find_snapshot(int dir_fd, const char *name, struct step_snapshot *ret);

/* For the holder of the session's lock: forgets each step that a damaged line may belong to. */
int timeline_repair(int dir_fd, struct error *err);
