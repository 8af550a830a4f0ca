#include "sandbox/limits/user_scope.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "base/scope.h"

/* It comes with systemd. PATH is not searched: it may lead into the project. */
#define BUSCTL "/usr/bin/busctl"

#define MOVE_TIMEOUT_NS (5 * NS_PER_SECOND)
#define MOVE_POLL_NS (2 * NS_PER_MS)

static int run_quietly(const char *const *argv)
{
	scoped_fd null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null_fd < 0)
		return negative_errno();

	const int stdio[] = { null_fd, null_fd, null_fd };
	const int status = child_run(&(struct child_program){ argv, .stdio = stdio });
	return status > 0 ? -ECONNREFUSED : status;
}

static int start_unit(const char *unit, const char *pid)
{
	/* clang-format off */
	return run_quietly((const char *const[]){
		BUSCTL, "--user", "--timeout=5", "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))",
		unit, "fail",
		"3", "PIDs", "au", "1", pid,
		     "Delegate", "b", "true",
		     "CollectMode", "s", "inactive-or-failed",
		"0", NULL });
	/* clang-format on */
}

/* The call only queues a job. */
static int await_move(const char *unit)
{
	const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + MOVE_TIMEOUT_NS;
	const struct timespec pause = timespec_from_ns(MOVE_POLL_NS);
	char groups[4 * PATH_MAX];

	while (clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		int r = kernel_read(AT_FDCWD, "/proc/self/cgroup", groups, sizeof(groups));
		if (r < 0 || strstr(groups, unit))
			return r;
		(void)nanosleep(&pause, NULL);
	}
	return -ETIMEDOUT;
}

int user_scope_enter(void)
{
	char pid[sizeof("-2147483648")], unit[sizeof("scratchfs-.scope") + sizeof(pid)];

	(void)snprintf(pid, sizeof(pid), "%d", getpid());
	(void)snprintf(unit, sizeof(unit), "scratchfs-%s.scope", pid);

	int r = start_unit(unit, pid);
	return r < 0 ? r : await_move(unit);
}
