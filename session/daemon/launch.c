#include "session/daemon/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"
#include "session/daemon/server.h"
#include "session/state/files.h"

#define DAEMON_NAME "scratchfsd"

static int compare_fds(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* A pipe that stayed open here would keep the caller's reader waiting for the whole session. */
static int close_inherited(const struct session *session, int client_fd, struct error *err)
{
	int kept[] = { session->dir_fd, session->home_fd, session->lock_fd, client_fd, INT_MAX };
	int first = STDERR_FILENO + 1;

	qsort(kept, ARRAY_SIZE(kept), sizeof(*kept), compare_fds);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		if (first < kept[i] && close_range((unsigned)first, (unsigned)kept[i] - 1, 0) < 0)
			return error_set(err, errno,
					 "close the daemon's inherited descriptors: %m");
		first = kept[i] < INT_MAX ? kept[i] + 1 : INT_MAX;
	}
	return 0;
}

int launch_redirect_stdio(const struct session *session, struct error *err)
{
	scoped_fd null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null_fd < 0)
		return error_set(err, errno, "open /dev/null: %m");

	/* With no room for a log, the session must still start, so that room can be made. */
	scoped_fd log_fd = session_open_file(session, DAEMON_LOG, O_WRONLY | O_CREAT | O_APPEND);
	if (dup2(null_fd, STDIN_FILENO) < 0 || dup2(null_fd, STDOUT_FILENO) < 0 ||
	    dup2(log_fd < 0 ? null_fd : log_fd, STDERR_FILENO) < 0)
		return error_set(err, errno, "redirect the daemon's output: %m");
	return 0;
}

/* The caller's soft limits are for its commands, which get them in another way. */
static void lift_soft_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(resource, &limit);
	}
}

void launch_hide_arguments(void)
{
	scoped_fd fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	scoped_buffer arguments = { 0 };

	if (fd < 0 || io_read_all(fd, SIZE_MAX / 2, &arguments) < 0 || arguments.size == 0)
		return;
	memset(program_invocation_name, 0, arguments.size);
	(void)snprintf(program_invocation_name, arguments.size, DAEMON_NAME);
}

static int leave_caller(const struct session *session, int client_fd, struct error *err)
{
	if (setsid() < 0 || chdir("/") < 0)
		return error_set(err, errno, "detach the daemon: %m");

	(void)prctl(PR_SET_NAME, DAEMON_NAME);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)umask(0); /* the kernel has applied each command's own to the modes that it sends */
	lift_soft_limit(RLIMIT_NOFILE);
	lift_soft_limit(RLIMIT_FSIZE);
	lift_soft_limit(RLIMIT_CPU);

	int r = close_inherited(session, client_fd, err);
	return r < 0 ? r : launch_redirect_stdio(session, err);
}

_Noreturn void daemon_become(struct session *session, const struct daemon_launch *launch,
			     int client_fd)
{
	struct error err = { 0 };

	if (leave_caller(session, client_fd, &err) < 0) {
		(void)message_send_error(client_fd, &err);
		_exit(EXIT_FAILURE);
	}

	/* What one thread frees, as a commit does with a million records, another must reuse. */
	(void)mallopt(M_ARENA_MAX, 1);

	/* A view forks with other threads at work, so what they left here is not ours to tidy. */
	const int status = server_run(session, launch, client_fd);
	if (launch->role == DAEMON_READS)
		_exit(status);
	exit(status);
}
