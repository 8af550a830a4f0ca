/*
 * intents.h - the log that makes an fsync cost one sync.
 *
 * Between checkpoints, changes to bodies and notes are gathered in memory. An fsync adds its rows,
 * appends all that as one record, and syncs the log alone. A writer that finds a log after a crash
 * does it all again (recover.h). Each checkpoint starts a new epoch, which is part of every
 * record's checksum, so the log is written over from its start and is never cleared.
 *
 * Whatever the log cannot express, or has no room for, spoils it: the next fsync is a checkpoint.
 *
 * Invariants
 *   INTENT1  A change is gathered after it is made, and a checkpoint drops what is gathered before
 *            it captures. So every change is in the checkpoint or in the log, and doing one again
 *            that is in both changes nothing.
 *   INTENT2  A record's rows name only bodies that have a row or were made in the log.
 *
 * Threads: any may gather. The rest is part of a checkpoint: one at a time.
 */
#pragma once

#include "base/codec.h"
#include "overlay/store/files/files.h"
#include "overlay/store/files/space.h"

#define INTENTS_FILE ((struct file_id){ FILE_INTENTS, 1 })

/* Stored: never renumber. The comments say what else an intent has. */
enum intent_kind {
	INTENT_CREATE = 1, /* body, revision */
	INTENT_BORROW,	   /* body, source */
	INTENT_WRITE,	   /* body, offset, data */
	INTENT_TRUNCATE,   /* body, size */
	INTENT_ALLOCATE,   /* body, mode, offset, size */
	INTENT_NOTE,	   /* key, data */
	INTENT_BATCH,	   /* revision, next_node, mark, step, time_ns; its rows as data */
};

struct intent {
	enum intent_kind kind;
	uint64_t body, source, offset, size;
	uint64_t revision, next_node, mark, step;
	int64_t time_ns;
	int mode;
	struct bytes key, data;
};

struct intents {
	struct files *files;
	struct space *space;
	uint64_t epoch;	     /* 0 until a checkpoint of this process or an earlier one has set it */
	uint64_t length;     /* of the records of this epoch */
	uint64_t length_max; /* 0 until the file is made */
	bool is_wanted;	     /* a session that never calls fsync gathers nothing */
	atomic_bool is_spoiled;

	pthread_mutex_t lock; /* for the rest */
	struct buffer gathered;
	uint32_t round; /* counts checkpoints, from 1 */
	bool is_checkpointing;
};

void intents_init(struct intents *intents, struct files *files, struct space *space);

/* Removes the file, and says so, unless it holds what no checkpoint has. */
bool intents_free(struct intents *intents);

/* Gives the round that it belongs to. */
uint32_t intents_gather(struct intents *intents, const struct intent *intent);
void intents_spoil(struct intents *intents);

/* INTENT2, for a body that was made in that round and has that many names in rows. */
bool intents_can_recreate(struct intents *intents, uint32_t round, uint32_t names);

/* Makes all that is gathered durable. -EAGAIN: only a checkpoint can. */
int intents_sync(struct intents *intents);

/* The epoch that is given at the end is the checkpoint's, or the old one if it wrote nothing. */
void intents_begin_checkpoint(struct intents *intents);
void intents_end_checkpoint(struct intents *intents, uint64_t epoch);

/* Visits each intent of the epoch. A last record that was torn is left out; damage is -EBADMSG. */
int intents_scan(struct intents *intents, int (*visit)(const struct intent *intent, void *context),
		 void *context);
