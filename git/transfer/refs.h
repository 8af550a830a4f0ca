/* refs.h - a repository's refs as the base, the session and the host have them, loose or packed. */
#pragma once

#include "git/transfer/hash.h"
#include "git/transfer/repository.h"

#define REF_SYMBOLIC "ref: "
#define REF_BRANCHES "refs/heads/"
#define REF_TAGS "refs/tags/"

enum ref_fate {
	REF_LEFT, /* the host's stays as it is */
	REF_PUBLISHED,
	REF_DELETED,
	REF_DIVERTED, /* the host's stays, and the session's arrives as `diversion` */
};

struct ref {
	/* An object's name in hexadecimal, "ref: NAME", or NULL. Any text, if the file is damaged.
	 */
	char *value[VERSION_COUNT];
	bool packed_on_host;

	/* For those who decide about it */
	enum ref_fate fate;
	char *diversion; /* freed with the table */
	size_t commits;	 /* that the host lacks */
	bool descends;	 /* from the host's */
	bool rewinds;	 /* it is known to leave some of the host's commits behind */

	UT_hash_handle hh;
	char name[]; /* its path in the repository, as in "refs/heads/main" or "worktrees/x/HEAD" */
};

/* A zeroed struct is empty. */
struct refs {
	struct ref *table;
	struct buffer host_packed; /* the host's packed-refs, as it was read */
};

/* HEADs are included. Fails with -EBADMSG where a packed-refs file is damaged. */
int refs_load(const struct repository *repository, struct refs *refs);
void refs_free(struct refs *refs);

struct ref *refs_find(const struct refs *refs, const char *name);

/* The ref that a version of `ref` names, if it is symbolic and that one exists anywhere. */
struct ref *refs_target(const struct refs *refs, const struct ref *ref, enum version version);

/* Adds one version of packed-refs to the table. */
int refs_parse_packed(struct refs *refs, enum version version, const struct buffer *text);

/* Adds the host's packed-refs to `text`, but for those that are REF_DELETED. 0 or -ENOMEM. */
int refs_format_packed(const struct refs *refs, struct buffer *text);

/* Whether two values are the same, where either may be NULL. */
bool ref_values_equal(const char *a, const char *b);

static inline bool ref_differs(const struct ref *ref, enum version a, enum version b)
{
	return !ref_values_equal(ref->value[a], ref->value[b]);
}

static inline bool ref_is_changed(const struct ref *ref)
{
	return ref_differs(ref, VERSION_BASE, VERSION_SESSION);
}

static inline bool ref_is_under(const struct ref *ref, const char *prefix)
{
	return strncmp(ref->name, prefix, strlen(prefix)) == 0;
}

static inline bool ref_is_head(const struct ref *ref)
{
	return strcmp(ref->name + git_worktree_prefix(ref->name), "HEAD") == 0;
}

/* The name that a version points to, or NULL if it is not symbolic. */
const char *ref_symbolic(const struct ref *ref, enum version version);

/* Says whether a version is an object's name. */
bool ref_oid(const struct ref *ref, enum version version, struct oid *ret);

/* A whole name without "refs/heads/" or "refs/tags/". */
const char *ref_short_name(const char *name);
