/* Reaching a session: through its daemon, or else by its lock. */
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/process.h"
#include "overlay/store/store.h"
#include "session/client/call.h"
#include "session/client/launch.h"
#include "session/control/context.h"
#include "session/state/files.h"

/*
 * A lock's holder may let go, or become a daemon that listens, and no one call waits for either.
 * The usual wait is for a daemon that is just ending, so the first pauses are short.
 */
#define PAUSE_FIRST_NS (NS_PER_MS / 10)
#define PAUSE_MAX_NS (50 * NS_PER_MS)
#define MOMENT_NS (200 * NS_PER_MS)
#define LONG_WAIT_NS (2 * NS_PER_SECOND)
#define DAEMON_END_NS (15 * NS_PER_SECOND)   /* it syncs, perhaps behind another program's writes */
#define DAEMON_START_NS (60 * NS_PER_SECOND) /* after a crash it checks the whole layer */

struct need {
	enum session_access access; /* of the lock, if no daemon serves */
	enum daemon_role role;	    /* the least that serves */
	bool running;		    /* only a running session's daemon serves */
	bool launches;		    /* having taken the lock, start a daemon of that role */
	bool impatient;
};

static void (*long_wait_notify)(const char *reason);

void session_on_long_wait(void (*notify)(const char *reason))
{
	long_wait_notify = notify;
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

static bool wakes(struct session *session)
{
	scoped_message request = { 0 };

	context_describe(&request.fields);
	return session_call(session, "wake", &request, NULL, &(struct error){ 0 }) == 0;
}

static bool serves(struct session *session, const struct need *need)
{
	const struct session_state *daemon = &session->daemon;

	if (need->role == DAEMON_RUNS)
		return daemon->role == DAEMON_RUNS && wakes(session);
	return daemon->running ||
	       (!need->running && daemon->role >= need->role &&
		strcmp(daemon->version, SCRATCHFS_VERSION) == 0 && !fault_is_requested());
}

/* -ECONNRESET if there is no daemon that serves. One that is in the way is told to retire. */
static int try_daemon(struct session *session, const struct need *need, struct error *err)
{
	int r = call_greet(session, &session->control_fd, &session->daemon, err);
	if (r < 0 || serves(session, need))
		return r;

	if (need->access == SESSION_WRITE || session->daemon.role != DAEMON_READS)
		(void)session_call(session, "retire", NULL, NULL, err);
	close_fd_at(&session->control_fd);
	return -ECONNRESET;
}

static bool needs_recovery(const struct session *session)
{
	scoped_fd layer_fd = -1;

	return session_open_layer_dir(session, &layer_fd, &(struct error){ 0 }) == 0 &&
	       store_needs_recovery(layer_fd);
}

/* What a daemon that died had only logged is not in the layer until a writer has opened that. */
static int recover_for_reader(struct session *session, struct error *err)
{
	close_fd_at(&session->lock_fd);
	if (try_lock(session, SESSION_WRITE, err) < 0)
		return error_result(err);

	/* Damage is for the reader to find and report. */
	int r = session_launch(session, &(struct daemon_launch){ DAEMON_WRITES }, err);
	return r == -EBADMSG ? try_lock(session, SESSION_READ, err) : r;
}

static int try_once(struct session *session, const struct need *need, struct error *err)
{
	int r = try_daemon(session, need, err);
	if (r != -ECONNRESET)
		return r;

	r = try_lock(session, need->access, err);
	if (r == 0 && need->access == SESSION_READ && needs_recovery(session))
		r = recover_for_reader(session, err);
	if (r < 0 || !need->launches || session_has_daemon(session))
		return r;
	return session_launch(session, &(struct daemon_launch){ .role = need->role }, err);
}

/* `marker` is the daemon that had the lock just before the try that gave `result`, or 0. */
static bool is_worth_waiting(const struct need *need, int result, pid_t marker, int64_t waited_ns)
{
	if (result == -ETIMEDOUT)
		return !need->impatient && waited_ns < DAEMON_START_NS &&
		       !process_is_suspended(marker);
	if (result != -EBUSY)
		return false;
	return !need->impatient || waited_ns < (marker ? DAEMON_END_NS : MOMENT_NS);
}

static int attach_first(struct session *session, const struct need *need, struct error *err)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), pause_ns = PAUSE_FIRST_NS, waited_ns = 0;
	void (*notify)(const char *reason) = long_wait_notify;

	for (;;) {
		const pid_t marker = session_lock_marker(session);
		struct error failure = { 0 };

		int r = try_once(session, need, &failure);
		if (r == 0)
			return 0;
		if (!is_worth_waiting(need, r, marker, waited_ns)) {
			*err = failure;
			return r;
		}
		if (r == -EBUSY && waited_ns >= LONG_WAIT_NS && process_is_suspended(marker))
			return call_fail_suspended(session, marker, err);
		if (notify && waited_ns >= LONG_WAIT_NS)
			take_ptr(notify)(failure.message);

		struct timespec pause = timespec_from_ns(pause_ns);
		(void)nanosleep(&pause, NULL);
		pause_ns = MIN(pause_ns + pause_ns / 4, PAUSE_MAX_NS);
		waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	}
}

static int attach_again(struct session *session, const struct need *need, struct error *err)
{
	if (need->access > session->access)
		return error_set(err, EDEADLK, "session '%s' is open only for reading",
				 session->name);
	if (!need->launches || session_has_daemon(session))
		return 0;
	return session_launch(session, &(struct daemon_launch){ .role = need->role }, err);
}

static int attach(struct session *session, struct need need, struct error *err)
{
	const bool first = session->attachments == 0;

	int r = first ? attach_first(session, &need, err) : attach_again(session, &need, err);
	if (r < 0)
		return r;
	if (first)
		session->access = need.access;
	session->attachments++;
	return 0;
}

static struct need need_access(enum session_access access, bool impatient)
{
	return (struct need){ access, DAEMON_WRITES, .running = access == SESSION_WRITE,
			      .impatient = impatient };
}

static struct need need_daemon(enum daemon_role role, bool impatient)
{
	return (struct need){ role == DAEMON_READS ? SESSION_READ : SESSION_WRITE, role,
			      .launches = true, .impatient = impatient };
}

int session_attach(struct session *session, enum session_access access, struct error *err)
{
	return attach(session, need_access(access, false), err);
}

int session_try_attach(struct session *session, enum session_access access, struct error *err)
{
	return attach(session, need_access(access, true), err);
}

int session_attach_daemon(struct session *session, enum daemon_role role, struct error *err)
{
	return attach(session, need_daemon(role, false), err);
}

int session_try_attach_daemon(struct session *session, enum daemon_role role, struct error *err)
{
	return attach(session, need_daemon(role, true), err);
}

int session_attach_to_run(struct session *session, struct error *err)
{
	return attach(session, (struct need){ SESSION_WRITE, DAEMON_RUNS }, err);
}

/*
 * A daemon that only this connection kept up is out of reach by the time it answers. One with no
 * sandbox ends quickly, and is waited for, so that nothing writes to the store after its command.
 */
static void leave(struct session *session)
{
	scoped_message reply = { 0 };

	if (session_call(session, "leave", NULL, &reply, &(struct error){ 0 }) == 0 &&
	    fields_number(&reply.fields, "closed") && session->daemon.role != DAEMON_RUNS)
		(void)TEMP_FAILURE_RETRY(read(session->control_fd, &(char){ 0 }, 1));
}

void session_detach(struct session *session)
{
	if (session->attachments == 0 || --session->attachments > 0)
		return;
	if (session_has_daemon(session))
		leave(session);
	close_fd_at(&session->control_fd);
	close_fd_at(&session->lock_fd);
}
