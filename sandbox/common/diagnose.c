#include "sandbox/common/diagnose.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel.h"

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
	error_because(err, "apparmor_restricts");
	return error_set(err, code, "%s: AppArmor restricts user namespaces on this machine",
			 action);
}

int diagnose_fuse_device(int code, struct error *err)
{
	code = abs(code);
	if (code == EPERM || (code == ENOENT && in_container()))
		error_because(err, "container_without_fuse");
	else if (code == EACCES)
		error_because(err, "fuse_device_mode");
	else if (code == ENOENT || code == ENODEV || code == ENXIO)
		error_because(err, "no_fuse_module");
	return error_set(err, code, "open /dev/fuse: %m");
}

static int diagnose_namespace_limit(const char *action, struct error *err)
{
	if (setting_is("/proc/sys/user/max_user_namespaces", 0)) {
		error_because(err, "user_namespaces_limited");
		return error_set(err, ENOSPC, "%s: user.max_user_namespaces is 0", action);
	}
	error_because(err, "too_many_namespaces");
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
		error_because(err, "no_user_namespaces");
	if (code != EPERM && code != EACCES)
		return error_set(err, code, "%s: %m", action);

	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", 0)) {
		error_because(err, "user_namespaces_off");
		return error_set(err, code, "%s: kernel.unprivileged_userns_clone is 0", action);
	}
	if (kernel_field(AT_FDCWD, "/proc/self/status", "Seccomp:", 0) != 0) {
		error_because(err, "container_seccomp");
		return error_set(err, code, "%s: a seccomp filter forbids it", action);
	}
	if (apparmor_restricts())
		return blame_apparmor(code, action, err);
	error_because(err, "namespaces_forbidden");
	return error_set(err, code, "%s: %m", action);
}

int diagnose_privilege(int code, const char *action, struct error *err)
{
	code = abs(code);
	if (code == ENOSYS)
		error_because(err, "no_mount_calls");
	if (code != EPERM && code != EACCES)
		return error_set(err, code, "%s: %m", action);

	if (apparmor_restricts() && !has_container_profile())
		return blame_apparmor(code, action, err);
	if (in_container())
		error_because(err, "container_forbids_mount");
	else
		error_because(err, "mount_forbidden");
	return error_set(err, code, "%s: %m", action);
}

int diagnose_proc(int code, struct error *err)
{
	if (abs(code) != EPERM)
		return error_set(err, code, "mount /proc: %m");
	error_because(err, "container_covers_proc");
	return error_set(err, code, "mount /proc: parts of the present /proc are covered");
}
