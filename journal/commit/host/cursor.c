#include "journal/commit/host/cursor.h"

#include <string.h>

void cursor_free(struct cursor *cursor)
{
	close_fd_at(&cursor->dir_fd);
	buffer_free(&cursor->dir);
}

int cursor_seek(struct cursor *cursor, const char *path)
{
	const char *slash = strrchr(path, '/');
	const size_t length = slash ? (size_t)(slash + 1 - path) : 0;

	cursor->name = path[length] ? path + length : ".";
	if (cursor->dir_fd >= 0 && cursor->dir.size == length &&
	    memcmp(cursor->dir.data, path, length) == 0)
		return 0;

	close_fd_at(&cursor->dir_fd);
	buffer_truncate(&cursor->dir, 0);
	if (buffer_add(&cursor->dir, path, length) < 0)
		return -ENOMEM;

	int fd = path_open(cursor->top_fd, slash ? cursor->dir.data : ".", O_PATH | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;
	cursor->dir_fd = fd;
	return 0;
}

int look_at(int dir_fd, const char *name, struct fingerprint *ret)
{
	struct stat st;

	*ret = (struct fingerprint){ 0 };
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();
	*ret = fingerprint_of(&st);
	return 0;
}

int cursor_look(struct cursor *cursor, const char *path, struct fingerprint *ret)
{
	int r = cursor_seek(cursor, path);

	if (r == 0)
		return look_at(cursor->dir_fd, cursor->name, ret);
	*ret = (struct fingerprint){ 0 };
	return path_leads_nowhere(r) ? 0 : r;
}

int cursor_open(struct cursor *cursor, const char *path)
{
	int r = cursor_seek(cursor, path);

	return r < 0 ? r : path_open(cursor->dir_fd, cursor->name, O_PATH, 0);
}

int parent_of(const char *path, struct buffer *dir)
{
	const size_t length = (size_t)(strrchr(path, '/') - path);

	buffer_truncate(dir, 0);
	return buffer_add(dir, path, length ? length : 1);
}
