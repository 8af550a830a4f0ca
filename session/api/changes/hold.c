#include "session/api/changes/hold.h"

#include <stdio.h>
#include <string.h>

#include "base/tree.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/history.h"
#include "session/state/files.h"
#include "session/state/memory.h"

struct commit_session commit_session_without_layer(const struct session *session)
{
	return (struct commit_session){ session->home_fd, session->dir_fd, session->id,
					session->name, session->workspace };
}

int hold_find_session(const char *id, struct session **ret, struct error *err)
{
	scoped_session_list discarded = { 0 };

	int r = session_list(SESSIONS_DISCARDED, NULL, &discarded, err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < discarded.count; i++) {
		if (strcmp(discarded.items[i]->id, id) == 0) {
			*ret = take_ptr(discarded.items[i]);
			return 0;
		}
	}
	return session_open(id, ret, err);
}

/* ---- The first format ---- */

static int migrate(const struct session *session, struct error *err)
{
	const struct commit_session target = commit_session_without_layer(session);
	scoped_fd lock_fd = -1;

	if (!history_has_first_format(session->dir_fd))
		return 0;
	if (commit_lock_take(session->home_fd, &lock_fd, err) < 0 ||
	    history_migrate(&target, err) < 0)
		return error_wrap(err, "move the history of session '%s'", session->name);
	return 0;
}

int hold_migrate(const struct session_list *sessions, struct error *err)
{
	for (size_t i = 0; i < sessions->count; i++)
		if (migrate(sessions->items[i], err) < 0)
			return error_result(err);
	return 0;
}

/*
 * Before a discarded session can be swept away with its last commit. A failure is met again by
 * whatever needs the history.
 */
static void migrate_store(int home_fd)
{
	scoped_session_list live = { 0 }, discarded = { 0 };
	struct error err = { 0 };

	if (faccessat(home_fd, HISTORY_DIR, F_OK, 0) < 0 &&
	    session_list(SESSIONS_DISCARDED, NULL, &discarded, &err) == 0 &&
	    session_list(SESSIONS_LIVE, NULL, &live, &err) == 0 &&
	    hold_migrate(&discarded, &err) == 0 && hold_migrate(&live, &err) == 0)
		(void)mkdirat(home_fd, HISTORY_DIR, S_IRWXU);
}

/* ---- Recovering ---- */

static int recover_session(struct session *session, struct recovered *ret, struct error *err)
{
	scoped_layer *layer = NULL;

	int r = migrate(session, err) ?: layer_open(session, SESSION_WRITE, &layer, err);
	if (r < 0 && r != -ELOST)
		return r;
	*err = (struct error){ 0 };

	const struct commit_session target =
		layer ? layer_commit_session(layer) : commit_session_without_layer(session);
	(void)snprintf(ret->session, sizeof(ret->session), "%s", session->name);
	return commit_recover(&target, &ret->recovery, err);
}

int hold_recover(struct recovered *ret, struct error *err)
{
	char id[COMMIT_SESSION_ID_MAX + 1];
	scoped_session *session = NULL;
	scoped_fd home_fd = -1;

	int r = session_open_home(&home_fd, err);
	if (r < 0 || home_fd < 0)
		return r;
	migrate_store(home_fd);
	if (!commit_find_interrupted(home_fd, id))
		return 0;

	r = hold_find_session(id, &session, err);
	if (session && recover_session(session, ret, err) < 0)
		return error_wrap(err, "recover session '%s' from an interrupted commit",
				  session->name);
	if (r == -ENOENT) {
		*err = (struct error){ 0 };
		(void)snprintf(ret->session, sizeof(ret->session), "%s", id);
		r = commit_recover(&(struct commit_session){ home_fd, -1, id }, &ret->recovery,
				   err);
	}
	return r < 0 ? error_wrap(err, "recover from an interrupted commit") : 0;
}

/* ---- Purging ---- */

static int forget_layer_entries(const struct session *session, struct error *err)
{
	scoped_history history = { 0 };
	scoped_fd lock_fd = -1;

	if (commit_lock_take(session->home_fd, &lock_fd, err) < 0 ||
	    history_load(session->home_fd, &history, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < history.count; i++) {
		const struct history_entry *entry = &history.entries[i];

		if (entry->session_id && strcmp(entry->session_id, session->id) == 0 &&
		    !history_entry_is_published(entry) &&
		    history_remove(session->home_fd, entry->id, err) < 0)
			return error_result(err);
	}
	return 0;
}

/* On a full disk, the layer may have to go before a commit of the first format can move out. */
int hold_purge(struct session *session, struct error *err)
{
	int r = migrate(session, err);

	if (r < 0 && hold_lacks_room(err)) {
		*err = (struct error){ 0 };
		r = session_stop_and_lock(session, err);
		if (r < 0)
			return r;
		(void)tree_remove(session->dir_fd, LAYER_DIR);
		session_detach(session);
		r = migrate(session, err);
	}
	return r ?: session_purge(session, err) ?: forget_layer_entries(session, err);
}

/* ---- Holding ---- */

int hold_take(struct session_hold *hold, struct session *session, struct error *err)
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

int hold_take_layer(struct session_hold *hold, struct session *session, struct layer **ret,
		    struct error *err)
{
	int r = hold_take(hold, session, err);

	return r < 0 ? r : layer_open(session, SESSION_WRITE, ret, err);
}

void hold_yield_turn(struct session_hold *hold)
{
	close_fd_at(&hold->commit_lock_fd);
}

int hold_regain_turn(struct session_hold *hold, struct error *err)
{
	return commit_lock_take_clean(hold->session->home_fd, &hold->commit_lock_fd, err);
}

void hold_release(struct session_hold *hold)
{
	hold_yield_turn(hold);
	if (hold->session)
		session_detach(take_ptr(hold->session));
}
