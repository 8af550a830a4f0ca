#include "session/client/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "session/control/socket.h"

/* An orderly end syncs the layer, which takes a while on a busy machine. */
#define ORDERLY_EXIT_MS 30000
#define FORCED_EXIT_MS 5000

static bool has_event(int fd, short events, int timeout_ms)
{
	struct pollfd event = { fd, events };

	return TEMP_FAILURE_RETRY(poll(&event, 1, timeout_ms)) > 0;
}

/* A pidfd for the process that listens on the control socket. -ECONNRESET if none does. */
static int open_daemon(const struct session *session, struct error *err)
{
	scoped_fd socket_fd = -1;
	pid_t pid = 0;

	int r = control_connect(session->dir_fd, &socket_fd, &pid, err);
	if (r < 0)
		return r;

	/* While the connection stands, the number cannot have passed to another process. */
	scoped_fd fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (fd < 0 && errno != ESRCH)
		return error_set(err, errno, "find the daemon of session '%s': %m", session->name);
	if (fd < 0 || has_event(socket_fd, POLLRDHUP, 0))
		return error_set(err, ECONNRESET, "the session's daemon has gone");
	return take_fd(&fd);
}

static void send_signal(int pidfd, int number)
{
	(void)syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
}

static bool ends_by(int pidfd, int number, enum stop_manner manner)
{
	send_signal(pidfd, number);
	return has_event(pidfd, POLLIN, manner == STOP_BY_FORCE ? FORCED_EXIT_MS : ORDERLY_EXIT_MS);
}

bool daemon_wake(const struct session *session)
{
	scoped_fd pidfd = open_daemon(session, &(struct error){ 0 });

	if (pidfd >= 0)
		send_signal(pidfd, SIGCONT);
	return pidfd != -ECONNRESET;
}

int daemon_terminate(const struct session *session, enum stop_manner manner, struct error *err)
{
	scoped_fd pidfd = open_daemon(session, err);

	if (pidfd < 0)
		return pidfd == -ECONNRESET ? 0 : pidfd;
	if (ends_by(pidfd, SIGTERM, manner) ||
	    (manner == STOP_BY_FORCE && ends_by(pidfd, SIGKILL, manner)))
		return 0;
	err->hint =
		manner == STOP_BY_FORCE
			? "it is stuck in the kernel; look for a mount that hangs"
			: "'scratchfs stop --force' kills it, which loses what it has not saved";
	return error_set(err, ETIMEDOUT, "the daemon of session '%s' does not end", session->name);
}
