/*
 * journal.h - the record that lets an interrupted commit be finished or rolled back.
 *
 * A journal is one file that holds a script. It is written once, under the name "draft", and from
 * then on only renamed: its name is its state. So there is no tail that a power cut could tear.
 * docs/internals/store.md has the format.
 *
 * Invariants
 *   J1  No host file changes until the journal is sealed.
 *   J2  A journal is sealed only once it, and all that was staged, is synced.
 *   J3  A draft is never read. Damage in a sealed journal is -EBADMSG and a newer format
 *       -EPROTONOSUPPORT: neither is skipped.
 *   J4  What a state says of the host is synced before the journal enters that state.
 */
#pragma once

#include "journal/commit/publish/script.h"

enum journal_state {
	JOURNAL_DRAFT,	   /* or there is none; the host is as it was */
	JOURNAL_SEALED,	   /* operations before the barrier may have run */
	JOURNAL_DETACHED,  /* those have, and later ones may have */
	JOURNAL_PUBLISHED, /* all have: there is no going back */
	JOURNAL_SETTLED,   /* and the layer knows */
};

struct journal {
	int dir_fd; /* borrowed, and open for reading */
	enum journal_state state;
};

/* Writes and syncs the draft. */
int journal_write(const struct journal *journal, const struct script *script, struct error *err);

/* Finds the state and, unless that is JOURNAL_DRAFT, fills the empty script. */
int journal_read(struct journal *journal, struct script *script, struct error *err);

/* Durable when it returns. After a failure, `state` still tells which name the file has. */
int journal_enter(struct journal *journal, enum journal_state state, struct error *err);
