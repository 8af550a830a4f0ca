#include "tools/cli/helper.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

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
	int status;
	pid_t pid;

	int r = helper_find(HELPER_NAME, &path, err);
	if (r < 0)
		return r;
	reclaim_children();
	r = posix_spawn(&pid, path.data, NULL, NULL, (char *const *)argv, environ);
	if (r != 0)
		return error_set(err, r, "execute '%s': %m", path.data);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_set(err, errno, "wait for '%s': %m", path.data);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
