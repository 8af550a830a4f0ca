#include "session/api/changes/hold.h"

#include "journal/commit/publish/commit_lock.h"
#include <stdio.h>

static int recover_session(struct session *session, struct recovered *ret, struct error *err)
{
	scoped_layer *layer = NULL;

	if (layer_open(session, SESSION_WRITE, &layer, err) < 0)
		return error_result(err);

	const struct commit_session target = layer_commit_session(layer);
	(void)snprintf(ret->session, sizeof(ret->session), "%s", session->name);
	return commit_recover(&target, &ret->recovery, err);
}

int hold_recover(struct recovered *ret, struct error *err)
{
	char id[COMMIT_SESSION_ID_MAX + 1];
	scoped_session *session = NULL;
	scoped_fd home_fd = -1;

	int r = session_open_home(&home_fd, err);
	if (r < 0 || home_fd < 0 || !commit_find_interrupted(home_fd, id))
		return r;

	r = session_open(id, &session, err);
	if (r == -ENOENT)
		r = commit_forget_interrupted(home_fd, id, err);
	else if (r == 0 && recover_session(session, ret, err) < 0)
		return error_wrap(err, "recover session '%s' from an interrupted commit",
				  session->name);
	return r < 0 ? error_wrap(err, "recover from an interrupted commit") : 0;
}

int hold_take(struct hold *hold, struct session *session, struct error *err)
{
	for (bool recovered = false;; recovered = true) {
		int r = session_attach_daemon(session, DAEMON_WRITES, err);
		if (r < 0)
			return r;
		hold->session = session;

		r = hold_regain_turn(hold, err);
		if (r != -EAGAIN || recovered)
			return r;
		hold_release(hold);
		*err = (struct error){ 0 };
		r = hold_recover(&hold->recovered, err);
		if (r < 0)
			return r;
	}
}

int hold_take_layer(struct hold *hold, struct session *session, struct layer **ret,
		    struct error *err)
{
	int r = hold_take(hold, session, err);

	return r < 0 ? r : layer_open(session, SESSION_WRITE, ret, err);
}

void hold_yield_turn(struct hold *hold)
{
	close_fd_at(&hold->commit_lock_fd);
}

int hold_regain_turn(struct hold *hold, struct error *err)
{
	return commit_lock_take_clean(hold->session->home_fd, &hold->commit_lock_fd, err);
}

void hold_release(struct hold *hold)
{
	hold_yield_turn(hold);
	if (hold->session)
		session_detach(take_ptr(hold->session));
}
