/*
 * sqlite_reads.h - taking back what merely reading a host's SQLite database changes. Private.
 *
 * Locks are not shared with the host, so a connection inside believes that it is the only one. It
 * rebuilds NAME-shm, and when it closes, copies the pages of NAME-wal into the database and removes
 * both. Those changes go to the layer like any other, since the connection relies on them. But they
 * are recognised, and once no process inside has the database locked, all three names follow the
 * host again. Any other change to one of them, such as a transaction, makes all of it stay.
 */
#pragma once

#include "overlay/tree/tree.h"

struct sqlite_change {
	enum {
		SQLITE_CHANGE_MAKE, /* an empty regular file */
		SQLITE_CHANGE_REMOVE,
		SQLITE_CHANGE_WRITE,
		SQLITE_CHANGE_RESIZE, /* to `offset` */
		SQLITE_CHANGE_ATTRIBUTES,
	} kind;
	uint64_t offset;
	const void *data;
	size_t size;
};

struct sqlite_step {
	struct overlay *overlay;
	struct sqlite_read *read; /* NULL unless a reader would make the change */
	unsigned part;
};

/* These surround a change that goes to the layer. Beginning may yield. */
struct sqlite_step sqlite_step_begin(struct overlay *overlay, struct node *dir, const char *name,
				     struct sqlite_change change);
struct sqlite_step sqlite_step_begin_on(struct overlay *overlay, const struct node *node,
					struct sqlite_change change);
void sqlite_step_end(const struct sqlite_step *step);
#define scoped_sqlite_step scoped(sqlite_step_end) maybe_unused const struct sqlite_step

/* ---- These do not yield. ---- */

/* Whether a name is one of three that may be taken back, so that the kernel must not cache it. */
bool sqlite_reads_cover(const struct overlay *overlay, const struct node *dir, const char *name);

/* Takes back the reads that have ended: of the database with that name, or of all. */
void sqlite_reads_end_at(struct overlay *overlay, const struct node *dir, const char *name);
void sqlite_reads_end(struct overlay *overlay);

void sqlite_reads_free(struct overlay *overlay);
