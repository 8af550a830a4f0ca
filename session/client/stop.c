/* Ending a session, by signals where the control protocol does not reach its daemon. */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "session/client/client.h"
#include "session/control/socket.h"
#include "session/state/files.h"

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

	int r = control_connect(session->dir_fd, CONTROL_SOCKET, &socket_fd, &pid, err);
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

/* Lets a suspended daemon go on. Returns false if the session certainly has none. */
static bool daemon_wake(const struct session *session)
{
	scoped_fd pidfd = open_daemon(session, &(struct error){ 0 });

	if (pidfd >= 0)
		send_signal(pidfd, SIGCONT);
	return pidfd != -ECONNRESET;
}

/* Every version stops on SIGTERM and on SIGINT, which gives its processes no time to end. */
static int daemon_terminate(const struct session *session, enum stop_manner manner,
			    struct error *err)
{
	scoped_fd pidfd = open_daemon(session, err);

	if (pidfd < 0)
		return pidfd == -ECONNRESET ? 0 : pidfd;
	if (ends_by(pidfd, manner == STOP_BY_FORCE ? SIGINT : SIGTERM, manner) ||
	    (manner == STOP_BY_FORCE && ends_by(pidfd, SIGKILL, manner)))
		return 0;
	error_because(err, manner == STOP_BY_FORCE ? "daemon_stuck" : "daemon_slow");
	return error_set(err, ETIMEDOUT, "the daemon of session '%s' does not end", session->name);
}

static bool is_unreachable(int result)
{
	return result == -ETIMEDOUT || result == -EPROTONOSUPPORT;
}

/* Returns once the processes are gone. The daemon may still be saving, or have readers. */
static int stop_once(struct session *session, struct error *err)
{
	int r = session_try_attach(session, SESSION_WRITE, err);

	if (is_unreachable(r)) {
		*err = (struct error){ 0 };
		return daemon_terminate(session, STOP_IN_ORDER, err);
	}
	if (r == 0 && session_has_daemon(session))
		r = session_call(session, "stop", NULL, NULL, err);
	session_detach(session);
	return r == -ECONNRESET || r == -EBUSY ? 0 : r;
}

/* A command that gets in first is stopped in its turn. */
int session_stop_and_lock(struct session *session, struct error *err)
{
	for (;;) {
		if (daemon_wake(session) && stop_once(session, err) < 0)
			return error_result(err);

		int r = session_attach(session, SESSION_WRITE, err);
		if (r < 0 || !session_has_daemon(session))
			return r;
		session_detach(session);
	}
}

int session_stop(struct session *session, enum stop_manner manner, bool *ret_was_running,
		 struct error *err)
{
	struct session_state state;

	*ret_was_running = false;
	if (!daemon_wake(session))
		return 0;

	int r = session_get_state(session, &state, &(struct error){ 0 });
	*ret_was_running = r < 0 || state.running;
	if (r == 0 && state.role != DAEMON_RUNS)
		return 0;
	if ((manner == STOP_BY_FORCE || is_unreachable(r)) &&
	    daemon_terminate(session, manner, err) < 0)
		return error_result(err);
	if (manner == STOP_BY_FORCE)
		return 0;

	r = session_stop_and_lock(session, err);
	session_detach(session);
	return r == -ENOENT ? 0 : r;
}
