/*
 * Making a mount read-only stops every later write through it, and fails while a file is open for
 * writing. It does nothing to the copies in nested mount namespaces, which a descriptor keeps alive
 * after its namespace has gone. So whatever may lead to such a copy counts as a holder.
 */
#include "sandbox/init/holders.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/kernel.h"
#include "base/text.h"

#define HOLDERS_NAMED_MAX 10
#define NESTED "in a nested sandbox"
#define WRITING "writing there"

struct holder_search {
	const struct mountinfo *all;
	const struct granted_mount *granted;
	size_t count;
	char own_namespace[64];
};

static bool read_link(int dir_fd, const char *name, char *text, size_t size)
{
	ssize_t n = readlinkat(dir_fd, name, text, size - 1);

	text[n < 0 ? 0 : n] = '\0';
	return n >= 0;
}

static const struct granted_mount *find_granted(const struct holder_search *search,
						uint64_t mount_id)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->granted[i].mount->id == mount_id)
			return &search->granted[i];
	return NULL;
}

/* The mode of a link in /proc/PID/fd says how its file was opened. */
static bool is_open_for_writing(int task_fd, const char *link)
{
	struct stat st;

	return starts_with(link, "fd/") && fstatat(task_fd, link, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (st.st_mode & S_IWUSR);
}

/* `link` is "cwd", "root" or "fd/N". Says how that holds the mounts, or gives NULL. */
static const char *judge_file(const struct holder_search *search, int task_fd, const char *link)
{
	scoped_fd fd = openat(task_fd, link, O_PATH | O_CLOEXEC);
	struct statvfs fs;
	struct statx st;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			    STATX_TYPE | STATX_NLINK | STATX_MNT_ID, &st) < 0)
		return NULL;

	const struct granted_mount *granted = find_granted(search, st.stx_mnt_id);
	if (granted)
		return granted->covered || is_open_for_writing(task_fd, link) ? WRITING : NULL;

	/* A memfd has no links, and a mount that was revoked earlier is read-only. */
	if (mountinfo_find(search->all, st.stx_mnt_id) || st.stx_nlink == 0 ||
	    (fstatvfs(fd, &fs) == 0 && (fs.f_flag & ST_RDONLY)))
		return NULL;
	return "with a file from a nested sandbox";
}

static const char *judge_descriptor(const struct holder_search *search, int task_fd,
				    const char *number)
{
	char path[sizeof("fdinfo/") + NAME_MAX], target[sizeof(search->own_namespace)];

	(void)snprintf(path, sizeof(path), "fd/%s", number);
	if (!read_link(task_fd, path, target, sizeof(target)))
		return NULL;
	if (target[0] == '/')
		return judge_file(search, task_fd, path);
	if (starts_with(target, "mnt:"))
		return strcmp(target, search->own_namespace) != 0 ? NESTED : NULL;
	if (!starts_with(target, "socket:"))
		return NULL;

	(void)snprintf(path, sizeof(path), "fdinfo/%s", number);
	return kernel_field(task_fd, path, "scm_fds:", 0) > 0 ? "with descriptors in transit"
							      : NULL;
}

static const char *judge_task(const struct holder_search *search, int task_fd)
{
	char namespace[sizeof(search->own_namespace)];

	if (read_link(task_fd, "ns/mnt", namespace, sizeof(namespace)) &&
	    strcmp(namespace, search->own_namespace) != 0)
		return NESTED;

	const char *how = judge_file(search, task_fd, "cwd");
	if (!how)
		how = judge_file(search, task_fd, "root");

	scoped_dir *fds = kernel_list(task_fd, "fd");
	for (const char *number; !how && fds && (number = kernel_next_number(fds));)
		how = judge_descriptor(search, task_fd, number);
	return how;
}

/* "START-END rw-s OFFSET MAJOR:MINOR INODE PATH" */
static bool maps_granted_file(const struct holder_search *search, const char *line)
{
	const char *permissions = strchr(line, ' '), *path = strchr(line, '/');

	if (!permissions || !path || permissions[2] != 'w' || permissions[4] != 's')
		return false;
	for (size_t i = 0; i < search->count; i++) {
		const char *point = search->granted[i].mount->point;

		if (starts_with(path, point) && path[strlen(point)] == '/')
			return true;
	}
	return false;
}

static const char *judge_mappings(const struct holder_search *search, int process_fd)
{
	scoped_fd fd = openat(process_fd, "maps", O_RDONLY | O_CLOEXEC);
	scoped_file *maps = fd < 0 ? NULL : fdopen(fd, "r");
	scoped_free char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return NULL;
	(void)take_fd(&fd);
	while (getline(&line, &capacity, maps) > 0)
		if (maps_granted_file(search, line))
			return WRITING;
	return NULL;
}

/* Each thread can have a namespace and descriptors of its own. */
static const char *judge_process(const struct holder_search *search, int process_fd)
{
	scoped_dir *tasks = kernel_list(process_fd, "task");
	const char *how = NULL;

	for (const char *number; !how && tasks && (number = kernel_next_number(tasks));) {
		scoped_fd task_fd = openat(dirfd(tasks), number, O_PATH | O_CLOEXEC);

		how = task_fd < 0 ? NULL : judge_task(search, task_fd);
	}
	return how ? how : judge_mappings(search, process_fd);
}

static int add_name(struct buffer *names, int process_fd, const char *pid, const char *how)
{
	char name[64];

	(void)kernel_read(process_fd, "comm", name, sizeof(name));
	return buffer_printf(names, "%s%.*s (pid %s, %s)", names->size > 0 ? ", " : "",
			     (int)strcspn(name, "\n"), name, pid, how);
}

int holders_name(const struct mountinfo *all, const struct granted_mount *granted, size_t count,
		 struct buffer *names)
{
	struct holder_search search = { all, granted, count };
	scoped_dir *processes = kernel_list(AT_FDCWD, "/proc");
	unsigned named = 0;

	if (!processes || !read_link(dirfd(processes), "self/ns/mnt", search.own_namespace,
				     sizeof(search.own_namespace)))
		return negative_errno();

	for (const char *pid; count > 0 && (pid = kernel_next_number(processes));) {
		scoped_fd process_fd = openat(dirfd(processes), pid, O_PATH | O_CLOEXEC);
		const char *how = process_fd < 0 || strcmp(pid, "1") == 0
					  ? NULL
					  : judge_process(&search, process_fd);

		if (how && named++ == HOLDERS_NAMED_MAX)
			return buffer_add_string(names, " and others");
		if (how && add_name(names, process_fd, pid, how) < 0)
			return -ENOMEM;
	}
	return 0;
}
