/*
 * recover.h - what a writer does before it can start: after a crash, or in a layer of format 1.
 *
 * Each takes effect in one transaction and destroys nothing before that, so it can be interrupted
 * anywhere and done again. No body may be open.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* Gives each large body of format 1 its sums. Their files stay as they are. */
int migrate_layer(struct store *store, struct error *err);

/* Whether a crash has left files that recover_layer() has to work through. */
bool recovery_is_due(int dir_fd);

/* Sums again the files that were being overwritten, and does again what the log holds. */
int recover_layer(struct store *store, struct error *err);
