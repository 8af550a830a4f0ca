/* The checks of the kernel and its settings. */
#include "sandbox/machine.h"
#include "base/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <sys/utsname.h>

#include "base/scope.h"
#include "sandbox/sandbox.h"
#include "session/api/sandbox/doctor/checks.h"

#define OLDEST_MAJOR 5
#define OLDEST_MINOR 15

/* A session takes only a share of these, and a large project has some thousands of directories. */
#define WATCHES_ENOUGH 16384

int check_kernel(maybe_unused struct examination *exam, struct error *err)
{
	struct utsname system;
	char *rest;

	if (uname(&system) < 0)
		return error_set(err, errno, "ask for the kernel's version: %m");

	long major = strtol(system.release, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
	if (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
		return 0;
	error_because(err, "kernel_too_old");
	return error_set(err, ENOSYS, "Linux %s is older than %d.%d", system.release, OLDEST_MAJOR,
			 OLDEST_MINOR);
}

int check_fuse(maybe_unused struct examination *exam, struct error *err)
{
	scoped_fd fd = -1;

	return machine_open_fuse(&fd, err);
}

int check_namespaces(maybe_unused struct examination *exam, struct error *err)
{
	return machine_try_namespaces(err);
}

int check_landlock(maybe_unused struct examination *exam, struct error *err)
{
	if (sandbox_blocks_abstract_sockets())
		return 0;
	error_because(err, "abstract_sockets_open");
	return check_warn(err, ENOSYS,
			  "on the host's network, commands can reach its abstract sockets (X11's)");
}

int check_inotify(maybe_unused struct examination *exam, struct error *err)
{
	const char *effect = "sessions are slower, since they must ask the host again each second";

	scoped_fd fd = inotify_init1(IN_CLOEXEC);
	if (fd < 0) {
		error_because(err, "no_inotify_instances");
		return check_warn(err, errno, "no inotify instance is left: %s", effect);
	}

	bool spent = inotify_add_watch(fd, "/", IN_CREATE) < 0 && errno == ENOSPC;
	int64_t budget = kernel_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", 0);
	if (!spent && budget >= WATCHES_ENOUGH)
		return 0;
	error_because(err, "few_inotify_watches");
	if (spent)
		return check_warn(err, ENOSPC, "no inotify watch is left: %s", effect);
	return check_warn(err, ENOSPC,
			  "there are only %" PRId64 " inotify watches: in large trees %s", budget,
			  effect);
}
