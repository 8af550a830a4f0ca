#include "tools/cli/commit/hold.h"

#include "journal/commit/publish/commit_lock.h"
#include "tools/cli/select.h"

int hold_take(struct hold *hold, struct session *session, struct error *err)
{
	for (bool recovered = false;; recovered = true) {
		int r = session_attach(session, SESSION_WRITE, err);
		if (r < 0)
			return r;
		hold->session = session;

		r = hold_regain_turn(hold, err);
		if (r != -EAGAIN || recovered)
			return r;
		hold_release(hold);
		*err = (struct error){ 0 };
		r = cli_recover(err);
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
