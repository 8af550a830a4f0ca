#include "session/client/call.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/process.h"
#include "session/control/socket.h"
#include "session/state/files.h"

struct daemon_connection {
	const struct session *session;
	int fd;
	pid_t pid;
	unsigned patience_s;
};

int call_fail_suspended(const struct session *session, pid_t pid, struct error *err)
{
	error_because(err, "daemon_suspended");
	return error_set(err, ETIMEDOUT, "the daemon of session '%s', process %d, is suspended",
			 session->name, pid);
}

static int await_reply(const struct daemon_connection *to, struct error *err)
{
	struct pollfd reply = { to->fd, POLLIN };

	for (unsigned waited_s = 0, suspended_s = 0; waited_s < to->patience_s; waited_s++) {
		if (TEMP_FAILURE_RETRY(poll(&reply, 1, 1000)) != 0)
			return 0;
		suspended_s = process_is_suspended(to->pid) ? suspended_s + 1 : 0;
		if (suspended_s == SUSPENDED_PATIENCE_S)
			return call_fail_suspended(to->session, to->pid, err);
	}
	error_because(err, "daemon_silent");
	return error_set(err, ETIMEDOUT, "the daemon of session '%s', process %d, does not answer",
			 to->session->name, to->pid);
}

static int call(const struct daemon_connection *to, const char *name, struct message *request,
		struct message *reply, struct error *err)
{
	scoped_message no_request = { 0 };
	scoped_message no_reply = { 0 };

	if (!request)
		request = &no_request;
	fields_add_string(&request->fields, "request", name);

	/* A daemon that refuses a connection says why before it closes. */
	int r = message_send(to->fd, request, err);
	if (r < 0 && r != -ECONNRESET)
		return r;
	if (await_reply(to, err) < 0) {
		/* A late reply must not pass for that of the next request. */
		(void)shutdown(to->fd, SHUT_RDWR);
		return error_result(err);
	}
	return message_receive_reply(to->fd, reply ?: &no_reply, err);
}

int session_call(struct session *session, const char *name, struct message *request,
		 struct message *reply, struct error *err)
{
	const struct daemon_connection to = { session, session->control_fd, session->daemon.pid,
					      UINT_MAX };

	if (!session_has_daemon(session))
		return error_set(err, ENOTCONN, "session '%s' is not running", session->name);
	return call(&to, name, request, reply, err);
}

struct session_state call_parse_state(const struct fields *reply)
{
	struct session_state state = {
		.started = fields_number(reply, "started"),
		.commands = fields_number(reply, "commands"),
		.touches = fields_number(reply, "touches"),
		.role = (enum daemon_role)fields_number(reply, "role"),
		.pid = (pid_t)fields_number(reply, "pid"),
	};

	state.running = state.started || state.commands > 0;
	(void)snprintf(state.version, sizeof(state.version), "%s",
		       fields_string(reply, "version") ?: "");
	return state;
}

int call_greet(const struct session *session, int *ret_fd, struct session_state *ret_state,
	       struct error *err)
{
	scoped_message reply = { 0 };
	scoped_fd fd = -1;
	pid_t pid = 0;

	if (control_connect(session->dir_fd, CONTROL_SOCKET, &fd, &pid, err) < 0)
		return error_result(err);

	int r = call(&(struct daemon_connection){ session, fd, pid, GREETING_PATIENCE_S }, "state",
		     NULL, &reply, err);
	if (r == -EPROTONOSUPPORT)
		return error_wrap(err, "reach process %d of session '%s'", pid, session->name);
	if (r < 0)
		return r;
	*ret_state = call_parse_state(&reply.fields);
	*ret_fd = take_fd(&fd);
	return 0;
}

int session_get_state(struct session *session, struct session_state *ret, struct error *err)
{
	scoped_fd fd = -1;

	*ret = (struct session_state){ 0 };
	int r = call_greet(session, &fd, ret, err);
	return r == -ECONNRESET ? 0 : r;
}
