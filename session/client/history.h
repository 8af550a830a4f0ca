/*
 * history.h - a session's snapshots: listing them, going back to one, and forking.
 *
 * Those whose names start with a dot belong to undo and undiscard, and are never shown.
 */
#pragma once

#include "overlay/store/history.h"
#include "session/client/layer.h"
#include "session/daemon/snapshots.h"

/* Followed by the revision. */
#define UNNAMED_SNAPSHOT_PREFIX "snapshot-"

struct snapshot_name {
	char text[SESSION_NAME_MAX + 1];
};

struct snapshot_list {
	struct snapshot *items; /* the oldest first */
	size_t count, capacity;
};

/* Fills a zeroed list. */
int history_list(const struct layer *layer, struct snapshot_list *list, struct error *err);
void snapshot_list_free(struct snapshot_list *list);
#define scoped_snapshot_list scoped(snapshot_list_free) struct snapshot_list

/* "run", "restore" or "manual". */
const char *history_kind(const struct snapshot *snapshot);

int history_find(const struct layer *layer, const char *name, uint64_t *ret_revision,
		 struct error *err);

/* Refuses what a user cannot call a snapshot. */
int history_check_name(const char *name, struct error *err);

/*
 * These need a layer that is open for SESSION_WRITE. The first takes NULL for a name of its own
 * choosing, and gives -EEXIST if the name is that of another revision.
 */
int history_take(struct layer *layer, const char *name, struct snapshot_name *ret,
		 struct error *err);
int history_drop(struct layer *layer, const char *name, struct error *err);

/*
 * Takes a snapshot, *ret_before, and then makes the layer what it was at `name`. The daemon of a
 * started session is restarted for that; -EBUSY if any process runs in it. The session must not be
 * attached, and this process must have one thread.
 */
int history_restore(struct session *session, const char *name, struct snapshot_name *ret_before,
		    struct error *err);

/* Makes the stopped session `name` from the layer, or from its snapshot `from` if not NULL. */
int history_fork(const struct layer *layer, const char *from, const char *name,
		 struct session **ret, struct error *err);
