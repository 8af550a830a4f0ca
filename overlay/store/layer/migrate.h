/*
 * migrate.h - from format 1 to format 2, in which large bodies have sums.
 *
 * It only adds rows, in one transaction, so it can be interrupted anywhere and done again.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* For a writer that has just opened the layer. Reads each file that has no sums yet. */
int migrate_layer(struct store *store, struct error *err);
