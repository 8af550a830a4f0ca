/*
 * notes.h - small rows with no revision, kept in memory until a checkpoint takes them.
 *
 * A session that has only read has notes but no database. Making one would cost it several syncs,
 * so its notes go to a plain file instead, which is not synced and is ignored if it is damaged.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "overlay/store/db/db.h"

#define NOTES_FILE_NAME "notes"
#define NOTES_IN_FILE_MAX 4096 /* so that loading the file costs under a millisecond */

struct notes {
	pthread_mutex_t lock; /* for all of it */
	struct table table;
	bool has_news; /* since the last copy */
};

int notes_init(struct notes *notes);
void notes_free(struct notes *notes);
size_t notes_count(struct notes *notes);

/* -ENOENT if there is no such row, in memory or in the db. */
int notes_get(struct notes *notes, struct db *_Atomic *db, const struct encoding *key,
	      struct encoding *ret);

/* An empty value deletes the row. */
int notes_put(struct notes *notes, struct bytes key, struct bytes value);

/* Copies them all, and says whether any was put since the last copy. */
int notes_copy(struct notes *notes, struct buffer *copy, bool *ret_has_news);

/* Puts a copy into the db; once that is committed, those that have not changed can go. */
int notes_write(const struct buffer *copy, struct txn *txn);
void notes_forget(struct notes *notes, const struct buffer *copy);

int notes_save_file(const struct buffer *copy, int dir_fd);
int notes_load_file(struct notes *notes, int dir_fd);
