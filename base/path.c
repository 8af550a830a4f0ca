#include "base/path.h"

#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/error.h"

static int open_without_symlinks(int dir_fd, const char *path, int flags, mode_t mode)
{
	bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
	struct open_how how = {
		.flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? O_NOFOLLOW : O_NOCTTY)),
		.mode = creates ? mode : 0,
		.resolve = RESOLVE_NO_SYMLINKS,
	};

	for (;;) {
		long fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
		if (fd >= 0)
			return (int)fd;
		if (errno != EINTR)
			return negative_errno();
	}
}

int path_open(int dir_fd, const char *path, int flags, mode_t mode)
{
	scoped_fd reached = -1;

	while (strnlen(path, PATH_MAX) == PATH_MAX) {
		const char *slash = memrchr(path, '/', PATH_MAX - 1);
		char piece[PATH_MAX];

		if (!slash)
			return -ENAMETOOLONG;
		*(char *)mempcpy(piece, path, (size_t)(slash + 1 - path)) = '\0';
		dir_fd = open_without_symlinks(dir_fd, piece, O_PATH | O_DIRECTORY, 0);
		if (dir_fd < 0)
			return dir_fd;
		close_fd_at(&reached);
		reached = dir_fd;
		path = slash[1] ? slash + 1 : ".";
	}
	return open_without_symlinks(dir_fd, path, flags, mode);
}

int path_open_parent(int dir_fd, const char *path, int flags, const char **ret_name)
{
	const char *slash = strrchr(path, '/');
	scoped_free char *parent = slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup(".");

	if (!parent)
		return -ENOMEM;
	*ret_name = slash ? slash + 1 : path;
	return path_open(dir_fd, parent, flags | O_DIRECTORY, 0);
}

int path_open_stat(int dir_fd, const char *path, struct stat *ret)
{
	scoped_fd fd = path_open(dir_fd, path, O_PATH, 0);
	if (fd < 0)
		return fd;
	return fstat(fd, ret) < 0 ? negative_errno() : take_fd(&fd);
}

int path_open_stream(int dir_fd, const char *path, FILE **ret)
{
	scoped_fd fd = path_open(dir_fd, path, O_RDONLY, 0);
	if (fd < 0)
		return fd;
	*ret = fdopen(fd, "r");
	if (!*ret)
		return negative_errno();
	(void)take_fd(&fd);
	return 0;
}

struct fd_path path_of_fd(int fd)
{
	struct fd_path path;

	(void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

bool path_is_within(const char *path, const char *dir)
{
	size_t length = strcmp(dir, "/") == 0 ? 0 : strlen(dir);

	return strncmp(path, dir, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

int path_append(struct buffer *path, const char *name)
{
	size_t slash = path->size > 0 && path->data[path->size - 1] != '/', length = strlen(name);
	char *added = buffer_extend(path, slash + length);

	if (!added)
		return -ENOMEM;
	if (slash)
		*added = '/';
	memcpy(added + slash, name, length + 1);
	return 0;
}

bool path_is_name(const char *name)
{
	size_t length = strcspn(name, "/");

	return length > 0 && length <= NAME_MAX && name[length] == '\0' && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}
