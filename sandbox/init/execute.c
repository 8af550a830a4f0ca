#include "sandbox/init/execute.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/kernel.h"
#include "base/path.h"
#include "sandbox/init/confine.h"

/* A hard limit cannot be raised, so a command that joins a session may get less than it asks. */
static void set_limits(const struct rlimit *wanted)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		if (getrlimit(resource, &limit) < 0)
			continue;
		limit.rlim_max = MIN(limit.rlim_max, wanted[resource].rlim_max);
		limit.rlim_cur = MIN(limit.rlim_max, wanted[resource].rlim_cur);
		(void)setrlimit(resource, &limit);
	}
}

static void set_signals(const struct request_settings *settings)
{
	sigset_t none;

	for (int number = 1; number <= 64; number++)
		(void)signal(number,
			     (settings->ignored_signals >> (number - 1)) & 1 ? SIG_IGN : SIG_DFL);

	/* A shell ignores these within $(...), but they are how a command asks for the terminal. */
	if (settings->flags & REQUEST_TERMINAL) {
		(void)signal(SIGTTIN, SIG_DFL);
		(void)signal(SIGTTOU, SIG_DFL);
	}
	sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static int take_stdio(const struct request_settings *settings, const int *stream_fds,
		      int terminal_fd, struct error *err)
{
	if (setpgid(0, 0) < 0 ||
	    ((settings->flags & REQUEST_FOREGROUND) && tcsetpgrp(terminal_fd, getpid()) < 0))
		return error_set(err, errno, "give the command a process group: %m");
	for (int i = 0; i < STREAM_COUNT; i++)
		if (dup2(stream_fds[i], i) < 0)
			return error_set(err, errno, "give the command its stdio: %m");
	if (close_range(STREAM_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return error_set(err, errno, "close the sandbox's descriptors: %m");
	return 0;
}

/* execvp() says EACCES for a mere directory in PATH that cannot be searched; a shell does not. */
static bool is_in_path(const char *name)
{
	for (const char *dirs = getenv("PATH"); dirs;) {
		const char *colon = strchrnul(dirs, ':');
		scoped_buffer path = { 0 };

		if (buffer_add(&path, dirs, (size_t)(colon - dirs)) == 0 &&
		    path_append(&path, name) == 0 && access(path.data, F_OK) == 0)
			return true;
		dirs = *colon ? colon + 1 : NULL;
	}
	return false;
}

static int explain(const char *name, int code, struct error *err)
{
	const bool searched = !strchr(name, '/');
	const bool exists = *name && (searched ? is_in_path(name) : access(name, F_OK) == 0);

	if (!exists && (strpbrk(name, " =|&;<>") || strcmp(name, "cd") == 0))
		error_because(err, "command_needs_shell");
	if (searched && !exists && (code == ENOENT || code == EACCES || code == ENOTDIR)) {
		error_format(err, ENOENT, "%s: command not found", name);
		return COMMAND_NOT_FOUND;
	}
	if (code == ENOENT && exists)
		error_format(err, code, "%s: its interpreter does not exist", name);
	else
		error_format(err, code, "%s: %m", name);
	return code == ENOENT ? COMMAND_NOT_FOUND : COMMAND_NOT_EXECUTABLE;
}

static bool make_writable(const char *path)
{
	scoped_buffer with_slash = { 0 };

	if (access(path, W_OK | X_OK) == 0)
		return true;
	return buffer_printf(&with_slash, "%s/", path) == 0 &&
	       make_parents(AT_FDCWD, with_slash.data, 0700) == 0 && access(path, W_OK | X_OK) == 0;
}

/* The host's may be in its own /dev/shm, or out of sight. Failing all else, the variable moves. */
static void provide_directory(const char *variable, const char *substitute)
{
	const char *path = getenv(variable);

	if (path && path[0] == '/' && !make_writable(path) && make_writable(substitute))
		(void)setenv(variable, substitute, true);
}

int execute_command(const struct request *request, const int stream_fds[STREAM_COUNT],
		    int terminal_fd, struct error *err)
{
	const struct command *command = &request->command;

	if (take_stdio(&request->settings, stream_fds, terminal_fd, err) < 0 ||
	    confine_command(err) < 0)
		return COMMAND_FAILED;
	set_signals(&request->settings);
	(void)umask(request->settings.umask);

	if (chdir(command->directory) < 0) {
		error_because(err, "directory_gone");
		error_format(err, errno, "enter '%s' in the session: %m", command->directory);
		return COMMAND_FAILED;
	}

	environ = (char **)command->envp;
	provide_directory("TMPDIR", "/tmp");
	provide_directory("XDG_RUNTIME_DIR", "/dev/shm/runtime");
	set_limits(request->settings.limits);
	execvp(command->argv[0], command->argv);
	return explain(command->argv[0], errno, err);
}
