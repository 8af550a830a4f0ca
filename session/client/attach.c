/* Reaching a session: through its daemon, or else by its lock. */
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "session/control/control.h"
#include "session/control/socket.h"
#include "session/state/files.h"

/*
 * A lock's holder may let go, or become a daemon that listens, and no one call waits for either.
 * The usual wait is for a daemon that is just ending, so the first pauses are short.
 */
#define PAUSE_FIRST_NS (NS_PER_MS / 10)
#define PAUSE_MAX_NS (50 * NS_PER_MS)
#define MOMENT_NS (200 * NS_PER_MS)
#define LONG_WAIT_NS (2 * NS_PER_SECOND)
#define DAEMON_END_NS (15 * NS_PER_SECOND) /* it syncs, perhaps behind another program's writes */

#define ANSWER_TIMEOUT_S 5

/* How long to go on trying, while a command has the lock and while a daemon is silent. */
struct patience {
	int64_t busy_ns, silent_ns;
};

static void (*long_wait_notify)(const char *reason);

void session_on_long_wait(void (*notify)(const char *reason))
{
	long_wait_notify = notify;
}

static int call(int socket_fd, const char *name, struct message *request, struct message *reply,
		struct error *err)
{
	scoped_message no_request = { 0 };
	scoped_message no_reply = { 0 };

	if (!request)
		request = &no_request;
	fields_add_string(&request->fields, "request", name);

	/* A daemon that refuses a connection says why before it closes. */
	int r = message_send(socket_fd, request, err);
	if (r < 0 && r != -ECONNRESET)
		return r;
	return message_receive_reply(socket_fd, reply ? reply : &no_reply, err);
}

int session_call(struct session *session, const char *name, struct message *request,
		 struct message *reply, struct error *err)
{
	if (!session_has_daemon(session))
		return error_set(err, ENOTCONN, "session '%s' is not running", session->name);
	return call(session->control_fd, name, request, reply, err);
}

static int ask_state(int socket_fd, struct session_state *ret, struct error *err)
{
	scoped_message reply = { 0 };

	int r = call(socket_fd, "state", NULL, &reply, err);
	if (r < 0)
		return r;

	const char *version = fields_string(&reply.fields, "version");
	*ret = (struct session_state){
		.running = true,
		.started = fields_number(&reply.fields, "started"),
		.commands = fields_number(&reply.fields, "commands"),
		.pid = fields_number(&reply.fields, "pid"),
	};
	(void)snprintf(ret->version, sizeof(ret->version), "%s", version ? version : "");
	return 0;
}

static void set_timeout(int socket_fd, time_t seconds)
{
	struct timeval timeout = { .tv_sec = seconds };

	(void)setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
}

/* A daemon that has answered stays until the connection closes. -ECONNRESET if there is none. */
static int greet(const struct session *session, int *ret_fd, struct session_state *ret_state,
		 struct error *err)
{
	scoped_fd fd = -1;
	pid_t pid = 0;

	int r = control_connect(session->dir_fd, &fd, &pid, err);
	if (r < 0)
		return r;

	set_timeout(fd, ANSWER_TIMEOUT_S);
	r = ask_state(fd, ret_state, err);
	if (r == -ETIMEDOUT || r == -EPROTONOSUPPORT)
		return error_wrap(err, "reach process %d of session '%s'", pid, session->name);
	if (r < 0)
		return r;
	set_timeout(fd, 0);
	*ret_fd = take_fd(&fd);
	return 0;
}

int session_get_state(struct session *session, struct session_state *ret, struct error *err)
{
	scoped_fd fd = -1;

	*ret = (struct session_state){ 0 };
	if (session_has_daemon(session))
		return ask_state(session->control_fd, ret, err);

	int r = greet(session, &fd, ret, err);
	return r == -ECONNRESET ? 0 : r;
}

static int try_lock(struct session *session, enum session_access access, struct error *err)
{
	/* Before too: opening would make the lock again in a directory that is being deleted. */
	if (session_check_present(session, err) < 0)
		return error_result(err);

	scoped_fd fd = session_open_lock(session, err);
	if (fd < 0)
		return fd;

	int r = flock(fd, (access == SESSION_READ ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0 ? errno : 0;
	if (session_check_present(session, err) < 0)
		return error_result(err);
	if (r == EWOULDBLOCK)
		return error_set(err, EBUSY, "session '%s' is in use by another scratchfs command",
				 session->name);
	if (r != 0)
		return error_set(err, r, "lock session '%s': %m", session->name);
	session->lock_fd = take_fd(&fd);
	return 0;
}

static int try_once(struct session *session, enum session_access access, struct error *err)
{
	struct session_state state;

	int r = greet(session, &session->control_fd, &state, err);
	if (r == -ECONNRESET)
		return try_lock(session, access, err);
	return r;
}

/* `run` returns while its daemon is still saving. The next command waits for that as a rule. */
static int64_t time_blocked_ns(const struct session *session, int64_t start_ns)
{
	const int64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;

	if (waited_ns >= MOMENT_NS && waited_ns < DAEMON_END_NS && session_lock_is_daemons(session))
		return 0;
	return waited_ns;
}

static int attach_within(struct session *session, enum session_access access,
			 struct patience patience, struct error *err)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), pause_ns = PAUSE_FIRST_NS;
	void (*notify)(const char *reason) = long_wait_notify;

	for (;;) {
		/* Before the try: after it, the daemon that was in the way may be gone. */
		const int64_t blocked_ns = time_blocked_ns(session, start_ns);
		int r = try_once(session, access, err);
		int64_t waited_ns = r == -EBUSY ? blocked_ns : clock_ns(CLOCK_MONOTONIC) - start_ns;

		if ((r != -EBUSY && r != -ETIMEDOUT) ||
		    waited_ns >= (r == -EBUSY ? patience.busy_ns : patience.silent_ns))
			return r;
		if (notify && waited_ns >= LONG_WAIT_NS)
			take_ptr(notify)(err->message);

		struct timespec pause = timespec_from_ns(pause_ns);
		(void)nanosleep(&pause, NULL);
		pause_ns = MIN(pause_ns + pause_ns / 4, PAUSE_MAX_NS);
	}
}

static int attach(struct session *session, enum session_access access, struct patience patience,
		  struct error *err)
{
	if (session->attachments == 0) {
		int r = attach_within(session, access, patience, err);
		if (r < 0)
			return r;
		session->access = access;
	} else if (access > session->access) {
		return error_set(err, EDEADLK, "session '%s' is open only for reading",
				 session->name);
	}
	session->attachments++;
	return 0;
}

int session_attach(struct session *session, enum session_access access, struct error *err)
{
	return attach(session, access, (struct patience){ INT64_MAX, INT64_MAX }, err);
}

int session_attach_if_responsive(struct session *session, enum session_access access,
				 struct error *err)
{
	return attach(session, access, (struct patience){ INT64_MAX, 0 }, err);
}

int session_try_attach(struct session *session, enum session_access access, struct error *err)
{
	return attach(session, access, (struct patience){ MOMENT_NS, 0 }, err);
}

void session_detach(struct session *session)
{
	if (session->attachments == 0 || --session->attachments > 0)
		return;

	/* A daemon that only this connection kept up is out of reach by the time it answers. */
	if (session_has_daemon(session))
		(void)session_call(session, "leave", NULL, NULL, &(struct error){ 0 });
	close_fd_at(&session->control_fd);
	close_fd_at(&session->lock_fd);
}
