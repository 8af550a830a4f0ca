/* Discarding sessions, and bringing them back. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "session/client/client.h"
#include "session/state/files.h"

static int shelve(struct session *session, struct error *err)
{
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	const struct timespec times[2] = { timespec_from_ns(now_ns), timespec_from_ns(now_ns) };

	if (utimensat(session->dir_fd, METADATA_FILE, times, AT_SYMLINK_NOFOLLOW) < 0)
		return error_set(err, errno, "discard session '%s': %m", session->name);

	/* With an older time, a power cut would have the session swept away at once. */
	if (sync_path(session->dir_fd, METADATA_FILE, err) < 0 ||
	    session_move(session, DISCARDED_DIR, err) < 0)
		return error_result(err);
	session->discarded_ns = now_ns;
	return 0;
}

static int unshelve(struct session *session, struct error *err)
{
	int r = session_move(session, LIVE_DIR, err);
	if (r < 0)
		return r;
	session->discarded_ns = 0;
	return sync_path(session->home_fd, LIVE_DIR, err);
}

static int purge(struct session *session, struct error *err)
{
	int r = session_withdraw(session, err);

	return r < 0 ? r : session_delete(session, err);
}

static int while_stopped(struct session *session, int (*act)(struct session *, struct error *),
			 struct error *err)
{
	int r = session_stop_and_lock(session, err);
	if (r < 0)
		return r;

	r = act(session, err);
	session_detach(session);
	home_sweep(session->home_fd);
	return r;
}

/* A session that is gone already, by a race or by --rm, is where these two wanted it. */
int session_discard(struct session *session, struct error *err)
{
	int r = while_stopped(session, shelve, err);

	return r == -ENOENT ? 0 : r;
}

int session_purge(struct session *session, struct error *err)
{
	int r = while_stopped(session, purge, err);

	return r == -ENOENT ? 0 : r;
}

int session_undiscard(struct session *session, struct error *err)
{
	return while_stopped(session, unshelve, err);
}
