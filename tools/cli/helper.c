#include "tools/cli/helper.h"

#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/array.h"

int helper_find(const char *name, struct buffer *path, struct error *err)
{
	/* Relative to the executable, so that an installed tree can be moved. */
	static const char *const places[] = { ".", LIBEXEC_FROM_BIN };
	char self[PATH_MAX] = "";

	/* The directory is right even if an upgrade has replaced the file, and the name with it. */
	char *slash =
		readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 ? NULL : strrchr(self, '/');
	if (!slash)
		return error_set(err, errno, "find %s: read /proc/self/exe: %m", name);
	*slash = '\0';

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		buffer_truncate(path, 0);
		if (buffer_printf(path, "%s/%s/%s", self, places[i], name) < 0)
			return error_no_memory(err);
		if (access(path->data, X_OK) == 0)
			return 0;
	}
	err->hint = "build or install scratchfs again";
	return error_set(err, ENOENT, "%s is neither in '%s' nor in '%s/%s'", name, self, self,
			 LIBEXEC_FROM_BIN);
}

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
