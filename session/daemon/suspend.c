#include "session/daemon/suspend.h"

#include "session/daemon/server.h"

/* Closes the daemon in the same locked step that finds it idle, so no command can slip in. */
static int close_if_idle(const struct daemon_call *call, struct error *err)
{
	struct server *server = call->client->server;
	const struct session *session = call->daemon->session;
	scoped_lock(&server->lock);

	if (server->running > 0 || sandbox_has_processes(call->daemon->sandbox)) {
		error_because(err, "commands_running");
		return error_set(err, EBUSY, "commands are running in session '%s'", session->name);
	}
	if (server->holders > 1)
		return error_set(err, EAGAIN, "session '%s' is in use by another scratchfs command",
				 session->name);
	if (server->closed)
		return 0;

	fields_add_decimal(&call->reply->fields, "started", server->started);
	fields_add_decimal(&call->reply->fields, "remove", server->launch.remove_at_end);
	server->suspended = server->stopping = true;
	server_review(server);
	return 0;
}

const struct daemon_service suspend_service = {
	.requests = (const struct daemon_request[]){ { "suspend", close_if_idle }, { 0 } },
};
