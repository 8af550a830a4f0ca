#include "git/ignore/worktree.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "git/config/config.h"
#include "git/format/host.h"
#include "git/format/index.h"

#define RULES_BYTES_MAX ((size_t)8 << 20)

struct worktree {
	const char *top;
	bool is_repository;
	struct git_settings settings; /* empty if git cannot tell */
	struct index index;	      /* read when first needed: a large one takes long */
	bool index_tried, index_read;
};

bool worktree_is_top(const char *dir)
{
	scoped_fd fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	return fd >= 0 && fstatat(fd, ".git", &st, AT_SYMLINK_NOFOLLOW) == 0;
}

struct worktree *worktree_open(const char *top)
{
	struct worktree *worktree = calloc(1, sizeof(*worktree));

	if (!worktree)
		return NULL;
	worktree->top = top;
	worktree->is_repository = worktree_is_top(top);

	/* Git will not start in a repository of a later format, but has the user's settings
	 * elsewhere. */
	struct error ignored = { 0 };
	if (worktree->is_repository &&
	    git_settings_load(top, &worktree->settings, &ignored) == -EPROTO)
		(void)git_settings_load("/", &worktree->settings, &ignored);
	return worktree;
}

void worktree_close(struct worktree *worktree)
{
	if (!worktree)
		return;
	index_free(&worktree->index);
	git_settings_free(&worktree->settings);
	free(worktree);
}

enum gitignore_case worktree_case(const struct worktree *worktree)
{
	return git_value_is_true(git_settings_get(&worktree->settings, "core.ignorecase"))
		       ? GITIGNORE_FOLDED
		       : GITIGNORE_EXACT;
}

/* Rules that cannot be read ignore nothing. Takes `opened`, which may be negative. */
static int read_rules(int opened, struct buffer *text)
{
	scoped_fd fd = opened;
	size_t start = text->size;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;

	int r = io_read_all(fd, RULES_BYTES_MAX, text);
	if (r < 0)
		buffer_truncate(text, start);
	return r == -ENOMEM ? r : buffer_add_string(text, "\n");
}

/* The user's own files, which may well be symlinks. */
static int read_user_rules(const char *dir, const char *name, struct buffer *text)
{
	scoped_buffer path = { 0 };

	if (buffer_printf(&path, "%s/%s", name[0] == '/' ? "" : dir, name) < 0)
		return -ENOMEM;
	return read_rules(open(path.data, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), text);
}

static int read_global_excludes(const struct worktree *worktree, struct buffer *text)
{
	const char *path = git_settings_get(&worktree->settings, "core.excludesfile");
	const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
	scoped_buffer expanded = { 0 };

	/* It may start with "~/", "~USER/" or "%(prefix)/". */
	if (path && strchr("~%", path[0]) &&
	    git_ask(&(struct git){ worktree->top }, &expanded, &(struct error){ 0 }, "config",
		    "--type=path", "core.excludesFile") == 0)
		path = expanded.data;
	if (path)
		return read_user_rules(worktree->top, path, text);
	if (xdg && xdg[0])
		return read_user_rules(xdg, "git/ignore", text);
	return home ? read_user_rules(home, ".config/git/ignore", text) : 0;
}

int worktree_read_excludes(const struct worktree *worktree, struct buffer *text)
{
	scoped_buffer repository = { 0 };

	if (!worktree->is_repository)
		return 0;

	int r = read_global_excludes(worktree, text)
			?: git_workspace_repository(worktree->top, &repository);
	return r <= 0 ? r : read_user_rules(repository.data, "info/exclude", text);
}

int worktree_read_gitignore(const char *path, struct buffer *text)
{
	return read_rules(path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0), text);
}

static bool read_index(struct worktree *worktree)
{
	scoped_buffer git_dir = { 0 };

	if (git_workspace_git_dir(worktree->top, &git_dir) <= 0)
		return false;

	scoped_fd fd = path_open(AT_FDCWD, git_dir.data, O_PATH | O_DIRECTORY, 0);
	return fd >= 0 && index_load(&(struct git_reader){ git_host_read_in, &fd }, "index",
				     &worktree->index) == 0;
}

bool worktree_tracks(struct worktree *worktree, const char *path)
{
	const char *name = path_beneath(path, worktree->top);

	if (!worktree->index_tried)
		worktree->index_read = worktree->is_repository && read_index(worktree);
	worktree->index_tried = true;
	return worktree->index_read &&
	       (index_find(&worktree->index, name) || index_has_directory(&worktree->index, name));
}
