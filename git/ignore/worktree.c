#include "git/ignore/worktree.h"

#include <git2.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/relative.h"
#include "journal/changes/text/library.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#else
#define __lsan_disable()
#define __lsan_enable()
#endif

#define RULES_BYTES_MAX ((size_t)8 << 20)

struct worktree {
	const char *top;
	bool is_repository;
	git_repository *repository; /* NULL too for a format that libgit2 does not know */
	git_index *index;	    /* read when first needed: a large one takes long */
	bool index_tried;
};

bool worktree_is_top(const char *dir)
{
	scoped_fd fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	return fd >= 0 && fstatat(fd, ".git", &st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* libgit2 1.5 leaks a regular expression's match data where the configuration has extensions. */
static void open_repository(struct worktree *worktree)
{
	__lsan_disable();
	(void)git_repository_open_ext(&worktree->repository, worktree->top,
				      GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
	__lsan_enable();
}

int worktree_open(const char *top, struct worktree **ret, struct error *err)
{
	int r = library_start(err);
	if (r < 0)
		return r;

	struct worktree *worktree = calloc(1, sizeof(*worktree));
	if (!worktree)
		return error_no_memory(err);
	worktree->top = top;
	worktree->is_repository = worktree_is_top(top);

	/* Nothing that the repository names is run, so it may be another user's. */
	(void)git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
	if (worktree->is_repository)
		open_repository(worktree);
	*ret = worktree;
	return 0;
}

void worktree_close(struct worktree *worktree)
{
	if (!worktree)
		return;
	git_index_free(worktree->index);
	git_repository_free(worktree->repository);
	free(worktree);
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

static int read_global_excludes(struct worktree *worktree, struct buffer *text)
{
	scoped(git_buf_dispose) git_buf path = { 0 };
	const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
	git_config *config = NULL;
	bool is_set = git_repository_config_snapshot(&config, worktree->repository) == 0 &&
		      git_config_get_path(&path, config, "core.excludesfile") == 0;

	git_config_free(config);
	if (is_set)
		return read_user_rules(worktree->top, path.ptr, text);
	if (xdg && xdg[0])
		return read_user_rules(xdg, "git/ignore", text);
	return home ? read_user_rules(home, ".config/git/ignore", text) : 0;
}

int worktree_read_excludes(struct worktree *worktree, struct buffer *text)
{
	if (!worktree->repository)
		return 0;

	int r = read_global_excludes(worktree, text);
	if (r < 0)
		return r;
	return read_user_rules(git_repository_commondir(worktree->repository), "info/exclude",
			       text);
}

int worktree_read_gitignore(const char *dir, struct buffer *text)
{
	scoped_buffer path = { 0 };

	if (buffer_add_string(&path, dir) < 0 || path_append(&path, ".gitignore") < 0)
		return -ENOMEM;
	return read_rules(path_open(AT_FDCWD, path.data, O_RDONLY | O_NONBLOCK, 0), text);
}

bool worktree_tracks(struct worktree *worktree, const char *path)
{
	const char *name = path_beneath(path, worktree->top);
	scoped_buffer prefix = { 0 };

	if (!worktree->is_repository)
		return false;
	if (worktree->repository && !worktree->index_tried)
		(void)git_repository_index(&worktree->index, worktree->repository);
	worktree->index_tried = true;

	return !worktree->index || git_index_find(NULL, worktree->index, name) == 0 ||
	       buffer_printf(&prefix, "%s/", name) < 0 ||
	       git_index_find_prefix(NULL, worktree->index, prefix.data) == 0;
}
