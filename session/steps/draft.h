/*
 * draft.h - the step that is under way: its snapshots, and its lines of the timeline.
 *
 * Use: draft_begin() before its first change, draft_add() after each, draft_end(). A draft that has
 * changed nothing in the end leaves no line, and the next one takes its number.
 *
 * Nothing here fails a request: without room for a snapshot or a line, the step goes unrecorded.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/string_list.h"
#include "overlay/overlay.h"
#include "session/steps/timeline.h"

struct draft {
	struct overlay *overlay;
	int dir_fd;    /* the session's */
	int fd;	       /* of the timeline; -1 until the first step */
	uint64_t last; /* the number of the latest step that has a line in the file */

	uint64_t number;     /* 0 between steps */
	struct buffer lines; /* yet to be written */
	size_t written_bytes;
	bool incomplete;	 /* a line was lost */
	bool lasting;		 /* it has changed something that was there before it */
	bool reads_database;	 /* and so has changed files that will follow the host again */
	struct string_list made; /* while it is not `lasting`: what it has made and not removed */
};

/* False if the step cannot be recorded. */
bool draft_begin(struct draft *draft, const char *command);

void draft_add(struct draft *draft, enum timeline_kind kind, const char *path);

/* For a further change to a path that has its line. */
void draft_add_again(struct draft *draft, const char *path);

/* Whether it would be listed if it ended now. */
bool draft_has_changes(const struct draft *draft);

/* Lets readers see a step that has changes. From then on it keeps its number. */
void draft_publish(struct draft *draft);

/* Both do nothing between steps. The second drops a draft that has not been published. */
void draft_end(struct draft *draft);
void draft_abandon(struct draft *draft);

void draft_free(struct draft *draft);
