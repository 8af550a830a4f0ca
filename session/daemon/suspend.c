#include "session/daemon/suspend.h"

#include "base/clock.h"
#include "session/client/job.h"
#include "session/daemon/server.h"

/* How long another client may take to leave, or to start its command. */
#define PAUSE_NS (20 * NS_PER_MS)
#define PAUSES_MAX 250

/* ---- The daemon's side ---- */

/* Closes the daemon in the same locked step that finds it idle, so no command can slip in. */
static int close_if_idle(const struct daemon_call *call, struct error *err)
{
	struct server *server = call->client->server;
	const struct session *session = call->daemon->session;
	scoped_lock(&server->lock);

	if (server->running > 0 || sandbox_has_processes(call->daemon->sandbox)) {
		err->hint = "wait for them, or end them with 'scratchfs stop'";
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

/* ---- The command's side ---- */

static int ask_to_close(struct session *session, struct suspension *suspension, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_call(session, "suspend", NULL, &reply, err);
	suspension->started |= r == 0 && fields_number(&reply.fields, "started");
	suspension->remove_at_end |= r == 0 && fields_number(&reply.fields, "remove");
	session_detach(session);
	return r == -ECONNRESET ? 0 : r;
}

int session_suspend(struct session *session, struct suspension *suspension, struct error *err)
{
	const struct timespec pause = timespec_from_ns(PAUSE_NS);

	for (unsigned pauses = 0;;) {
		int r = session_attach(session, SESSION_WRITE, err);
		if (r < 0 || !session_has_daemon(session))
			return r;

		r = ask_to_close(session, suspension, err);
		if (r == -EAGAIN && pauses++ < PAUSES_MAX)
			(void)nanosleep(&pause, NULL);
		else if (r < 0)
			return r == -EAGAIN ? -(err->code = EBUSY) : r;
	}
}

static int start_again(struct session *session, const struct suspension *suspension,
		       struct error *err)
{
	const struct launch launch = { .remove_at_end = suspension->remove_at_end };

	if (session->attachments == 0 && session_attach(session, SESSION_WRITE, err) < 0)
		return error_result(err);
	if (!session_has_daemon(session) && session_launch(session, &launch, err) < 0)
		return error_result(err);
	return session_stay_up(session, err);
}

int session_resume(struct session *session, const struct suspension *suspension, struct error *err)
{
	int r = suspension->started ? start_again(session, suspension, err) : 0;

	session_detach(session);
	return r;
}
