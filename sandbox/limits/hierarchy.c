#include "sandbox/limits/hierarchy.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "base/path.h"

/* A group is named PREFIX-PIDNAMESPACE-PID after its daemon. */
#define GROUP_PREFIX "scratchfs"

/* Commands can make groups beneath their leaf; deeper ones than this are left behind. */
#define CGROUP_DEPTH_MAX 64

struct group_name {
	char text[64];
};

/* Whether the first `length` bytes of `word` are among those of `list`. */
static bool has_word(const char *list, const char *word, size_t length)
{
	while (*list) {
		size_t found = strcspn(list, ", \n");

		if (found == length && memcmp(list, word, length) == 0)
			return true;
		list += found + (list[found] != '\0');
	}
	return false;
}

/* Each line of the table is "NUMBER:CONTROLLERS:PATH". */
static const char *find_own_path(char *table, const char *controller)
{
	while (table) {
		char *line = strsep(&table, "\n");

		(void)strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && (controller ? has_word(controllers, controller, strlen(controller))
					: *controllers == '\0'))
			return line;
	}
	return NULL;
}

static bool is_hierarchy(const struct mount_entry *mount, const char *controller)
{
	if (!controller)
		return strcmp(mount->type, "cgroup2") == 0;
	return strcmp(mount->type, "cgroup") == 0 &&
	       has_word(mount->super_options, controller, strlen(controller));
}

int hierarchy_open_own(const struct mountinfo *mounts, const char *controller)
{
	char table[4 * PATH_MAX];

	int r = kernel_read(AT_FDCWD, "/proc/self/cgroup", table, sizeof(table));
	if (r < 0)
		return r;

	const char *own = find_own_path(table, controller);
	for (size_t i = 0; own && i < mounts->count; i++) {
		const struct mount_entry *mount = &mounts->entries[i];
		scoped_buffer path = { 0 };

		if (!is_hierarchy(mount, controller) || !path_is_within(own, mount->root))
			continue;
		if (buffer_printf(&path, "%s/%s", mount->point, own + strlen(mount->root)) < 0)
			return -ENOMEM;
		return path_open(AT_FDCWD, path.data, O_RDONLY | O_DIRECTORY, 0);
	}
	return -ENOENT;
}

static bool gives_controllers(int group_fd, const char *controllers)
{
	char given[256];

	if (kernel_read(group_fd, "cgroup.subtree_control", given, sizeof(given)) < 0)
		return false;
	while (*controllers) {
		size_t length = strcspn(controllers, ",");

		if (!has_word(given, controllers, length))
			return false;
		controllers += length + (controllers[length] != '\0');
	}
	return true;
}

/* The caller's own group seldom does: v2 gives out no controllers from one that has processes. */
int hierarchy_open_delegated(int own_fd, const char *controllers)
{
	scoped_fd fd = openat(own_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	while (fd >= 0 && faccessat(fd, "cgroup.procs", W_OK, AT_EACCESS) == 0) {
		if (gives_controllers(fd, controllers))
			return take_fd(&fd);

		scoped_fd child_fd = take_fd(&fd);
		fd = openat(child_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return -EACCES;
}

static struct group_name own_name(void)
{
	struct group_name name;
	struct stat st = { 0 };

	(void)stat("/proc/self/ns/pid", &st);
	(void)snprintf(name.text, sizeof(name.text), GROUP_PREFIX "-%ju-%d", (uintmax_t)st.st_ino,
		       getpid());
	return name;
}

/* NOLINTNEXTLINE(misc-no-recursion): CGROUP_DEPTH_MAX bounds it. */
static void remove_tree(int parent_fd, const char *name, unsigned depth)
{
	scoped_dir *dir = depth < CGROUP_DEPTH_MAX ? kernel_list(parent_fd, name) : NULL;

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (entry->d_type == DT_DIR && path_is_name(entry->d_name))
			remove_tree(dirfd(dir), entry->d_name, depth + 1);
	(void)unlinkat(parent_fd, name, AT_REMOVEDIR);
}

/* A daemon that was killed leaves its group behind, empty. */
static void remove_abandoned(int parent_fd, const char *name)
{
	const size_t pid_at = (size_t)(strrchr(name, '-') + 1 - name);
	scoped_dir *dir = kernel_list(parent_fd, ".");

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (strncmp(entry->d_name, name, pid_at) != 0)
			continue;

		pid_t pid = (pid_t)strtol(entry->d_name + pid_at, NULL, 10);
		if (pid == getpid() || (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH))
			remove_tree(parent_fd, entry->d_name, 0);
	}
}

int hierarchy_make_group(int parent_fd)
{
	const struct group_name name = own_name();

	remove_abandoned(parent_fd, name.text);
	if (mkdirat(parent_fd, name.text, 0755) < 0)
		return negative_errno();
	return path_open(parent_fd, name.text, O_RDONLY | O_DIRECTORY, 0);
}

void hierarchy_remove_group(int parent_fd)
{
	remove_tree(parent_fd, own_name().text, 0);
}
