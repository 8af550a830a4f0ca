#include "journal/commit/host/in_use.h"

#include <dirent.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/io.h"
#include "base/number.h"
#include "base/path.h"
#include "base/tree.h"
#include "journal/changes/databases.h"

#define FOUND 2 /* ends a walk */

struct open_file {
	uint64_t dev, ino;
	pid_t pid;
	bool writes;
};

/* ---- What /proc tells ---- */

/* The next process of a listing of /proc, or 0. */
static pid_t next_process(DIR *proc)
{
	uint64_t pid;

	for (const struct dirent *entry; proc && (entry = readdir(proc));)
		if (number_parse(entry->d_name, INT_MAX, &pid))
			return (pid_t)pid;
	return 0;
}

struct proc_path {
	char text[sizeof("/proc/2147483647/comm")];
};

static struct proc_path proc_path(pid_t pid, const char *name)
{
	struct proc_path path;

	(void)snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

static void name_process(pid_t pid, struct file_user *user)
{
	scoped_fd fd = open(proc_path(pid, "comm").text, O_RDONLY | O_CLOEXEC);
	const ssize_t size = fd < 0 ? 0 : io_read(fd, user->name, sizeof(user->name));

	user->pid = pid;
	user->name[size > 0 ? size - 1 : 0] = '\0'; /* the newline */
}

/* The link's own mode says how the file was opened. A hung mount is not asked for fresh facts. */
static int add_open_files(struct use_check *check, pid_t pid)
{
	scoped_dir *fds = opendir(proc_path(pid, "fd").text);
	struct statx file;
	struct stat link;

	for (const struct dirent *entry; fds && (entry = readdir(fds));) {
		if (statx(dirfd(fds), entry->d_name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO,
			  &file) < 0 ||
		    !S_ISREG(file.stx_mode) ||
		    fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (array_reserve(check->open_files, check->open_capacity, check->open_count + 1) <
		    0)
			return -ENOMEM;
		check->open_files[check->open_count++] =
			(struct open_file){ makedev(file.stx_dev_major, file.stx_dev_minor),
					    file.stx_ino, pid, link.st_mode & S_IWUSR };
	}
	return 0;
}

static int compare_open_files(const void *left, const void *right)
{
	const struct open_file *a = left, *b = right;

	if (a->ino != b->ino)
		return a->ino < b->ino ? -1 : 1;
	if (a->dev != b->dev)
		return a->dev < b->dev ? -1 : 1;
	return a->writes - b->writes;
}

static int read_open_files(struct use_check *check)
{
	scoped_dir *proc = opendir("/proc");

	check->has_open_files = true;
	for (pid_t pid; (pid = next_process(proc));)
		if (pid != getpid() && add_open_files(check, pid) < 0)
			return -ENOMEM;
	if (check->open_count > 0)
		qsort(check->open_files, check->open_count, sizeof(struct open_file),
		      compare_open_files);
	return 0;
}

/* Gives 1 and names a process that has the file open in this way; or 0, or -ENOMEM. */
static int find_opener(struct use_check *check, const struct stat *st, bool writes,
		       struct file_user *ret)
{
	const struct open_file key = { st->st_dev, st->st_ino, .writes = writes };

	if (!check->has_open_files && read_open_files(check) < 0)
		return -ENOMEM;
	if (check->open_count == 0)
		return 0;

	const struct open_file *found = bsearch(&key, check->open_files, check->open_count,
						sizeof(key), compare_open_files);
	if (found)
		name_process(found->pid, ret);
	return found != NULL;
}

/* ---- What the kernel tells ---- */

enum writers {
	WRITERS_NONE,
	WRITERS_SOME,
	WRITERS_UNKNOWN,
};

/* These refuse a lease whenever the server has delegated nothing. */
static bool is_remote(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) < 0 || fs.f_type == NFS_SUPER_MAGIC ||
	       (uint32_t)fs.f_type == CIFS_SUPER_MAGIC || (uint32_t)fs.f_type == SMB2_SUPER_MAGIC;
}

/* Whoever opens the file in this instant sends us a signal, so it is one that does nothing. */
static enum writers ask_for_lease(int fd)
{
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return errno == EAGAIN && !is_remote(fd) ? WRITERS_SOME : WRITERS_UNKNOWN;
	(void)fcntl(fd, F_SETLEASE, F_UNLCK);
	return WRITERS_NONE;
}

static bool is_locked(int fd)
{
	struct flock range = { .l_type = F_WRLCK };

	if (fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK)
		return true;
	return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

int use_find_file(struct use_check *check, int dir_fd, const char *path, struct file_user *ret)
{
	struct stat st;

	/* Opening a device or a FIFO could have effects. */
	scoped_fd place_fd = path_open_stat(dir_fd, path, &st);
	if (place_fd < 0)
		return path_leads_nowhere(place_fd) || place_fd == -EACCES ||
				       place_fd == -ENAMETOOLONG
			       ? 0
			       : place_fd;
	if (!S_ISREG(st.st_mode))
		return 0;

	scoped_fd fd = open(path_of_fd(place_fd).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	enum writers writers = WRITERS_UNKNOWN;
	if (fd >= 0)
		writers = ask_for_lease(fd);
	else if (errno == EWOULDBLOCK) /* another process has a lease to write */
		writers = WRITERS_SOME;

	int r = writers == WRITERS_NONE ? 0 : find_opener(check, &st, true, ret);
	if (r != 0 || writers == WRITERS_SOME)
		return r < 0 ? r : 1;
	if (fd < 0 || !is_locked(fd))
		return 0;
	return find_opener(check, &st, false, ret) < 0 ? -ENOMEM : 1;
}

/* ---- PostgreSQL, which opens most of its files only while it needs them ---- */

struct log_walk {
	struct use_check *check;
	struct file_user *user;
};

static int visit_log(const struct tree_entry *entry, void *context)
{
	const struct log_walk *walk = context;
	int r = use_find_file(walk->check, entry->dir_fd, entry->name, walk->user);

	return r > 0 ? FOUND : r;
}

/* A server in a container wrote another number than it has here, but works in its directory. */
static bool find_postmaster(int dir_fd, pid_t recorded, struct file_user *ret)
{
	scoped_dir *proc = opendir("/proc");
	struct file_user user = { 0 };
	struct stat dir, cwd;

	for (pid_t pid; fstat(dir_fd, &dir) == 0 && (pid = next_process(proc));) {
		name_process(pid, &user);
		if (strcmp(user.name, "postgres") != 0 && strcmp(user.name, "postmaster") != 0)
			continue;
		if (stat(proc_path(pid, "cwd").text, &cwd) == 0
			    ? cwd.st_dev == dir.st_dev && cwd.st_ino == dir.st_ino
			    : errno == EACCES && pid == recorded) {
			*ret = user;
			return true;
		}
	}
	return false;
}

static int find_server(struct use_check *check, int dir_fd, struct file_user *ret)
{
	char first_line[sizeof("2147483647\n")] = "";
	struct log_walk walk = { check, ret };
	uint64_t recorded = 0;

	if (faccessat(dir_fd, "PG_VERSION", F_OK, AT_EACCESS) < 0)
		return 0;

	scoped_fd fd = path_open(dir_fd, "postmaster.pid", O_RDONLY | O_NONBLOCK, 0);
	if (fd < 0 || io_read(fd, first_line, sizeof(first_line) - 1) < 0)
		return 0;
	first_line[strcspn(first_line, "\n")] = '\0';
	(void)number_parse(first_line, INT_MAX, &recorded);
	return find_postmaster(dir_fd, (pid_t)recorded, ret) ||
	       tree_walk(dir_fd, "pg_wal", visit_log, &walk) == FOUND;
}

/* Looks at each directory down to `path` that the last question did not. */
static int find_server_above(struct use_check *check, const char *path, struct file_user *ret)
{
	struct buffer *dir = &check->idle_dir;

	while (dir->size > 0 && !path_is_within(path, dir->data))
		buffer_truncate(dir, (size_t)(strrchr(dir->data, '/') - dir->data));
	while (path[dir->size]) {
		const size_t idle = dir->size;

		if (buffer_add(dir, path + idle, 1 + strcspn(path + idle + 1, "/")) < 0)
			return -ENOMEM;

		scoped_fd fd = path_open(AT_FDCWD, dir->data, O_PATH | O_DIRECTORY, 0);
		if (fd >= 0 && !find_server(check, fd, ret))
			continue;
		ret->length = dir->size;
		buffer_truncate(dir, idle);
		return fd >= 0;
	}
	return 0;
}

int use_find(struct use_check *check, const char *path, struct file_user *ret)
{
	*ret = (struct file_user){ 0 };

	int r = find_server_above(check, path, ret);
	if (r != 0)
		return r;

	/* Whoever uses a journal has its database open, and locked at the least. */
	ret->length = database_length(path);
	if (path[ret->length]) {
		scoped_free char *database = strndup(path, ret->length);

		r = database ? use_find_file(check, AT_FDCWD, database, ret) : -ENOMEM;
		if (r != 0)
			return r;
	}
	ret->length = strlen(path);
	return use_find_file(check, AT_FDCWD, path, ret);
}

void use_check_free(struct use_check *check)
{
	free(check->open_files);
	buffer_free(&check->idle_dir);
}
