#include "sandbox/init/root.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/array.h"
#include "base/kernel.h"
#include "base/path.h"
#include "base/scope.h"
#include "sandbox/common/diagnose.h"
#include "sandbox/common/mount.h"
#include "sandbox/common/packet.h"
#include "sandbox/init/init.h"

#define READ_ONLY (MOUNT_INERT | MOUNT_ATTR_RDONLY)
#define WITH_DEVICES (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

const char *const sandbox_mount_points[] = { "/proc", "/dev", "/sys", NULL };

struct filesystem {
	const char *point, *type, *options;
	unsigned attributes;
};

/* Returns the descriptor of the mount. */
static int add_filesystem(int dir_fd, struct filesystem fs)
{
	scoped_fd mount_fd = mount_new(fs.type, fs.type, fs.options, fs.attributes);
	if (mount_fd < 0)
		return mount_fd;

	int r = mount_attach(mount_fd, dir_fd, fs.point);
	return r < 0 ? r : take_fd(&mount_fd);
}

/*
 * Outside the processes' own directories, procfs asks only for uid 0 before it changes a setting,
 * or a file's mode, for the whole machine.
 */
static int cover_proc(int proc_fd, struct error *err)
{
	scoped_dir *dir = kernel_list(proc_fd, ".");

	if (!dir)
		return error_set(err, errno, "list /proc: %m");
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_LNK || name[strspn(name, ".0123456789")] == '\0')
			continue;

		int r = mount_bind(proc_fd, name, proc_fd, name, READ_ONLY);
		if (r < 0)
			return error_set(err, r, "make /proc/%s read-only: %m", name);
	}
	return 0;
}

static int add_proc(int root_fd, unsigned flags, int *ret_last_pid_fd, struct error *err)
{
	scoped_fd proc_fd =
		add_filesystem(root_fd, (struct filesystem){ "proc", "proc", "", MOUNT_INERT });
	if (proc_fd < 0)
		return diagnose_proc(proc_fd, err);

	if (flags & SETUP_NO_CGROUP_NAMESPACES) {
		int r = kernel_write(proc_fd, "sys/user/max_cgroup_namespaces", "0");
		if (r < 0)
			return error_set(err, r, "forbid cgroup namespaces: %m");
	}
	*ret_last_pid_fd = openat(proc_fd, "sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
	return flags & SETUP_REAL_ROOT ? cover_proc(proc_fd, err) : 0;
}

/* A read-only mount lets a device be written, but not its node's mode or times be changed. */
static int add_device(int dev_fd, const char *path, struct error *err)
{
	const char *name = path + strlen("/dev/");
	struct stat st;

	/* One that has been unplugged since is absent here too. */
	if (lstat(path, &st) < 0 || !S_ISCHR(st.st_mode))
		return 0;

	int r = make_parents(dev_fd, name, 0755);
	if (r == 0 && mknodat(dev_fd, name, S_IFREG | 0666, 0) < 0)
		r = negative_errno();
	if (r == 0)
		r = mount_bind(AT_FDCWD, path, dev_fd, name, WITH_DEVICES | MOUNT_ATTR_RDONLY);
	return r < 0 && r != -EEXIST ? error_set(err, r, "bind %s: %m", path) : 0;
}

static int add_devices(int dev_fd, const struct buffer *paths, struct error *err)
{
	static const char *const usual[] = { "/dev/null",   "/dev/zero",    "/dev/full",
					     "/dev/random", "/dev/urandom", "/dev/tty" };

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (add_device(dev_fd, usual[i], err) < 0)
			return error_result(err);
	for (size_t at = 0; at < paths->size; at += strlen(paths->data + at) + 1) {
		if (path_is_within(paths->data + at, "/dev/pts"))
			return error_set(err, EPERM, "%s is a terminal of the host's",
					 paths->data + at);
		if (add_device(dev_fd, paths->data + at, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int add_device_links(int dev_fd, struct error *err)
{
	static const struct {
		const char *name, *target;
	} links[] = {
		{ "fd", "/proc/self/fd" },	 { "stdin", "/proc/self/fd/0" },
		{ "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
		{ "ptmx", "pts/ptmx" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlinkat(links[i].target, dev_fd, links[i].name) < 0)
			return error_set(err, errno, "create /dev/%s: %m", links[i].name);
	return 0;
}

static const struct filesystem device_filesystems[] = {
	{ "pts", "devpts", "mode=620,ptmxmode=666", WITH_DEVICES },
	{ "shm", "tmpfs", "mode=1777", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV },
};

static int add_device_filesystems(int dev_fd, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(device_filesystems); i++) {
		const struct filesystem *fs = &device_filesystems[i];
		scoped_fd mount_fd = mkdirat(dev_fd, fs->point, 0755) < 0
					     ? negative_errno()
					     : add_filesystem(dev_fd, *fs);
		if (mount_fd < 0)
			return error_set(err, mount_fd, "mount /dev/%s: %m", fs->point);
	}
	return 0;
}

static int add_daemon_socket(int dev_fd, int socket_fd, struct error *err)
{
	struct sockaddr_un address = { AF_UNIX };

	strcpy(address.sun_path, basename(SANDBOX_DAEMON_SOCKET));
	if (fchdir(dev_fd) < 0 || bind(socket_fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return error_set(err, errno, "create " SANDBOX_DAEMON_SOCKET ": %m");
	return 0;
}

static int add_dev(int root_fd, const struct dev_contents *dev, struct error *err)
{
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };

	scoped_fd dev_fd = add_filesystem(
		root_fd, (struct filesystem){ "dev", "tmpfs", "mode=755", MOUNT_INERT });
	if (dev_fd < 0)
		return error_set(err, dev_fd, "mount /dev: %m");
	if (add_device_links(dev_fd, err) < 0 || add_device_filesystems(dev_fd, err) < 0 ||
	    add_daemon_socket(dev_fd, dev->socket_fd, err) < 0 ||
	    add_devices(dev_fd, dev->devices, err) < 0)
		return error_result(err);

	/* What was written here would be in no layer, and lost without a word. */
	if (mount_setattr(dev_fd, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0)
		return error_set(err, errno, "make /dev read-only: %m");
	return 0;
}

/* Root may read the host's trace buffers there, and some reads empty them. */
static int cover_tracing(int root_fd, struct error *err)
{
	static const char *const points[] = { "sys/kernel/debug", "sys/kernel/tracing" };

	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		scoped_fd mount_fd = add_filesystem(
			root_fd, (struct filesystem){ points[i], "tmpfs", "mode=700", READ_ONLY });
		if (mount_fd < 0 && mount_fd != -ENOENT)
			return error_set(err, mount_fd, "cover /%s: %m", points[i]);
	}
	return 0;
}

/*
 * A fresh sysfs lists the session's own network devices. The kernel refuses one without a network
 * namespace, or where a container has covered parts of /sys: then the host's will do.
 */
static int add_sys(int root_fd, unsigned flags, struct error *err)
{
	scoped_fd sys_fd =
		add_filesystem(root_fd, (struct filesystem){ "sys", "sysfs", "", READ_ONLY });

	if (sys_fd >= 0) {
		/* Runtimes size their heaps and thread pools by what they read here. */
		int r = mount_bind(AT_FDCWD, "/sys/fs/cgroup", sys_fd, "fs/cgroup", READ_ONLY);
		return r < 0 && r != -ENOENT ? error_set(err, r, "bind /sys/fs/cgroup: %m") : 0;
	}

	int r = mount_bind(AT_FDCWD, "/sys", root_fd, "sys", READ_ONLY);
	if (r < 0)
		return error_set(err, r, "bind /sys: %m");
	return flags & SETUP_REAL_ROOT ? cover_tracing(root_fd, err) : 0;
}

/* This leaves the old root mounted on top of the new one, from where it is detached. */
static int pivot(int root_fd, struct error *err)
{
	if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return error_set(err, errno, "make the session's filesystem the root: %m");
	return 0;
}

int root_enter(int root_fd, const struct dev_contents *dev, unsigned setup_flags,
	       int *ret_last_pid_fd, struct error *err)
{
	/* A lookup starts beneath a mount on "/", so absolute paths still lead to the host. */
	int r = mount_attach(root_fd, AT_FDCWD, "/");
	if (r < 0)
		return error_set(err, r, "attach the session's filesystem: %m");
	if (add_proc(root_fd, setup_flags, ret_last_pid_fd, err) < 0 ||
	    add_dev(root_fd, dev, err) < 0 || add_sys(root_fd, setup_flags, err) < 0)
		return error_result(err);
	return pivot(root_fd, err);
}

/* Takes the descriptor of a detached mount, or of its failure. */
static int replace_mount(const char *path, int mount_fd, struct error *err)
{
	scoped_fd fd = mount_fd;
	int r = fd < 0 ? fd : 0;

	if (r == 0 && umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
		r = negative_errno();
	if (r == 0)
		r = mount_attach(fd, AT_FDCWD, path);
	return r < 0 ? error_set(err, r, "mount %s anew: %m", path) : 0;
}

int root_renew_dev(struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(device_filesystems); i++) {
		const struct filesystem *fs = &device_filesystems[i];
		char path[sizeof("/dev/shm")];

		(void)snprintf(path, sizeof(path), "/dev/%s", fs->point);
		if (replace_mount(path, mount_new(fs->type, fs->type, fs->options, fs->attributes),
				  err) < 0)
			return error_result(err);
	}
	return 0;
}

int root_renew_sys(struct error *err)
{
	static const char cgroups[] = "/sys/fs/cgroup";
	scoped_fd cgroups_fd = mount_copy(AT_FDCWD, cgroups, READ_ONLY);

	if (cgroups_fd < 0 && cgroups_fd != -ENOENT)
		return error_set(err, cgroups_fd, "bind %s: %m", cgroups);

	/* One that was refused at first is refused now, and the host's stays. */
	const int sys_fd = mount_new("sysfs", "sysfs", "", READ_ONLY);
	if (sys_fd == -EPERM)
		return 0;
	if (replace_mount("/sys", sys_fd, err) < 0)
		return error_result(err);

	int r = cgroups_fd < 0 ? 0 : mount_attach(cgroups_fd, AT_FDCWD, cgroups);
	return r < 0 ? error_set(err, r, "bind %s: %m", cgroups) : 0;
}
