#include "git/run/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"

/* Packing the whole history of Linux takes a few minutes. */
#define CPU_SECONDS_MAX 1800

static const char *const devices[] = { "/dev/null", "/dev/urandom" };

static const int refused_calls[] = {
	SCMP_SYS(socket),  SCMP_SYS(socketcall), SCMP_SYS(io_uring_setup),    SCMP_SYS(keyctl),
	SCMP_SYS(add_key), SCMP_SYS(unshare),	 SCMP_SYS(open_by_handle_at),
};

/* Root needs no user namespace, and in one could not read another user's repository. */
static int enter_namespaces(void)
{
	const int kinds = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC;

	return unshare(kinds) < 0 && unshare(CLONE_NEWUSER | kinds) < 0 ? negative_errno() : 0;
}

static int exempt(const char *path, struct mount_attr attributes)
{
	if (mount(path, path, NULL, MS_BIND, NULL) < 0 ||
	    mount_setattr(AT_FDCWD, path, 0, &attributes, sizeof(attributes)) < 0)
		return negative_errno();
	return 0;
}

static int protect_files(const char *writable)
{
	struct mount_attr all = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
				  .propagation = MS_PRIVATE };

	if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &all, sizeof(all)) < 0)
		return negative_errno();
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		int r = exempt(devices[i], (struct mount_attr){ .attr_clr = MOUNT_ATTR_NODEV });
		if (r < 0)
			return r;
	}
	return writable ? exempt(writable, (struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY })
			: 0;
}

static int drop_capabilities(void)
{
	for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
		if (capability != CAP_DAC_READ_SEARCH && prctl(PR_CAPBSET_DROP, capability) < 0)
			return negative_errno();
	return 0;
}

static int refuse_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int r = filter ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(refused_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_calls[i], 0);
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

static int confine(const char *writable)
{
	const struct rlimit cpu = { CPU_SECONDS_MAX, CPU_SECONDS_MAX }, no_core = { 0, 0 };

	(void)setrlimit(RLIMIT_CPU, &cpu); /* it fails only where the limit is lower already */
	(void)setrlimit(RLIMIT_CORE, &no_core);
	return enter_namespaces() ?: protect_files(writable) ?: drop_capabilities() ?: refuse_calls();
}

int confine_call(const char *writable, int (*run)(const void *context), const void *context)
{
	int *shared =
		mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return negative_errno();

	*shared = -ECHILD;
	pid_t pid = fork();
	if (pid == 0) {
		*shared = confine(writable) ?: run(context);
		_exit(EXIT_SUCCESS);
	}

	int r = pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0 ? negative_errno()
									 : *shared;
	(void)munmap(shared, sizeof(int));
	return r;
}
