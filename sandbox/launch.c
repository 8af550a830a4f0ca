#include "sandbox/launch.h"

#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/child.h"
#include "base/kernel.h"
#include "sandbox/common/diagnose.h"
#include "sandbox/common/mount.h"
#include "sandbox/common/packet.h"
#include "sandbox/identity.h"
#include "sandbox/init/confine.h"
#include "sandbox/limits/cgroup.h"
#include "sandbox/machine.h"

/* Init makes the network namespace itself, while the daemon opens its store. */
#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS)

#define FUSE_DEVICE makedev(10, 229)

struct init_launch {
	const struct sandbox_config *config; /* NULL to stop once privilege has been tried */
	struct sandbox_user user;
};

int machine_open_fuse(int *ret_fd, struct error *err)
{
	scoped_fd fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return diagnose_fuse_device(errno, err);
	if (!S_ISCHR(st.st_mode) || st.st_rdev != FUSE_DEVICE) {
		error_because(err, "not_the_fuse_device");
		return error_set(err, ENODEV, "/dev/fuse is not the FUSE device");
	}
	*ret_fd = take_fd(&fd);
	return 0;
}

/* The kernel wants /dev/fuse opened in the user namespace that mounts it. */
static int mount_fuse(const struct init_launch *launch, int *ret_root_fd, int *ret_fuse_fd,
		      struct error *err)
{
	scoped_buffer options = { 0 };
	scoped_fd fuse_fd = -1;

	if (machine_open_fuse(&fuse_fd, err) < 0)
		return error_result(err);
	if (buffer_printf(&options, "subtype=scratchfs,fd=%d,user_id=%u,group_id=%u,%s", fuse_fd,
			  launch->user.uid, launch->user.gid, launch->config->fuse_options) < 0)
		return error_no_memory(err);

	*ret_root_fd =
		mount_new("fuse", "scratchfs", options.data, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	if (*ret_root_fd < 0)
		return diagnose_privilege(*ret_root_fd, "mount FUSE", err);
	*ret_fuse_fd = take_fd(&fuse_fd);
	return 0;
}

/*
 * A command can execute /proc/self/exe while it is still a fork of init, and so get at the
 * program's file on the host. It must find that file on a read-only mount.
 */
static int protect_program(char path[PATH_MAX], struct error *err)
{
	struct stat running, named;

	if (!realpath("/proc/self/exe", path) || stat("/proc/self/exe", &running) < 0 ||
	    stat(path, &named) < 0)
		return error_set(err, errno, "find scratchfs's own executable: %m");
	if (running.st_dev != named.st_dev || running.st_ino != named.st_ino) {
		error_because(err, "executable_replaced");
		return error_set(err, ESTALE, "'%s' was replaced while it ran", path);
	}

	int r = mount_bind(AT_FDCWD, path, AT_FDCWD, path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
	return r < 0 ? error_set(err, r, "bind '%s': %m", path) : 0;
}

/* Leaves only init's descriptors. Its stdio is a dead pipe, since /dev/null is the host's. */
static int arrange_fds(int *control_fd, int root_fd)
{
	int wanted[] = { -1, -1, -1, [INIT_CONTROL_FD] = *control_fd, [INIT_ROOT_FD] = root_fd };
	const int count = ARRAY_SIZE(wanted);
	int dead[2];

	if (pipe(dead) < 0)
		return negative_errno();
	for (int i = 0; i < count; i++) {
		wanted[i] = fcntl(wanted[i] < 0 ? dead[0] : wanted[i], F_DUPFD, count);
		if (wanted[i] < 0)
			return negative_errno();
	}
	*control_fd = wanted[INIT_CONTROL_FD];
	for (int i = 0; i < count; i++)
		if (dup2(wanted[i], i) < 0)
			return negative_errno();
	*control_fd = INIT_CONTROL_FD;
	close_other_fds((unsigned)count, NULL, 0);
	return 0;
}

static int execute_init(int *control_fd, int root_fd, struct error *err)
{
	const char *libraries = getenv("LD_LIBRARY_PATH");
	scoped_buffer variable = { 0 };
	char path[PATH_MAX], name[] = INIT_NAME;

	if (protect_program(path, err) < 0 || confine_keep_capabilities(err) < 0)
		return error_result(err);
	if (libraries && buffer_printf(&variable, "LD_LIBRARY_PATH=%s", libraries) < 0)
		return error_no_memory(err);

	int r = arrange_fds(control_fd, root_fd);
	if (r < 0)
		return error_set(err, r, "arrange init's descriptors: %m");
	execve(path, (char *[]){ name, NULL }, (char *[]){ variable.data, NULL });
	return error_set(err, errno, "execute '%s' as init: %m", path);
}

static int run_clone(const struct init_launch *launch, int *control_fd, struct error *err)
{
	scoped_fd root_fd = -1;
	scoped_fd fuse_fd = -1;

	/* If the daemon died before this, the wait for its id maps fails. */
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (packet_await_done(*control_fd, "the daemon", NULL, err) < 0)
		return error_result(err);
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return diagnose_privilege(errno, "mount in a user namespace", err);
	if (!launch->config)
		return 0;
	if (mount_fuse(launch, &root_fd, &fuse_fd, err) < 0)
		return error_result(err);

	int r = packet_answer(*control_fd, 0, fuse_fd, err);
	if (r < 0)
		return error_set(err, r, "pass /dev/fuse to the daemon: %m");
	close_fd_at(&fuse_fd);
	return execute_init(control_fd, root_fd, err);
}

/* Like fork(). Being born in a cgroup takes no time, where moving into one takes milliseconds. */
static pid_t clone_into_namespaces(int cgroup_fd)
{
	struct clone_args args = { .flags = NAMESPACES | CLONE_INTO_CGROUP,
				   .exit_signal = SIGCHLD,
				   .cgroup = (uint64_t)cgroup_fd };

	if (cgroup_fd >= 0)
		return (pid_t)syscall(SYS_clone3, &args, sizeof(args));
#ifdef __s390__
	return (pid_t)syscall(SYS_clone, NULL, NAMESPACES | SIGCHLD, NULL, NULL, NULL);
#else
	return (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, NULL, NULL, NULL, NULL);
#endif
}

static int start_clone(const struct init_launch *launch, int cgroup_fd, struct init_process *init,
		       struct error *err)
{
	scoped_fd clone_end = -1;

	int r = packet_pair(&init->control_fd, &clone_end);
	if (r < 0)
		return error_set(err, r, "create a socket for init: %m");

	pid_t pid = clone_into_namespaces(cgroup_fd);
	if (pid < 0)
		return diagnose_namespaces(errno, err);
	if (pid == 0) {
		close_fd_at(&init->control_fd);
		r = run_clone(launch, &clone_end, err);
		(void)packet_answer(clone_end, r, -1, err);
		_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	init->pid = pid;
	return 0;
}

static int release_clone(const struct init_launch *launch, struct init_process *init,
			 int *ret_fuse_fd, struct error *err)
{
	char path[sizeof("/proc/-2147483648")];

	(void)snprintf(path, sizeof(path), "/proc/%d", init->pid);
	scoped_fd process_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (process_fd < 0)
		return error_set(err, errno, "open %s: %m", path);

	int r = identity_map(process_fd, launch->user);
	if (r < 0)
		return diagnose_privilege(r, "map ids in a user namespace", err);
	init->user_namespace_fd = openat(process_fd, "ns/user", O_RDONLY | O_CLOEXEC);
	if (init->user_namespace_fd < 0)
		return error_set(err, errno, "open the session's user namespace: %m");

	(void)packet_answer(init->control_fd, 0, -1, err);
	return packet_await_done(init->control_fd, INIT_DESCRIPTION, ret_fuse_fd, err);
}

int launch_init(const struct sandbox_config *config, const struct cgroup *cgroup,
		struct init_process *init, int *ret_fuse_fd, struct error *err)
{
	const struct init_launch launch = { config, sandbox_user(config->as_root) };

	*init = (struct init_process){ 0, -1, -1 };
	if (start_clone(&launch, cgroup_birthplace_fd(cgroup), init, err) < 0 ||
	    cgroup_adopt(cgroup, init->pid, err) < 0)
		return error_result(err);
	return release_clone(&launch, init, ret_fuse_fd, err);
}

void launch_end(struct init_process *init)
{
	close_fd_at(&init->control_fd);
	close_fd_at(&init->user_namespace_fd);
	if (init->pid > 0) {
		(void)kill(init->pid, SIGKILL);
		(void)child_wait(init->pid);
	}
	init->pid = 0;
}

int machine_try_namespaces(struct error *err)
{
	const struct init_launch launch = { NULL, sandbox_user(false) };
	scoped(launch_end) struct init_process init = { 0, -1, -1 };

	int r = start_clone(&launch, -1, &init, err);
	return r < 0 ? r : release_clone(&launch, &init, NULL, err);
}
