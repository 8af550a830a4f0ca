#include "git/format/host.h"

#include <string.h>

#include "base/error.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

struct host_walk {
	int (*visit)(const struct git_host_file *file, void *context);
	void *context;
};

static bool is_absent(int r)
{
	return r == -ENOENT || r == -ENOTDIR;
}

bool git_host_is_repository(const char *path)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	return fd >= 0 && fstatat(fd, "HEAD", &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(st.st_mode) && fstatat(fd, "objects/", &st, 0) == 0 &&
	       fstatat(fd, "refs/", &st, 0) == 0;
}

int git_host_stat(int dir_fd, const char *path, struct fingerprint *ret)
{
	scoped_fd fd = path_open(dir_fd, path, O_PATH, 0);
	struct stat st;

	*ret = (struct fingerprint){ 0 };
	if (fd < 0)
		return is_absent(fd) ? 0 : fd;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	*ret = fingerprint_of(&st);
	return 0;
}

int git_host_read(int dir_fd, const char *path, struct buffer *content)
{
	scoped_fd fd = path_open(dir_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	struct stat st;

	if (fd < 0)
		return is_absent(fd) || fd == -ELOOP || fd == -ENXIO ? -ENOENT : fd;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	return S_ISREG(st.st_mode) ? io_read_all(fd, GIT_FILE_BYTES_MAX, content) : -ENOENT;
}

int git_host_read_in(void *dir_fd, const char *name, struct buffer *content)
{
	return git_host_read(*(int *)dir_fd, name, content);
}

/* Makes `path` the canonical form of `target`, which may be relative to it. 1 if that exists. */
static int move_to(struct buffer *path, const char *target)
{
	if (target[0] == '/')
		buffer_truncate(path, 0);
	if (path_append(path, target) < 0)
		return -ENOMEM;

	scoped_free char *canonical = realpath(path->data, NULL);
	if (!canonical)
		return errno == ENOMEM ? -ENOMEM : 0;
	buffer_truncate(path, 0);
	return buffer_add_string(path, canonical) < 0 ? -ENOMEM : 1;
}

/* Moves `path` to where its file `name` points. 1 if there is such a file, and such a place. */
static int follow_pointer(struct buffer *path, const char *name, const char *prefix)
{
	scoped_fd dir_fd = path_open(AT_FDCWD, path->data, O_PATH | O_DIRECTORY, 0);
	scoped_buffer text = { 0 };

	int r = dir_fd < 0 ? dir_fd : git_host_read(dir_fd, name, &text);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	if (text.size == 0 || !starts_with(text.data, prefix))
		return 0;
	buffer_truncate(&text, strcspn(text.data, "\r\n"));
	return move_to(path, text.data + strlen(prefix));
}

int git_workspace_git_dir(const char *workspace, struct buffer *path)
{
	if (buffer_add_string(path, workspace) < 0)
		return -ENOMEM;

	int r = follow_pointer(path, ".git", GITFILE_PREFIX);
	return r == 0 ? move_to(path, ".git") : r;
}

int git_workspace_repository(const char *workspace, struct buffer *path)
{
	int r = git_workspace_git_dir(workspace, path);
	if (r <= 0)
		return r;

	r = follow_pointer(path, "commondir", "");
	return r < 0 ? r : git_host_is_repository(path->data);
}

int git_outside_repository(const char *workspace, struct buffer *path)
{
	int r = git_workspace_repository(workspace, path);

	return r <= 0 ? r : !path_is_within(path->data, workspace);
}

static int visit_entry(const struct tree_entry *entry, void *context)
{
	const struct host_walk *walk = context;
	const char *path = entry->path + strlen("./");
	struct git_host_file file = { path, entry->name, entry->dir_fd, git_role_of(path) };

	if (!git_role_is_state(file.role))
		return TREE_SKIP;
	return S_ISREG(entry->st.st_mode) ? walk->visit(&file, walk->context) : 0;
}

int git_host_walk(int repository_fd, int (*visit)(const struct git_host_file *file, void *context),
		  void *context)
{
	return tree_walk(repository_fd, ".", visit_entry, &(struct host_walk){ visit, context });
}
