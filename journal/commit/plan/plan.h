/*
 * plan.h - what a commit is going to do: a step for each selected change, open to adjustment.
 *
 * Use: plan_new(); plan_recall(); adjust the steps; plan_check() from conflict.h; commit_run().
 * Nothing here touches the host. Whoever adjusts a plan refuses the commit by returning an error of
 * its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/string_list.h"
#include "journal/changes/changes.h"
#include "journal/changes/git_hooks.h"
#include "journal/commit/host/in_use.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/host/spans.h"

enum step_fate {
	FATE_APPLY, /* it goes to the host */
	FATE_KEEP,  /* the host is left alone, and the change stays in the layer */
	FATE_DROP,  /* the host is left alone, and the session follows it again */
	FATE_AGREE, /* the host already has what the session has */
};

/* What the layer does once the host has a step's replaced content. */
enum step_content {
	CONTENT_SESSION, /* not replaced */
	CONTENT_MERGED,	 /* it includes the session's: the session follows the host again */
	CONTENT_PARTIAL, /* it is a part of the session's: the rest stays a change */
};

enum conflict {
	CONFLICT_NONE,
	CONFLICT_BOTH_EDITED,  /* and the edits overlap, or cannot be merged */
	CONFLICT_BOTH_ADDED,   /* with different content */
	CONFLICT_HOST_EDITED,  /* what the session deleted, renamed or gave another type */
	CONFLICT_HOST_DELETED, /* or gave another type to, what the session changed */
	CONFLICT_UNSEEN,       /* the session wrote over a version that it had not read */
	CONFLICT_HOST_ADDED,   /* something under a directory that the session removed */
	CONFLICT_MOVED_TREE,   /* the host changed something under a renamed directory */
	CONFLICT_PARENT,       /* a directory above it is gone, or has become a symlink */
	CONFLICT_IGNORED_TREE, /* both sides changed one ignored tree */
	CONFLICT_OWNER,	       /* replacing it would lose its owner or group */
	CONFLICT_HARD_LINK,    /* replacing it would part it from a name the session never saw */
	CONFLICT_IN_USE,       /* a host process is writing to it, or has locked it */
	CONFLICT_REPOSITORY,   /* set by git's rules, with their refusal; nothing resolves it */
	CONFLICT_OFF_LIMITS,   /* it touches a path that the policy hides or protects */
};

/*
 * What a plain new file has none of. These lie in a mapping of their own, whose pages take memory
 * only once they are written, so nothing clears a field that is empty already.
 */
struct step_detail {
	/* Set by the calls below. */
	char *redirect;
	struct buffer content;

	/* Set by the check. */
	struct buffer unmerged;	   /* CONTENT_PARTIAL, merged: what `content` was; else no data */
	char *conflict_path;	   /* where the host's change is, if not at the change's own path */
	const struct change *unit; /* the tree whose conflict this is a part of, or NULL */
	struct file_user *user;	   /* CONFLICT_IN_USE, in one step of a unit at least */
	int64_t host_work_ns;	   /* the latest of the host's changes that were met elsewhere */
	struct fingerprint host;   /* the version that the step was checked against */
	struct fingerprint source; /* the same for where a renamed or linked file comes from */
};

struct step {
	const struct change *change;
	struct step_detail *detail;
	/*
	 * Steps are published from the lowest order up, which starts as 0 and may be negative.
	 * Whatever the order, directories come before what they hold, what is simply deleted goes
	 * last, and all that a new directory holds appears at once.
	 */
	int order;
	enum step_fate fate : 8;	    /* starts as FATE_APPLY; set it to drop the step */
	enum step_content content_kind : 8; /* set by the calls below */

	/* Set by the check. */
	enum conflict conflict : 8;
	unsigned conflicts_found : 24; /* a bit for each, the resolved ones too */
	bool checked : 1;	       /* by plan_trust() too */
	bool host_edited : 1;	       /* the host's content is not the base's */
	bool keeps_content : 1;	       /* the host's file stays, and only its attributes change */
	bool attrs_clash : 1;	       /* both sides gave the mode or an xattr another value */
	bool attrs_yield : 1;	       /* there the host keeps its own */
	bool gave_way : 1;	       /* it was dropped to resolve a conflict */
	bool has_markers : 1;	       /* `content` is a merge with conflict markers */
	bool mixes_trees : 1;	       /* the session's side would leave host work in its tree */
	bool overrides : 1; /* it conflicts, and the user has chosen the session's side */
};

/* A file that is no change of the session's. */
struct plan_file {
	char *path;
	struct buffer content;
	struct fingerprint host;
	int order;
	bool removed, is_mapped;
};

struct plan_repository {
	char *path;
	struct git_stamp stamp;
};

struct plan {
	const struct change_list *changes;
	struct step *steps; /* in the change list's order */
	size_t step_count;
	struct step_detail *details;
	size_t details_bytes;
	struct plan_file *files;
	size_t file_count, file_capacity;
	struct string_list locks;
	struct plan_repository *repositories;
	size_t repository_count, repository_capacity;
	struct step **by_record; /* by a change's index; NULL where it has no step */
	struct path_map staying; /* where the host has the files of renames that have none */

	char *label; /* for the history, if it settles no change; freed with the plan */

	/* Set by plan_recall() */
	int64_t session_began_ns; /* a file of the session's that is older was dated back */
	struct spans spans;

	int64_t checked_ns; /* when plan_check() began */
};

enum plan_scope {
	PLAN_SELECTED, /* which must include their prerequisites */
	PLAN_ALL,
};

/*
 * A step for each record in the scope. Applying a CHANGE_NONE one only lets the session follow the
 * host there again. Borrows the list.
 */
int plan_new(const struct change_list *changes, enum plan_scope scope, struct plan **ret,
	     struct error *err);

/* Tells the plan when its session was made, and when that has written to the host (spans.h). */
void plan_recall(struct plan *plan, int session_fd, int64_t created_ns);

/* Accepts NULL. */
void plan_free(struct plan *plan);

static inline void plan_free_at(struct plan **plan)
{
	plan_free(*plan);
}
#define scoped_plan scoped(plan_free_at) struct plan

/* The step of a record, or NULL. Accepts NULL. */
struct step *plan_step_of(const struct plan *plan, const struct change *change);

/* Whether it is a change, and is committed or gives way to the host. */
static inline bool step_is_settled(const struct step *step)
{
	return step->change->kind != CHANGE_NONE && step->fate != FATE_KEEP;
}

size_t plan_count_settled(const struct plan *plan);

/*
 * The calls below copy their arguments and return 0 or -ENOMEM. Where one takes `host`, that is
 * the version of the target that the caller judged by, with mode 0 for none. It takes the place of
 * the check for conflicts: the commit goes through only if the host still has that version.
 */

/* The host gets these bytes for a regular file. They are still checked against the base. */
int plan_replace_content(struct step *step, enum step_content kind, const void *data, size_t size);

/* Applies the step over `host`, whatever its base was. */
void plan_trust(struct step *step, const struct fingerprint *host);

/*
 * A regular file goes to another path, for which missing directories are made. At its own path the
 * host is left alone, and the session follows it again.
 */
int plan_redirect(struct step *step, const char *path, const struct fingerprint *host);

/*
 * Writes a regular file, making missing directories; `host` may be an empty directory. Its twin
 * removes one. The layer does not change.
 */
int plan_add_file(struct plan *plan, const char *path, const void *data, size_t size,
		  const struct fingerprint *host, int order);
int plan_add_copy(struct plan *plan, const char *path, int fd, /* of a file that never changes */
		  const struct fingerprint *host, int order);
int plan_remove_file(struct plan *plan, const char *path, const struct fingerprint *host,
		     int order);

/*
 * Creates the empty file `path` before anything is published, and removes it after; so do recovery
 * and undo. If it exists for two seconds, the commit fails with -EBUSY. It is skipped if its
 * directory is missing, or is one that the commit moves or removes.
 */
int plan_add_lock(struct plan *plan, const char *path);

/*
 * Names a git repository that the commit writes to. With the locks held it must still have the
 * stamp `planned`. Undo refuses once that has been worked in, and
 * until then takes a rewritten index in it for a refreshed one.
 */
int plan_add_repository(struct plan *plan, const char *path, const struct git_stamp *planned);
