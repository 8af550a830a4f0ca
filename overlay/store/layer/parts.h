/*
 * parts.h - a change that is too large for one transaction (store_begin_parts()).
 *
 * A snapshot holds the revision before it, and goes in the transaction of the last part. A marker
 * file outlasts that snapshot at both ends, so that a crash is known without opening the rows.
 */
#pragma once

#include "overlay/store/layer/internal.h"

#define PARTS_SNAPSHOT ".unfinished"
#define PARTS_MARKER ((struct file_id){ FILE_MARKER, UINT64_MAX })

/* For a recovery: takes back the parts of a change that a crash cut short. It can be repeated. */
int parts_roll_back(struct store *store, struct error *err);
