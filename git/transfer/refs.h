/* refs.h - a repository's refs as the base, the session and the host have them. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "git/transfer/repository.h"

#define REF_SYMBOLIC "ref: "
#define REF_BRANCHES "refs/heads/"
#define REF_TAGS "refs/tags/"
#define REF_REMOTES "refs/remotes/"
#define REF_STASH "refs/stash"

enum ref_fate {
	REF_LEFT, /* the host's stays as it is */
	REF_PUBLISHED,
	REF_DELETED,
	REF_DIVERTED, /* the host's stays, and the session's arrives as `diversion` */
};

struct ref {
	/* An object's name in hexadecimal, "ref: NAME", or NULL. */
	char *value[VERSION_COUNT];

	/* For those who decide about it */
	enum ref_fate fate;
	char *diversion;		 /* freed with the table */
	const struct ref *source;	 /* the session's branch, if this one takes its commits */
	size_t commits;			 /* that the host lacks */
	bool descends;			 /* from the host's */
	bool is_unreviewed;		 /* which is why it is diverted */
	bool log_changed[VERSION_COUNT]; /* since the base; only the stash is its log */

	struct table_link link;
	struct ref *next;
	char name[]; /* as in "refs/heads/main", or "worktrees/x/HEAD" for a linked worktree */
};

/* A zeroed struct is empty. */
struct refs {
	struct ref *first, *last; /* in the order of adding */
	struct table by_name;
};

void refs_free(struct refs *refs);

struct ref *refs_find(const struct refs *refs, const char *name);

/* NULL if memory ran out. */
struct ref *refs_add(struct refs *refs, const char *name);

/* Copies the value, which may be NULL. Takes a NULL ref for -ENOMEM. */
int ref_set(struct ref *ref, enum version version, const char *value);

/* The ref that a version of `ref` names, if it is symbolic and that one exists anywhere. */
struct ref *refs_target(const struct refs *refs, const struct ref *ref, enum version version);

/* The commit that a version of a HEAD is at, or "". */
const char *refs_resolve(const struct refs *refs, const struct ref *head, enum version version);

/* Whether two values are the same, where either may be NULL. */
bool ref_values_equal(const char *a, const char *b);

static inline bool ref_differs(const struct ref *ref, enum version a, enum version b)
{
	return !ref_values_equal(ref->value[a], ref->value[b]) ||
	       (a != b && (ref->log_changed[a] || ref->log_changed[b]));
}

static inline bool ref_is_changed(const struct ref *ref)
{
	return ref_differs(ref, VERSION_BASE, VERSION_SESSION);
}

static inline bool ref_is_under(const struct ref *ref, const char *prefix)
{
	return starts_with(ref->name, prefix);
}

/* Its name as git knows it in its own worktree. */
static inline const char *ref_local_name(const struct ref *ref)
{
	return ref->name + git_worktree_prefix(ref->name);
}

static inline bool ref_is_head(const struct ref *ref)
{
	return strcmp(ref_local_name(ref), "HEAD") == 0;
}

static inline bool ref_is_branch(const struct ref *ref)
{
	return ref_is_head(ref) || ref_is_under(ref, REF_BRANCHES);
}

/* Whether a name is each worktree's own, as HEAD, ORIG_HEAD and refs/bisect/bad are. */
bool ref_name_is_per_checkout(const char *name);

/* The name that a version points to, or NULL if it is not symbolic. */
const char *ref_symbolic(const struct ref *ref, enum version version);

/* Says whether a version is an object's name. */
bool ref_oid(const struct ref *ref, enum version version, struct oid *ret);

/* A whole name without "refs/heads/" or "refs/tags/". */
const char *ref_short_name(const char *name);

bool ref_stays_on_host(const struct ref *ref);

/* Whether a ref that stays on the host is in the way of a name: git cannot have "a" and "a/b". */
bool refs_obstruct(const struct refs *refs, const char *name);

/* For a name that ends in a session's, which may be "a..b" or "x.lock". */
void ref_name_mend(char *name);
