/*
 * shown.h - what the user has seen, so that nothing else is committed.
 *
 * Showing a revision leaves a record of its changes in the session's directory; the layer itself
 * is not held. The records are a cache: a missing or damaged one refuses, it never lets through.
 */
#pragma once

#include "journal/changes/selection.h"

#define SHOWN_REVISIONS_MAX 16

/*
 * As a revision: each path as it was when last shown. Looking at one file does not make the others
 * seen, so this may be a mixture of revisions.
 */
#define SHOWN_LAST UINT64_MAX

/*
 * Records the list under its revision, and what `selection` has selected under SHOWN_LAST. That
 * may be NULL, if no change was shown by name. `session_fd` is the session's directory.
 */
int shown_record(int session_fd, const struct change_list *list, const struct selection *selection,
		 struct error *err);

/* Strikes the selected changes, now committed or discarded, from the records, if it can. */
void shown_forget(int session_fd, const struct change_list *list);

/* Sets the flag, by index, of each record that is as it was last shown. -ENOENT if none was. */
int shown_find_seen(int session_fd, const struct change_list *list, bool *seen);

/* Counts the damaged records. */
int shown_check(int session_fd, bool removes);

/* Gives SHOWN_LAST, or -ENOENT if nothing has been shown. */
int shown_last(int session_fd, uint64_t *ret_revision);

/*
 * 0 if the changes that `selection` has selected in `list` are those that it would have selected
 * at `revision`. Otherwise -ESTALE, naming one that differs. Other paths do not matter.
 */
int shown_expect(int session_fd, uint64_t revision, const struct change_list *list,
		 const struct selection *selection, struct error *err);

/* The conflicts that have been shown with one revision, by path and stamp. Zeroed, it is empty. */
struct shown_conflicts {
	struct string_list keys;
	size_t loaded; /* so many are sorted */
};

/* These return 0 or a negative errno. What is added counts once it is saved and loaded again. */
int shown_conflicts_load(int session_fd, uint64_t revision, struct shown_conflicts *shown);
int shown_conflicts_add(struct shown_conflicts *shown, const char *path, const char *stamp);
int shown_conflicts_save(int session_fd, uint64_t revision, const struct shown_conflicts *shown);

bool shown_conflicts_have(const struct shown_conflicts *shown, const char *path, const char *stamp);

void shown_conflicts_free(struct shown_conflicts *shown);
#define scoped_shown_conflicts scoped(shown_conflicts_free) struct shown_conflicts
