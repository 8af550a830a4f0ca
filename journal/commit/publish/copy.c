#include "journal/commit/publish/copy.h"

#include <inttypes.h>
#include <limits.h>

#include "base/error.h"
#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/commit/host/attrs.h"

static int copy_regular(int fd, const struct stat *st, int to_fd, const char *name)
{
	scoped_fd input = open(path_of_fd(fd).text, O_RDONLY | O_CLOEXEC);
	if (input < 0)
		return negative_errno();

	scoped_fd output = path_open(to_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (output < 0)
		return output;
	attrs_inherit_unseen(fd, output);
	return io_copy_file(input, output, (uint64_t)st->st_size);
}

static int copy_symlink(int fd, int to_fd, const char *name)
{
	char target[PATH_MAX + 1];
	ssize_t length = readlinkat(fd, "", target, PATH_MAX);

	if (length < 0)
		return negative_errno();
	target[length] = '\0';
	return symlinkat(target, to_fd, name) < 0 ? negative_errno() : 0;
}

static int copy_content(int fd, const struct stat *st, int to_fd, const char *name)
{
	if (S_ISREG(st->st_mode))
		return copy_regular(fd, st, to_fd, name);
	if (S_ISLNK(st->st_mode))
		return copy_symlink(fd, to_fd, name);
	if (S_ISDIR(st->st_mode))
		return mkdirat(to_fd, name, S_IRWXU) < 0 ? negative_errno() : 0;
	return mknodat(to_fd, name, st->st_mode, st->st_rdev) < 0 ? negative_errno() : 0;
}

static int copy_attrs(int fd, int to_fd, const char *name)
{
	scoped_attrs attrs = { 0 };

	int r = attrs_read(fd, &attrs);
	if (r < 0)
		return r;

	scoped_fd copy_fd = path_open(to_fd, name, O_PATH, 0);
	return copy_fd < 0 ? copy_fd : attrs_apply_new(copy_fd, &attrs);
}

int copy_entry(int from_fd, const char *from_name, int to_fd, const char *to_name)
{
	struct stat st;

	scoped_fd fd = path_open_stat(from_fd, from_name, &st);
	if (fd < 0)
		return fd;

	const struct timespec times[] = { st.st_atim, st.st_mtim };
	int r = copy_content(fd, &st, to_fd, to_name);
	if (r == 0)
		r = copy_attrs(fd, to_fd, to_name);
	if (r == 0 && utimensat(to_fd, to_name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	return r;
}

#define LINKS "links" /* holds, while copying, each linked file under its old inode number */

static int copy_linked(const struct tree_entry *entry, int to_fd)
{
	char shared[sizeof(LINKS "/18446744073709551615")];

	(void)snprintf(shared, sizeof(shared), LINKS "/%" PRIu64, (uint64_t)entry->st.st_ino);
	if (linkat(to_fd, shared, to_fd, entry->name, 0) == 0)
		return 0;
	if (errno != ENOENT)
		return negative_errno();

	int r = copy_entry(entry->dir_fd, entry->name, to_fd, entry->name);
	return r == 0 && linkat(to_fd, entry->name, to_fd, shared, 0) < 0 ? negative_errno() : r;
}

static int copy_slot(const struct tree_entry *entry, void *context)
{
	const int to_fd = *(const int *)context;
	int r = S_ISDIR(entry->st.st_mode) || entry->st.st_nlink == 1
			? copy_entry(entry->dir_fd, entry->name, to_fd, entry->name)
			: copy_linked(entry, to_fd);

	return r < 0 ? r : TREE_SKIP;
}

int copy_slots(int from_fd, int to_fd)
{
	if (mkdirat(to_fd, LINKS, S_IRWXU) < 0)
		return negative_errno();

	int r = tree_walk(from_fd, ".", copy_slot, &to_fd);
	return r < 0 ? r : tree_remove(to_fd, LINKS);
}
