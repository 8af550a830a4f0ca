#include "session/client/suspend.h"

#include "base/clock.h"
#include "session/client/launch.h"

/* How long another client may take to leave, or to start its command. */
#define PAUSE_NS (20 * NS_PER_MS)
#define PAUSES_MAX 250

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
	const struct daemon_launch launch = { DAEMON_RUNS,
					      .remove_at_end = suspension->remove_at_end };

	if (session->attachments == 0 && session_attach_to_run(session, err) < 0)
		return error_result(err);
	if (!session_has_daemon(session) && session_launch(session, &launch, err) < 0)
		return error_result(err);
	return session_call(session, "stay", NULL, NULL, err);
}

int session_resume(struct session *session, const struct suspension *suspension, struct error *err)
{
	int r = suspension->started ? start_again(session, suspension, err) : 0;

	session_detach(session);
	return r;
}
