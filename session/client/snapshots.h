/*
 * snapshots.h - a session's snapshots as users see them.
 *
 * Those whose names start with a dot belong to the history and to steps, and are never shown.
 */
#pragma once

#include "overlay/store/history.h"
#include "session/client/layer.h"
#include "session/daemon/snapshots.h"

struct snapshot_name {
	char text[SESSION_NAME_MAX + 1];
};

struct snapshot_list {
	struct snapshot *items; /* the oldest first */
	size_t count, capacity;
};

/* Fills a zeroed list. */
int snapshots_of(const struct layer *layer, struct snapshot_list *list, struct error *err);
void snapshot_list_free(struct snapshot_list *list);
#define scoped_snapshot_list scoped(snapshot_list_free) struct snapshot_list

/* "run", "restore" or "manual". */
const char *snapshot_kind(const struct snapshot *snapshot);

/* `name` may be that of a step, as in "step-3". */
int snapshots_find(const struct layer *layer, const char *name, uint64_t *ret_revision,
		   struct error *err);

/* The same, with the name that it has in the store. */
int snapshots_resolve(const struct layer *layer, const char *name, struct snapshot_name *ret_stored,
		      uint64_t *ret_revision, struct error *err);
