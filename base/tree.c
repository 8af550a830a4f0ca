#include "base/tree.h"

#include <string.h>

#include "base/error.h"
#include "base/path.h"

struct tree_walker {
	int top_fd;
	int (*visit)(const struct tree_entry *entry, void *context);
	void *context;
	struct buffer waiting; /* paths of directories still to be read, each with its NUL */
};

/* Moves the last of a run of NUL-terminated paths into `path`. */
static int pop_path(struct buffer *paths, struct buffer *path)
{
	const char *previous = memrchr(paths->data, '\0', paths->size - 1);
	const char *last = previous ? previous + 1 : paths->data;

	buffer_truncate(path, 0);
	int r = buffer_add_string(path, last);
	buffer_truncate(paths, (size_t)(last - paths->data));
	return r;
}

static int visit_name(struct tree_walker *walk, int dir_fd, const char *name, struct buffer *path)
{
	struct tree_entry entry = { .dir_fd = dir_fd, .name = name };

	if (fstatat(dir_fd, name, &entry.st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	if (path_append(path, name) < 0)
		return -ENOMEM;
	entry.path = path->data;

	int r = walk->visit(&entry, walk->context);
	if (r == 0 && S_ISDIR(entry.st.st_mode))
		return buffer_add(&walk->waiting, path->data, path->size + 1);
	return r == TREE_SKIP ? 0 : r;
}

static int visit_directory(struct tree_walker *walk, struct buffer *path, bool is_top)
{
	scoped_fd fd = path_open(walk->top_fd, path->data, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return fd == -ENOENT && !is_top ? 0 : fd;

	scoped_dir *dir = take_fd_as_dir(&fd);
	if (!dir)
		return negative_errno();

	for (const size_t length = path->size;; buffer_truncate(path, length)) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		if (!path_is_name(entry->d_name))
			continue;

		int r = visit_name(walk, dirfd(dir), entry->d_name, path);
		if (r != 0)
			return r;
	}
}

int tree_walk(int dir_fd, const char *path,
	      int (*visit)(const struct tree_entry *entry, void *context), void *context)
{
	struct tree_walker walk = { .top_fd = dir_fd, .visit = visit, .context = context };
	scoped_buffer current = { 0 };
	int r = buffer_add(&walk.waiting, path, strlen(path) + 1);

	while (r == 0 && walk.waiting.size > 0) {
		r = pop_path(&walk.waiting, &current);
		if (r == 0)
			r = visit_directory(&walk, &current, strcmp(current.data, path) == 0);
	}
	buffer_free(&walk.waiting);
	return r;
}

static int remove_name(int dir_fd, const char *name, int flags)
{
	return unlinkat(dir_fd, name, flags) < 0 && errno != ENOENT ? negative_errno() : 0;
}

struct tree_removal {
	dev_t device;
	struct buffer directories; /* emptied of files; a parent before its children */
};

/* Unlinks a file; opens up a directory and notes it for later. */
static int empty_out(const struct tree_entry *entry, void *context)
{
	struct tree_removal *removal = context;

	if (!S_ISDIR(entry->st.st_mode))
		return remove_name(entry->dir_fd, entry->name, 0);
	if (entry->st.st_dev != removal->device)
		return -EXDEV;
	if ((entry->st.st_mode & S_IRWXU) != S_IRWXU &&
	    fchmodat(entry->dir_fd, entry->name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
		return unlinkat(entry->dir_fd, entry->name, AT_REMOVEDIR) < 0 ? negative_errno()
									      : TREE_SKIP;
	return buffer_add(&removal->directories, entry->path, strlen(entry->path) + 1);
}

static int remove_empty_directory(int dir_fd, const char *path)
{
	const char *name;
	scoped_fd parent_fd = path_open_parent(dir_fd, path, O_PATH, &name);

	return parent_fd < 0 ? parent_fd : remove_name(parent_fd, name, AT_REMOVEDIR);
}

int tree_remove(int dir_fd, const char *name)
{
	struct tree_entry top = { .dir_fd = dir_fd, .name = name, .path = name };
	scoped_buffer path = { 0 };

	if (fstatat(dir_fd, name, &top.st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();

	struct tree_removal removal = { .device = top.st.st_dev };
	int r = empty_out(&top, &removal);
	if (r == 0 && removal.directories.size > 0)
		r = tree_walk(dir_fd, name, empty_out, &removal);
	while (r == 0 && removal.directories.size > 0) {
		r = pop_path(&removal.directories, &path);
		if (r == 0)
			r = remove_empty_directory(dir_fd, path.data);
	}
	buffer_free(&removal.directories);
	return r < 0 ? r : 0;
}

int tree_skip_unreadable(const struct tree_entry *entry)
{
	if (!S_ISDIR(entry->st.st_mode) ||
	    faccessat(entry->dir_fd, entry->name, R_OK | X_OK, AT_EACCESS) == 0)
		return 0;
	return errno == EACCES || errno == ENOENT ? TREE_SKIP : negative_errno();
}
