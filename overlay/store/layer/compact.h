/*
 * compact.h - getting back the space that garbage takes in packs.
 *
 * What is still used in the emptiest packs is appended to the current one and synced, its rows are
 * pointed there, and then those packs are removed. A reader that finds its pack gone reads the
 * body's row again. It is part of a checkpoint: one at a time.
 */
#pragma once

#include "overlay/store/layer/internal.h"

/* Whether enough is garbage to be worth reading every body's row. */
bool compaction_is_due(struct store *store);

/* Copies a bounded amount, so more may be due. A failure harms nothing. */
int compact_packs(struct store *store);
