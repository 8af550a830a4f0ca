/* hold.h - having a session, and the store's commits, to oneself. */
#pragma once

#include "session/client/layer.h"

/* What became of an interrupted commit or undo, for the user. */
struct recovered {
	char session[SESSION_NAME_MAX + 1];
	struct recovery recovery;
};

/* Finishes or rolls back the store's interrupted commit or undo, if any. Fills a zeroed `ret`. */
int hold_recover(struct recovered *ret, struct error *err);

/* Whether that failed only for want of space, which some commands must then go on to make. */
static inline bool hold_lacks_room(const struct error *err)
{
	return err->code == ENOSPC || err->code == EDQUOT;
}

/* Moves what sessions of the first format keep for undoing to the history. */
int hold_migrate(const struct session_list *sessions, struct error *err);

/* Opens a session by its id, even if it has been discarded. */
int hold_find_session(const char *id, struct session **ret, struct error *err);

/* Borrows the session. */
struct commit_session commit_session_without_layer(const struct session *session);

/* session_purge(), with the session's entries in the history but for its commits. */
int hold_purge(struct session *session, struct error *err);

/* The session's lock, or its daemon, and the store's turn to commit. */
struct session_hold {
	struct session *session; /* borrowed; NULL until it is attached */
	int commit_lock_fd;
	struct recovered recovered; /* by hold_take() */
};
#define NO_HOLD ((struct session_hold){ .commit_lock_fd = -1 })

/* Takes both, in the order that recovery does, ending any commit that was interrupted meanwhile. */
int hold_take(struct session_hold *hold, struct session *session, struct error *err);

/* hold_take(), and then the layer for writing. Close that before the hold is released. */
int hold_take_layer(struct session_hold *hold, struct session *session, struct layer **ret,
		    struct error *err);

/* So that a prompt keeps no other commit waiting. */
void hold_yield_turn(struct session_hold *hold);
int hold_regain_turn(struct session_hold *hold, struct error *err);

void hold_release(struct session_hold *hold);
#define scoped_session_hold scoped(hold_release) struct session_hold
