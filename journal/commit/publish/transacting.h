/* transacting.h - what running a transaction (transaction.c) and ending it (ending.c) share. */
#pragma once

#include "journal/commit/publish/transaction.h"

/* These hold the layer as it was, for settling after a crash and for undo. */
#define NEW_SNAPSHOT ".commit-new"
#define LAST_SNAPSHOT ".commit-last"

/* The one that holds its journal. */
static inline const char *transaction_directory(const struct transaction *transaction)
{
	return transaction->kind == TRANSACTION_UNDO ? COMMITS_UNDO : COMMITS_NEW;
}

/* Revision 0 drops the snapshot, which need not exist. */
int transaction_set_snapshot(const struct transaction *transaction, const char *name,
			     uint64_t revision, struct error *err);

/* A commit's own; for an undo, the last commit's. */
int transaction_open_stashes(struct transaction *transaction, struct error *err);

/* Both can be repeated. */
int transaction_pause_session(struct transaction *transaction, struct error *err);
void transaction_resume_session(struct transaction *transaction);

/* Syncs the host, and then moves the journal on (J2, J4). */
int transaction_enter(struct transaction *transaction, enum journal_state state, struct error *err);
