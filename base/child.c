#include "base/child.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/scope.h"

#define STATUS_OF_SIGNAL_ZERO 128

/* Gives a positive errno, as posix_spawn() does. */
static int add_actions(const struct child_program *program, posix_spawn_file_actions_t *actions)
{
	for (int fd = 0; program->stdio && fd <= STDERR_FILENO; fd++) {
		if (program->stdio[fd] < 0)
			continue;

		int code = posix_spawn_file_actions_adddup2(actions, program->stdio[fd], fd);
		if (code != 0)
			return code;
	}
	if (program->closes_other_fds) {
		int code = posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
		if (code != 0)
			return code;
	}
	if (program->directory)
		return posix_spawn_file_actions_addchdir_np(actions, program->directory);
	return 0;
}

pid_t child_start(const struct child_program *program)
{
	scoped(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	scoped(posix_spawnattr_destroy) posix_spawnattr_t attributes;
	const int flags = (program->unblocks_signals ? POSIX_SPAWN_SETSIGMASK : 0) |
			  (program->has_own_session ? POSIX_SPAWN_SETSID : 0);
	sigset_t none;
	pid_t pid;

	(void)sigemptyset(&none);
	(void)posix_spawn_file_actions_init(&actions);
	(void)posix_spawnattr_init(&attributes);
	(void)posix_spawnattr_setsigmask(&attributes, &none);
	(void)posix_spawnattr_setflags(&attributes, (short)flags);

	int code = add_actions(program, &actions);
	if (code != 0)
		return -code;
	code = posix_spawnp(&pid, program->file ?: program->argv[0], &actions, &attributes,
			    (char *const *)program->argv, program->environment ?: environ);
	return code != 0 ? -code : pid;
}

int child_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return negative_errno();
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OF_SIGNAL_ZERO + WTERMSIG(status);
}

int child_run(const struct child_program *program)
{
	const pid_t pid = child_start(program);

	return pid < 0 ? pid : child_wait(pid);
}
