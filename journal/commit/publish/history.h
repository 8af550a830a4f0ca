/*
 * history.h - all that has been done and can be taken back, in every workspace of a store.
 *
 * Each entry is a directory "history/ID" in the store, so it outlives its session. It has the file
 * "entry"; a discard of paths has its journal too, and a commit also its stashes. The revisions
 * that an entry names are held in its session's layer by snapshots that no user sees.
 *
 * Invariants
 *   HI1  An id is never given twice. An entry appears and goes by one rename.
 *   HI2  A revision is held before an entry names it, and let go only once none does.
 *
 * Calls that change anything need the commit lock.
 */
#pragma once

#include "base/clock.h"
#include "base/string_list.h"
#include "journal/changes/changes.h"
#include "journal/commit/publish/recover.h"
#include "journal/commit/publish/script.h"

#define HISTORY_DIR "history"

#define HISTORY_DAY_NS (INT64_C(24) * 60 * 60 * NS_PER_SECOND)
#define HISTORY_KEPT_NS (7 * HISTORY_DAY_NS)
#define HISTORY_DISCARD_KEPT_NS HISTORY_DAY_NS

/* An entry names only so many paths, so that listing costs the same whatever was done. */
#define HISTORY_PATHS_MAX 100

/* Stored: never renumber. */
enum history_action {
	HISTORY_DAMAGED = 0, /* only its id is known */
	HISTORY_COMMIT = 1,
	HISTORY_DISCARD = 2,
	HISTORY_RESTORE = 3,
	HISTORY_REVERT = 4,
	HISTORY_SYNC = 5,
	HISTORY_UNDO = 6, /* of a commit whose session could not take the changes back */
};

/* Owns its strings. A zeroed struct is empty. */
struct history_entry {
	uint64_t id;
	enum history_action action;
	int64_t time_ns; /* by CLOCK_REALTIME */
	char *workspace, *session_id, *session_name;
	char *label; /* what was restored or reverted; may be NULL */

	/* Revisions of the layer. `after` is 0 where a journal says what became of `before`. */
	uint64_t before, after;
	bool whole_session; /* a discard of that */
	bool was_rewound;   /* a commit of the first format, whose layer went back to before it */

	uint64_t count; /* of changes */
	struct string_list paths;
};

void history_entry_free(struct history_entry *entry);
#define scoped_history_entry scoped(history_entry_free) struct history_entry

/* Adds one of the paths that it touched, if there is room for it. 0 or -ENOMEM. */
int history_entry_add_path(struct history_entry *entry, const char *path);

/* Counts the changes that take part, and adds their paths, sources first. 0 or -ENOMEM. */
int history_entry_describe(struct history_entry *entry, const struct change_list *changes,
			   bool (*takes_part)(const struct change *change, const void *context),
			   const void *context);

/* The word of the JSON output, as in "commit". */
const char *history_action_name(enum history_action action);

/* Whether it changed the host, and not only a layer. */
static inline bool history_entry_is_published(const struct history_entry *entry)
{
	return entry->action == HISTORY_COMMIT || entry->action == HISTORY_UNDO;
}

/* The sequence number of the amendment that takes an entry back. A commit's own is one less. */
static inline uint64_t history_undo_sequence(uint64_t id)
{
	return 2 * id + 1;
}

/* A zeroed struct is empty. */
struct history {
	struct history_entry *entries; /* the latest first */
	size_t count, capacity;
};

/* Needs no lock. */
int history_load(int home_fd, struct history *history, struct error *err);
void history_free(struct history *history);
#define scoped_history scoped(history_free) struct history

/* When a session's latest commit that can be undone was made; 0 if there is none. */
int64_t history_last_commit_ns(const struct history *history, const char *session_id);

/*
 * Whether the layer as it is now grew out of that commit. It does not if it has been restored to
 * an earlier revision since, and then an undo must leave it alone.
 */
bool history_leads_through(const struct history *history, const struct history_entry *commit);

/* An entry's directory, open for reading. */
int history_open_entry(int home_fd, uint64_t id, int *ret_fd, struct error *err);

/* ---- Adding ---- */

/*
 * Holds the entry's revisions and adds it, durably, with a journal unless `script` is NULL. It
 * fills in the id and the session, and the time if that is 0.
 */
int history_note(const struct commit_session *session, struct history_entry *entry,
		 const struct script *script, struct error *err);

/* The id that was given last; 0 if none can be found. */
uint64_t history_last_id(int home_fd);

/* history_note() in two steps, for a directory filled elsewhere. The first does not sync. */
int history_draft(const struct commit_session *session, struct history_entry *entry, int dir_fd,
		  struct error *err);
int history_enter(int home_fd, int parent_fd, const char *name, struct error *err);

/* ---- Removing ---- */

/* Moves an entry's directory out of the history. history_enter() puts it back. */
int history_withdraw(int home_fd, uint64_t id, int parent_fd, const char *name, struct error *err);

/* Needs no free space. */
int history_remove(int home_fd, uint64_t id, struct error *err);

/* Whether it is due to go, where what is not later than `limit_ns` is old. Discards go sooner. */
bool history_entry_is_old(const struct history_entry *entry, int64_t limit_ns);

/* Whether the session's layer still has a revision. */
bool history_is_held(const struct commit_session *session, uint64_t revision);

/* Lets go of the session's revisions that no entry names. Returns how many there were. */
int history_release(const struct commit_session *session, bool only_count, struct error *err);

/* Removes what has been kept for long enough, and then calls history_release(). */
int history_tidy(const struct commit_session *session, struct error *err);

/* ---- first_format.c: the last commit and the discards that a session once kept itself ---- */

/* Needs no lock. */
bool history_has_first_format(int session_fd);

/* Moves them to the history, and an interrupted commit or undo to the store. It can be repeated. */
int history_migrate(const struct commit_session *session, struct error *err);
