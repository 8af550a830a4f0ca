/*
 * glob.h - matching a path against a glob, one name at a time and without backtracking.
 *
 * A glob is segments between slashes. "**" stands for any number of names, and every other segment
 * is an fnmatch() pattern for one name, in which wildcards also match a leading dot. A state is the
 * set of segments that could come next, as bits; the bit after the last means a match, and 0 that
 * none can follow.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define GLOB_SEGMENTS_MAX 63

enum glob_case {
	GLOB_EXACT,
	GLOB_ANY_CASE,
};

struct glob {
	unsigned count;
	enum glob_case letter_case;
	uint64_t any_depth; /* the segments that are "**" */
	const char *segments[];
};

bool glob_has_wildcard(const char *text);
int glob_check(const char *text, struct error *err);

/* `text` has passed glob_check(). The caller frees the result; NULL if memory ran out. */
struct glob *glob_new(const char *text, enum glob_case letter_case);

uint64_t glob_start(const struct glob *glob);
uint64_t glob_step(const struct glob *glob, uint64_t state, const char *name);

static inline bool glob_matched(const struct glob *glob, uint64_t state)
{
	return state >> glob->count & 1;
}

/* Whether a longer path could match. */
static inline bool glob_continues(const struct glob *glob, uint64_t state)
{
	return state & ((UINT64_C(1) << glob->count) - 1);
}
