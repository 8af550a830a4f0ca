#include "git/ignore/stored.h"

#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/relative.h"
#include "base/text.h"
#include "git/format/host.h"
#include "git/format/index.h"
#include "git/ignore/worktree.h"

/* Which paths the attributes are for is not asked: in doubt, a file stays hidden. */
static bool may_name_filter(const char *dir, const char *name)
{
	scoped_buffer path = { 0 }, text = { 0 };

	int r = buffer_printf(&path, "%s/%s", dir, name)
			?: git_host_read(AT_FDCWD, path.data, &text);
	if (r < 0)
		return r != -ENOENT;
	for (const char *at = text.data ?: ""; (at = strstr(at, "filter=")); at++)
		if (!starts_with(at, "filter=lfs"))
			return true;
	return false;
}

static bool index_has(const char *git_dir, const char *path, const struct stat *st)
{
	scoped_fd fd = path_open(AT_FDCWD, git_dir, O_PATH | O_DIRECTORY, 0);
	scoped_index index = { 0 };

	if (fd < 0 ||
	    index_load(&(struct git_reader){ git_host_read_in, &fd }, "index", &index) < 0)
		return false;

	const struct index_entry *entry = index_find(&index, path);
	if (!entry)
		return false;

	const struct fingerprint then = index_version(entry);
	return then.ino == (uint32_t)st->st_ino && then.size == (uint64_t)st->st_size &&
	       then.mtime_ns == timespec_to_ns(st->st_mtim) &&
	       then.ctime_ns == timespec_to_ns(st->st_ctim);
}

bool git_stores_file(const struct policy *policy, const char *path, const struct stat *st)
{
	scoped_buffer top = { 0 }, git_dir = { 0 };

	if (buffer_add_string(&top, path) < 0)
		return false;
	do {
		path_go_up(&top);
		if (top.size <= 1 || may_name_filter(top.data, ".gitattributes"))
			return false;
	} while (!worktree_is_top(top.data));

	return git_workspace_git_dir(top.data, &git_dir) > 0 &&
	       policy_route(policy, git_dir.data) != ROUTE_HIDDEN &&
	       !may_name_filter(git_dir.data, "info/attributes") &&
	       index_has(git_dir.data, path_beneath(path, top.data), st);
}
