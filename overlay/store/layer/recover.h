/*
 * recover.h - what a writer does first after a crash.
 *
 * It takes effect in one transaction and removes nothing before that, so it can be interrupted
 * anywhere and done again. No body may be open.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* Whether a crash has left files that recover_layer() has to work through. */
bool recovery_is_due(int dir_fd);

/* Sums again the files that were being overwritten, and does again what the log holds. */
int recover_layer(struct store *store, struct error *err);
