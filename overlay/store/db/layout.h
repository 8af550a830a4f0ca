/*
 * layout.h - the layer's directory: its database, the format that it is in, and its seal.
 *
 * The database is built under another name and renamed into place, so it is there whole or not at
 * all. A writer breaks the seal when it opens, and sets it again if it closes with all in order.
 * The seal records the data file's identity and times, so an intact one means that nobody has
 * crashed or written to that file since, and the next writer need not read it through.
 */
#pragma once

#include "base/error.h"
#include "overlay/store/db/schema.h"

#define LAYOUT_ROWS_NAME "rows"

enum seal_state {
	SEAL_ABSENT,  /* a writer is at work, or crashed */
	SEAL_TOUCHED, /* it closed in order, but the file was copied or changed afterwards */
	SEAL_INTACT,
};

/* Refuses a filesystem on which LMDB's locks and mappings cannot be trusted. */
int layout_check_filesystem(int dir_fd, struct error *err);

/* Opens the database's directory if its format is known. -ENOENT if the layer has none. */
int layout_open_rows(int dir_fd, int *ret_fd, struct error *err);

/* Names the present format in a layer that has an earlier one, durably. */
int layout_raise_format(int dir_fd);

/* Of the database's file; all 0 if there is none. */
struct fingerprint layout_rows_version(int dir_fd);

/* `ret_transaction` is the last that was committed before sealing, or 0. */
enum seal_state layout_read_seal(int dir_fd, uint64_t *ret_transaction);
void layout_break_seal(int dir_fd);
void layout_seal(int dir_fd, uint64_t transaction);

/* Starts an empty database beside any that the layer has. */
int layout_begin_rows(int dir_fd, struct db **ret);

/*
 * Puts it in place, for good once the caller has synced the directory. One that was there stays as
 * `old_name`; pass NULL if none was.
 */
int layout_publish_rows(int dir_fd, const char *old_name);
