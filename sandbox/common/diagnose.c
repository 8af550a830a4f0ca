#include "sandbox/common/diagnose.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/common/kernel.h"

static bool in_container(void)
{
	return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0;
}

/* Docker's is docker-default, and Podman's containers-default-VERSION. */
static bool has_container_profile(void)
{
	char label[256];

	return kernel_read(AT_FDCWD, "/proc/self/attr/current", label, sizeof(label)) == 0 &&
	       strstr(label, "-default");
}

static bool setting_is(const char *path, int64_t value)
{
	return kernel_number(AT_FDCWD, path, -1) == value;
}

static bool apparmor_restricts(void)
{
	return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 1);
}

static int blame_apparmor(int code, const char *action, struct error *err)
{
	err->hint = "install scratchfs's AppArmor profile: share/scratchfs/apparmor/scratchfs "
		    "says how, and in the source './dev build' offers to";
	return error_set(err, code, "%s: AppArmor restricts user namespaces on this machine",
			 action);
}

int diagnose_fuse_device(int code, struct error *err)
{
	code = abs(code);
	if (code == EPERM || (code == ENOENT && in_container()))
		err->hint = "start the container with '--device /dev/fuse'";
	else if (code == EACCES)
		err->hint = "distributions ship it with mode 0666: 'sudo chmod 0666 /dev/fuse'";
	else if (code == ENOENT || code == ENODEV || code == ENXIO)
		err->hint = "load the kernel's FUSE module: 'sudo modprobe fuse'";
	return error_set(err, code, "open /dev/fuse: %m");
}

static int diagnose_namespace_limit(const char *action, struct error *err)
{
	if (setting_is("/proc/sys/user/max_user_namespaces", 0)) {
		err->hint = "allow them: 'sudo sysctl user.max_user_namespaces=15000'";
		return error_set(err, ENOSPC, "%s: user.max_user_namespaces is 0", action);
	}
	err->hint = "end some sessions or containers, or raise the limits in /proc/sys/user/";
	return error_set(err, ENOSPC, "%s: too many namespaces exist, or they nest too deep",
			 action);
}

int diagnose_namespaces(int code, struct error *err)
{
	const char *action = "create a user namespace";

	code = abs(code);
	if (code == ENOSPC)
		return diagnose_namespace_limit(action, err);
	if (code == EINVAL)
		err->hint = "use a kernel built with CONFIG_USER_NS and the other namespaces";
	if (code != EPERM && code != EACCES)
		return error_set(err, code, "%s: %m", action);

	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", 0)) {
		err->hint = "allow them: 'sudo sysctl kernel.unprivileged_userns_clone=1'";
		return error_set(err, code, "%s: kernel.unprivileged_userns_clone is 0", action);
	}
	if (kernel_field(AT_FDCWD, "/proc/self/status", "Seccomp:", 0) != 0) {
		err->hint = "start the container with '--security-opt seccomp=unconfined', or run "
			    "scratchfs outside it";
		return error_set(err, code, "%s: a seccomp filter forbids it", action);
	}
	if (apparmor_restricts())
		return blame_apparmor(code, action, err);
	err->hint = "a chroot or a security module forbids it: run scratchfs outside that";
	return error_set(err, code, "%s: %m", action);
}

int diagnose_privilege(int code, const char *action, struct error *err)
{
	code = abs(code);
	if (code == ENOSYS)
		err->hint = "scratchfs needs Linux 5.15 or later, with its mount calls unfiltered";
	if (code != EPERM && code != EACCES)
		return error_set(err, code, "%s: %m", action);

	if (apparmor_restricts() && !has_container_profile())
		return blame_apparmor(code, action, err);
	if (in_container())
		err->hint = "start the container with '--security-opt apparmor=unconfined "
			    "--security-opt seccomp=unconfined'";
	else
		err->hint = "a security module or seccomp filter forbids it: see the kernel's log";
	return error_set(err, code, "%s: %m", action);
}

int diagnose_proc(int code, struct error *err)
{
	if (abs(code) != EPERM)
		return error_set(err, code, "mount /proc: %m");
	err->hint = "start the container with '--security-opt systempaths=unconfined' (Docker) or "
		    "'--security-opt unmask=ALL' (Podman)";
	return error_set(err, code, "mount /proc: parts of the present /proc are covered");
}
