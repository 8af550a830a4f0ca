/* snapshots.h - taking, listing and deleting snapshots, going back to one, and forking. */
#pragma once

#include "session/client/snapshots.h"

/* Refuses what a user cannot call a snapshot. */
int snapshot_check_name(const char *name, struct error *err);

struct snapshot_request {
	const char *name; /* NULL for one of scratchfs's choosing */
	bool is_deletion;
};

struct snapshot_result {
	struct snapshot_name name;
	uint64_t revision;
};

/* -EEXIST if the name is that of another revision. */
int api_snapshot(struct session *session, const struct snapshot_request *request,
		 struct snapshot_result *result, struct error *err);

/* Fills a zeroed list. */
int api_snapshots(struct session *session, struct snapshot_list *result, struct error *err);

struct restore_result {
	struct snapshot_name before; /* of the state that it left */
	uint64_t entry;		     /* of the history */
	struct error untidy;
};

/*
 * Makes the layer what it was at a snapshot. The daemon of a started session is restarted for that;
 * -EBUSY if any process runs in it. The session must not be attached, and this process must have
 * one thread.
 */
int api_restore(struct session *session, const char *snapshot, struct restore_result *result,
		struct error *err);

struct fork_request {
	const char *name;
	const char *from; /* a snapshot, or NULL for the present */
};

/* Makes a stopped session. */
int api_fork(struct session *parent, const struct fork_request *request, struct session **ret,
	     struct error *err);
