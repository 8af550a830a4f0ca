#include "base/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool glob_has_wildcard(const char *text)
{
	return strpbrk(text, "*?[");
}

int glob_check(const char *text, struct error *err)
{
	unsigned count = 0;

	for (const char *at = text;; at++) {
		size_t length = strcspn(at, "/");

		if (length <= 2 && strspn(at, ".") == length)
			return error_set(err, EINVAL,
					 "'%s' has an empty name, '.' or '..' after a wildcard",
					 text);
		if (++count > GLOB_SEGMENTS_MAX)
			return error_set(err, E2BIG, "'%s' has more than %d names", text,
					 GLOB_SEGMENTS_MAX);
		at += length;
		if (!*at)
			return 0;
	}
}

struct glob *glob_new(const char *text, enum glob_case letter_case)
{
	size_t count = 1, size = strlen(text) + 1;

	for (const char *at = text; *at; at++)
		count += *at == '/';

	struct glob *glob = malloc(sizeof(*glob) + count * sizeof(glob->segments[0]) + size);
	if (!glob)
		return NULL;

	char *rest = memcpy(&glob->segments[count], text, size);
	*glob = (struct glob){ .letter_case = letter_case };
	while (rest) {
		const char *segment = strsep(&rest, "/");

		/* A rule covers all beneath a match, so at the end "**" says no more than "*". */
		if (rest && strcmp(segment, "**") == 0)
			glob->any_depth |= UINT64_C(1) << glob->count;
		glob->segments[glob->count++] = segment;
	}
	return glob;
}

/* "**" may stand for no name at all. */
static uint64_t skip_any_depth(const struct glob *glob, uint64_t state)
{
	for (uint64_t added = state; added; state |= added)
		added = (added & glob->any_depth) << 1;
	return state;
}

uint64_t glob_start(const struct glob *glob)
{
	return skip_any_depth(glob, 1);
}

uint64_t glob_step(const struct glob *glob, uint64_t state, const char *name)
{
	int flags = glob->letter_case == GLOB_ANY_CASE ? FNM_CASEFOLD : 0;
	uint64_t next = state & glob->any_depth, pending = state & ~glob->any_depth;

	for (unsigned i = 0; i < glob->count; i++)
		if ((pending >> i & 1) && fnmatch(glob->segments[i], name, flags) == 0)
			next |= UINT64_C(2) << i;
	return skip_any_depth(glob, next);
}
