/* sides.h - comparing the sides of a change with what the host has now. */
#pragma once

#include "journal/commit/host/attrs.h"
#include "journal/commit/plan/plan.h"

static inline bool same_type(uint32_t a, uint32_t b)
{
	return (a & S_IFMT) == (b & S_IFMT);
}

/* A side that stands for the host's `version` of `path`, which it borrows. */
struct change_side side_of_host(const char *path, const struct fingerprint *version);

/* 1 if the host's file has the side's type and bytes; 0 if not, or if either cannot be read. */
int side_matches_host(const struct change_list *changes, const struct change_side *side,
		      const char *path, const struct fingerprint *version);

/* Whether `after` is a host file from another name: it was renamed or linked to here. */
bool comes_from_elsewhere(const struct change *change);

/* Where the host has that file. */
static inline const char *source_path(const struct change *change)
{
	return change->from ? change->from : change->after.origin;
}

/*
 * Fills the zeroed `ret` with the attributes that the step's file is to have: those of the host's
 * file that it succeeds, with the session's changes made to them.
 */
int merge_attrs(const struct change_list *changes, const struct step *step, struct attrs *ret);

/*
 * Whether the session and the host, whose file is `found` at `path`, each gave the mode or one
 * xattr another value: 1, 0 or a negative errno.
 */
int attrs_clash(const struct change_list *changes, const struct change *change, const char *path,
		const struct fingerprint *found);

/* Whether the user can give a new file this one's owner and group. */
bool can_keep_owner(const struct fingerprint *file);
