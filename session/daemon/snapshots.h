/* snapshots.h - the snapshot before each command, and going back to one. */
#pragma once

#include "session/daemon/daemon.h"

/* Followed by the revision that a restore left behind. */
#define RESTORE_SNAPSHOT_PREFIX "restore-"

/*
 * Both come before the overlay is opened. The first takes a snapshot, of daemon->before_restore,
 * and goes back to `name`. The second holds the layer as the daemon found it.
 */
int history_rewind(struct daemon *daemon, const char *name, struct error *err);
int history_start(struct daemon *daemon, struct error *err);

/* Promises the snapshot of a command that is about to start. */
int history_before_command(struct daemon *daemon, const char *line, struct error *err);

/* Answers the request "restored" with "before". */
extern const struct daemon_service snapshots_service;
