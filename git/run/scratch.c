#include "git/run/scratch.h"

#include <stdarg.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define PREFIX "git-"

/* A directory is locked just after it is made. */
#define UNLOCKED_SECONDS_MAX 60

static int remove_if_abandoned(const struct tree_entry *entry, maybe_unused void *context)
{
	if (!starts_with(entry->name, PREFIX) ||
	    time(NULL) - entry->st.st_ctime < UNLOCKED_SECONDS_MAX)
		return TREE_SKIP;

	scoped_fd fd = path_open(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY, 0);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		(void)tree_remove(entry->dir_fd, entry->name);
	return TREE_SKIP;
}

static int make_directory(int parent_fd, struct scratch *scratch)
{
	scoped_free char *parent = realpath(path_of_fd(parent_fd).text, NULL);
	scoped_buffer path = { 0 };

	if (!parent || buffer_printf(&path, "%s/" PREFIX "XXXXXX", parent) < 0 ||
	    !mkdtemp(path.data))
		return negative_errno();

	scoped_fd fd = path_open(AT_FDCWD, path.data, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;
	(void)flock(fd, LOCK_EX);
	scratch->path = string_list_add(&scratch->paths, path.data);
	if (!scratch->path)
		return -ENOMEM;
	scratch->fd = take_fd(&fd);
	return 0;
}

int scratch_open(int parent_fd, struct scratch *scratch, struct error *err)
{
	(void)tree_walk(parent_fd, ".", remove_if_abandoned, NULL);

	int r = make_directory(parent_fd, scratch);
	return r < 0 ? error_set(err, r, "make a directory for git to work in: %m") : 0;
}

void scratch_close(struct scratch *scratch)
{
	if (scratch->path) {
		(void)tree_remove(AT_FDCWD, scratch->path);
		close_fd_at(&scratch->fd);
	}
	string_list_free(&scratch->paths);
	scratch->path = NULL;
}

const char *scratch_path(struct scratch *scratch, const char *fmt, ...)
{
	scoped_free char *name = NULL;
	scoped_buffer path = { 0 };
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&name, fmt, args) < 0)
		name = NULL;
	va_end(args);
	if (!name || buffer_printf(&path, "%s/%s", scratch->path, name) < 0)
		return NULL;
	return string_list_add(&scratch->paths, path.data);
}

/* Opens the directory that is to hold `path`, and points *ret_name at the rest. */
static int open_parent(int dir_fd, const char *path, const char **ret_name)
{
	scoped_fd fd = path_open(dir_fd, ".", O_PATH | O_DIRECTORY, 0);
	char name[NAME_MAX + 1];

	for (const char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		(void)snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path);
		if (!path_is_name(name))
			return -EINVAL;
		if (mkdirat(fd, name, 0700) < 0 && errno != EEXIST)
			return negative_errno();

		scoped_fd above = take_fd(&fd);
		fd = path_open(above, name, O_PATH | O_DIRECTORY, 0);
	}
	*ret_name = path;
	return take_fd(&fd);
}

const char *scratch_option(struct scratch *scratch, const char *option, const char *name)
{
	scoped_buffer text = { 0 };

	if (buffer_printf(&text, "%s=%s/%s", option, scratch->path, name) < 0)
		return NULL;
	return string_list_add(&scratch->paths, text.data);
}

int scratch_make_parents(int dir_fd, const char *path)
{
	scoped_fd fd = open_parent(dir_fd, path, &path);

	return fd < 0 ? fd : 0;
}

int scratch_create(int dir_fd, const char *path)
{
	scoped_fd fd = open_parent(dir_fd, path, &path);

	if (fd < 0)
		return fd;
	return tree_remove(fd, path) ?: path_open(fd, path, O_RDWR | O_CREAT | O_EXCL, 0600);
}

int scratch_write(int dir_fd, const char *path, const void *data, size_t size)
{
	scoped_fd fd = scratch_create(dir_fd, path);

	return fd < 0 ? fd : io_write(fd, data, size);
}

int scratch_copy(int from_dir_fd, const char *from, int dir_fd, const char *path)
{
	scoped_fd from_fd = path_open(from_dir_fd, from, O_RDONLY | O_NONBLOCK, 0);
	scoped_fd fd = from_fd < 0 ? from_fd : scratch_create(dir_fd, path);
	struct stat st;

	if (fd < 0 || fstat(from_fd, &st) < 0)
		return fd < 0 ? fd : negative_errno();

	int r = io_copy_file(from_fd, fd, (uint64_t)st.st_size);
	if (r == 0 && futimens(fd, (struct timespec[]){ st.st_mtim, st.st_mtim }) < 0)
		return negative_errno();
	return r;
}
