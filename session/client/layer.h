/*
 * layer.h - reading and amending a session's layer from outside.
 *
 * The layer is read in this process, at one revision that cannot change while it is open. With a
 * daemon the session goes on meanwhile; with none, no command starts until layer_close().
 * Only a daemon changes it, so opening it for SESSION_WRITE starts one if there is none.
 * A process has a session's layer open once at a time.
 */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"
#include "journal/commit/publish/recover.h"
#include "overlay/store/store.h"
#include "session/client/client.h"

/* Callers only read the fields. */
struct layer {
	struct session *session;
	struct store *store; /* only to be read */
	uint64_t revision;
	bool commands_running;
	struct policy *policy; /* the stored one */
	int dir_fd;
};

/* Attaches the session, which it borrows. */
int layer_open(struct session *session, enum session_access access, struct layer **ret,
	       struct error *err);

/* Accepts NULL. */
void layer_close(struct layer *layer);

static inline void layer_close_at(struct layer **layer)
{
	layer_close(*layer);
}
#define scoped_layer scoped(layer_close_at) struct layer

/*
 * overlay_set_snapshot(), in the daemon. It needs SESSION_WRITE. `revision`
 * is the layer's, or one that a snapshot holds.
 */
int layer_set_snapshot(struct layer *layer, const char *name, uint64_t revision, struct error *err);

/*
 * What a commit needs of the layer, which it borrows. After an amendment the layer's own revision
 * stays as it is: open it again to see the result.
 */
struct commit_session layer_commit_session(struct layer *layer);

/* changes_load() of the layer, which the list borrows. */
int layer_load_changes(const struct layer *layer, struct change_list **ret, struct error *err);

/*
 * For a layer that was opened for reading and found to have no changes: deletes its session, now or
 * when its daemon ends. A session stays if it was named, started or amended, if it has detached
 * commands, or if any command has run since the layer was opened. Close the layer next.
 */
int layer_drop_session(struct layer *layer, struct error *err);
