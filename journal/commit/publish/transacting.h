/* transacting.h - what running a transaction (transaction.c) and ending it (ending.c) share. */
#pragma once

#include "journal/commit/publish/transaction.h"

/* The one that holds its journal. */
static inline const char *transaction_directory(const struct transaction *transaction)
{
	return transaction->kind == TRANSACTION_UNDO ? COMMITS_UNDO : COMMITS_NEW;
}

/* A commit's own; for an undo, those of the commit that it takes back. */
int transaction_open_stashes(struct transaction *transaction, struct error *err);

/* Adds the directories that away stashes were made in to its span. */
void transaction_note_stashes(struct transaction *transaction);

/* Both can be repeated. */
int transaction_pause_session(struct transaction *transaction, struct error *err);
void transaction_resume_session(struct transaction *transaction);

/* Syncs the host, and then moves the journal on (J2, J4). */
int transaction_enter(struct transaction *transaction, enum journal_state state, struct error *err);
