/*
 * commits.h - the directories of the commit or undo that is under way.
 *
 * Under "commits" in the store are
 *	new/	 the commit: its entry for the history, its journal and its stashes
 *	undo/	 the undo's journal
 *	last/	 the entry of the history that it takes back, on whose stashes it works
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

/* Both give one of them, open for reading. 0 or a negative errno. */
int commits_open(int dir_fd, const char *name, int *ret_fd);
int commits_make(int dir_fd, const char *name, int *ret_fd);

int commits_rename(int commits_fd, const char *from, const char *to, struct error *err);

struct kept_name {
	char text[sizeof("kept--9223372036854775808")];
};
struct kept_name commits_kept_name(void);

/* Both can be repeated. Removing a directory removes its away stashes first. */
int commits_remove_away_stashes(int commits_fd, const char *name, enum away_removal which,
				struct error *err);
int commits_remove(int commits_fd, const char *name, struct error *err);
