#include "tools/cli/helper.h"

#include <signal.h>
#include <string.h>

#include "base/child.h"

/* A caller may have passed SIGCHLD on as ignored, and then no child's status can be had. */
static void reclaim_children(void)
{
	(void)signal(SIGCHLD, SIG_DFL);
}

int helper_exec(const char *name, char *const *argv, struct error *err)
{
	scoped_buffer path = { 0 };

	int r = helper_find(name, &path, err);
	if (r < 0)
		return r;
	reclaim_children();
	execv(path.data, argv);
	return error_set(err, errno, "execute '%s': %m", path.data);
}

int helper_run(const char *const *argv, struct error *err)
{
	scoped_buffer path = { 0 };

	int r = helper_find(HELPER_NAME, &path, err);
	if (r < 0)
		return r;
	reclaim_children();

	const pid_t pid = child_start(&(struct child_program){ argv, path.data });
	if (pid < 0)
		return error_set(err, pid, "execute '%s': %m", path.data);

	const int status = child_wait(pid);
	return status < 0 ? error_set(err, status, "wait for '%s': %m", path.data) : status;
}
