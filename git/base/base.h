/*
 * base.h - keeping a session's working tree and its repository in step, whatever the host does.
 *
 * From its first write in a working tree, a session has a base there: the commit that the host was
 *at.
 *
 *	following  The base moves with the host's HEAD. Where the host commits to a file that the
 *		   session has written, the two are merged in the layer.
 *	holding    The repository is pinned (git/pin/pin.h), and every file that git does not ignore
 *		   stays as it was. That starts with the pin, when the host's HEAD loses the base,
 *		   when a merge conflicts, or on request. It ends with a sync, or with the work.
 *
 * A submodule, or any repository that the tree around it does not ignore, holds together with that.
 *
 * Threads: any call from any thread, with the tree unlocked.
 */
#pragma once

#include "base/string_list.h"
#include "journal/changes/git_hooks.h"
#include "overlay/overlay.h"

enum base_access {
	BASE_READ_ONLY, /* the store cannot be written, so the base stays where it is */
	BASE_WRITABLE,
};

/* Before the overlay is served. Borrows a directory that is out of every session's reach. */
int git_base_start(struct overlay *overlay, int dir_fd, enum base_access access, struct error *err);

/* Takes in where the host's HEAD has gone. It fails if the host has pruned a base. */
int git_base_catch_up(struct overlay *overlay, struct error *err);

/* The same before a reader is answered. -EROFS if there is something to take in, and no access. */
int git_base_catch_up_to_read(struct overlay *overlay, struct error *err);

/*
 * Adds "PATH\0SUBSTITUTE\0" wherever a hold shows something other than the host has.
 * The substitute is the path of a real file or directory, or "" for nothing. Returns 1 if the
 * session holds anything, or else 0.
 */
int git_base_list_substitutes(struct overlay *overlay, struct buffer *pairs, struct error *err);

/* Counts the damaged substitutes under the directory of git_base_start(). It needs no overlay. */
int git_base_check_cache(int dir_fd, bool removes);

/* Whether any of the host's files may be shown as they were. */
bool git_base_is_held(struct overlay *overlay);

/* Ends the programs that it keeps at hand, which keep the workspace busy. */
void git_base_rest(struct overlay *overlay);

/*
 * Holds the host's files as they are, or with a `commit`, a clean checkout of that. HEAD is then
 * on `branch`, or detached for "". A session that holds just that already is left alone.
 */
int git_base_freeze(struct overlay *overlay, const char *commit, const char *branch,
		    struct error *err);

/* What a sync does to one working tree. All is borrowed. */
struct tree_sync {
	const char *tree;
	struct git_stamp stamp; /* the host's repository must not have changed since this */

	/* If not "": the files in which the repository is to differ from the host's. */
	const char *directory;
	const char *removed; /* and those that it is to lack, a line each */
	bool only_files;     /* the repository is gone on one side, or an earlier tree's too */
};

struct base_sync {
	const struct tree_sync *trees; /* each before those within it */
	size_t count;
	uint64_t revision; /* the session's repositories must not have changed since this */
	bool with_markers;
	bool is_rehearsal;
	bool is_running; /* if not, a lock of git's is one that was left behind */
};

/* The host's version of a file that can get no markers is put beside the session's. */
#define BASE_BESIDE_SUFFIX "~host"

struct base_merges {
	struct string_list merged, marked, unmerged, conflicts; /* canonical paths */
};

void base_merges_free(struct base_merges *merges);
#define scoped_base_merges scoped(base_merges_free) struct base_merges

/*
 * Makes the host's present state the base. With conflicts in `merges` nothing has changed, nor with
 * -EAGAIN, which says that git has been at work on either side.
 */
int git_base_sync(struct overlay *overlay, const struct base_sync *sync, struct base_merges *merges,
		  struct error *err);
