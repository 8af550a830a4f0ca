/*
 * recover.h - what a writer does first after a crash.
 *
 * It removes nothing before it has taken effect, so it can be interrupted anywhere and done again.
 * No body may be open.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* Whether a crash has left files that recover_layer() has to work through. */
bool recovery_is_due(int dir_fd);

/* Sums again what was being overwritten, replays the log, and takes back a change left in part. */
int recover_layer(struct store *store, struct error *err);
