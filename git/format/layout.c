#include "git/format/layout.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct layout_rule {
	const char *pattern; /* `*` matches slashes too */
	enum git_role role;
};

/* In both tables the first match counts. These are found in a worktree's directory too. */
static const struct layout_rule checkout_rules[] = {
	{ "HEAD", GIT_HEAD },
	{ "index", GIT_INDEX },
	{ "sharedindex.*", GIT_SHARED_INDEX },
	{ "refs", GIT_REF },
	{ "refs/*", GIT_REF },
	{ "logs", GIT_LOG },
	{ "logs/*", GIT_LOG },
	{ "index.stash.*", GIT_TRANSIENT },
	{ "sharedindex_*", GIT_TRANSIENT },
	{ "fsmonitor--daemon*", GIT_TRANSIENT },
	{ "ORIG_HEAD", GIT_NOTE },
	{ "FETCH_HEAD", GIT_NOTE },
	{ "AUTO_MERGE", GIT_NOTE },
	{ "COMMIT_EDITMSG", GIT_NOTE },
	{ "TAG_EDITMSG", GIT_NOTE },
	{ "MERGE_RR", GIT_NOTE },
	{ "MERGE_*", GIT_OPERATION },
	{ "BISECT_*", GIT_OPERATION },
	{ "SQUASH_MSG", GIT_OPERATION },
	{ "CHERRY_PICK_HEAD", GIT_OPERATION },
	{ "REVERT_HEAD", GIT_OPERATION },
	{ "REBASE_HEAD", GIT_OPERATION },
	{ "rebase-merge*", GIT_OPERATION },
	{ "rebase-apply*", GIT_OPERATION },
	{ "sequencer*", GIT_OPERATION },
	{ "reftable*", GIT_REFTABLE },
	{ 0 },
};

static const struct layout_rule repository_rules[] = {
	{ "packed-refs", GIT_PACKED_REFS },
	{ "packed-refs.new", GIT_TRANSIENT },
	{ "shallow", GIT_SHALLOW },
	{ "shallow_*", GIT_TRANSIENT },
	{ "gc.pid", GIT_TRANSIENT },
	{ "gc.log", GIT_NOTE },
	{ "worktrees", GIT_WORKTREE },
	{ "info/refs", GIT_OBJECT_CACHE },
	{ "objects", GIT_OBJECT },
	{ "objects/*tmp[_-]*", GIT_TRANSIENT },
	{ "objects/*.lock", GIT_TRANSIENT },
	{ "objects/[0-9a-f][0-9a-f]", GIT_OBJECT },
	{ "objects/[0-9a-f][0-9a-f]/*", GIT_OBJECT },
	{ "objects/info", GIT_OBJECT_FILE },
	{ "objects/info/alternates", GIT_OBJECT_FILE },
	{ "lfs", GIT_OBJECT_FILE },
	{ "lfs/objects*", GIT_OBJECT_FILE },
	{ "lfs/*", GIT_OBJECT_CACHE },
	{ "objects/info/packs", GIT_OBJECT_CACHE },
	{ "objects/info/commit-graph*", GIT_OBJECT_CACHE },
	{ "objects/pack/multi-pack-index*", GIT_OBJECT_CACHE },
	{ "objects/pack/*.bitmap", GIT_OBJECT_CACHE },
	{ "objects/pack", GIT_OBJECT },
	{ "objects/pack/*", GIT_OBJECT },
	{ 0 },
};

static const struct layout_rule worktree_rules[] = {
	{ "gitdir", GIT_WORKTREE },
	{ "commondir", GIT_WORKTREE },
	{ "locked", GIT_WORKTREE },
	{ 0 },
};

#define WORKTREES "worktrees/"

/* A loose object's, with SHA-1. */
#define NAME_DIGITS_MIN 38

static enum git_role match(const struct layout_rule *rules, const char *path)
{
	for (; rules->pattern; rules++)
		if (rules->pattern[0] == path[0] && fnmatch(rules->pattern, path, 0) == 0)
			return rules->role;
	return GIT_OTHER;
}

bool git_is_lock(const char *path)
{
	const char *suffix = strrchr(path, '.');

	return suffix && strcmp(suffix, GIT_LOCK_SUFFIX) == 0;
}

bool git_is_sample_hook(const char *name)
{
	return fnmatch("*.sample", name, 0) == 0;
}

bool git_is_named_by_content(const char *path)
{
	static const char *const starts[] = { "*/sharedindex.", "*/objects/[0-9a-f][0-9a-f]/",
					      "*/objects/pack/pack-" };
	char start[PATH_MAX];
	const size_t end = strlen(path) - (ends_with(path, ".pack") ? strlen(".pack") : 0);
	size_t length = end;

	while (length > 0 && isxdigit((unsigned char)path[length - 1]))
		length--;
	if (end - length < NAME_DIGITS_MIN || length >= sizeof(start))
		return false;
	(void)snprintf(start, sizeof(start), "%.*s", (int)length, path);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (fnmatch(starts[i], start, 0) == 0)
			return true;
	return false;
}

size_t git_worktree_prefix(const char *path)
{
	if (!starts_with(path, WORKTREES))
		return 0;

	const char *slash = strchr(path + strlen(WORKTREES), '/');
	return slash ? (size_t)(slash + 1 - path) : 0;
}

enum git_role git_role_of(const char *path)
{
	size_t prefix = git_worktree_prefix(path);
	if (prefix == 0 && starts_with(path, WORKTREES))
		return GIT_WORKTREE;

	const char *rest = path + prefix;
	enum git_role role = match(checkout_rules, rest);
	if (role == GIT_OTHER)
		role = match(prefix ? worktree_rules : repository_rules, rest);

	if (git_is_lock(rest) && (role != GIT_OTHER || !strchr(rest, '/')))
		return GIT_TRANSIENT;
	return role;
}

bool git_ref_name_is_valid(const char *name)
{
	static const char *const forbidden[] = { "..", "//", "/.", "@{", ".lock/" };
	size_t length = strlen(name);

	if (!strchr(name, '/') || strchr("./", name[0]) || strchr("./", name[length - 1]) ||
	    git_is_lock(name))
		return false;
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)name[i] <= ' ' || strchr("\x7f~^:?*[\\", name[i]))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(forbidden); i++)
		if (strstr(name, forbidden[i]))
			return false;
	return true;
}
