/*
 * commits.h - the directories in which a session keeps its commits.
 *
 * Under "commits" in the session's directory are
 *	new/	 the commit under way: its journal and its stashes
 *	last/	 the same for the last commit, which can be undone; "restored" in it is
 *		 from undo_note_restore()
 *	undo/	 the journal of the undo under way, which works on last's stashes
 *	spans-1	 see spans.h
 *	kept-*	 what could not be put back; only the user removes these
 *
 * Each call that changes them is durable when it returns.
 */
#pragma once

#include "journal/commit/publish/stash.h"

#define COMMITS_DIR "commits"
#define COMMITS_NEW "new"
#define COMMITS_LAST "last"
#define COMMITS_UNDO "undo"
#define LAST_COMMIT_DIR COMMITS_DIR "/" COMMITS_LAST

/* Both give one of them, open for reading. 0 or a negative errno. */
int commits_open(int dir_fd, const char *name, int *ret_fd);
int commits_make(int dir_fd, const char *name, int *ret_fd);

int commits_rename(int commits_fd, const char *from, const char *to, struct error *err);

/* Both can be repeated. Removing a directory removes its away stashes first. */
int commits_remove_away_stashes(int commits_fd, const char *name, enum away_removal which,
				struct error *err);
int commits_remove(int commits_fd, const char *name, struct error *err);
