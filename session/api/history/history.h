/* history.h - what has been done in a workspace and can be taken back. */
#pragma once

#include "journal/commit/publish/history.h" /* for the plain types */
#include "session/state/session.h"

struct history_request {
	const char *workspace; /* canonical; NULL for all */
	const char *session;   /* a name or id, also of one that is gone; NULL for all */
};

/*
 * Fills a zeroed result, which is freed even after a failure. Damaged entries are always listed,
 * since nothing tells whose they are.
 */
int api_history(const struct history_request *request, struct history *result, struct error *err);

/* When the session's latest commit that can be undone was made; 0 if there is none. */
int64_t api_last_commit_ns(const struct session *session);

/* For the verbs: adds the entry of a session that has just been discarded. */
int history_note_discarded(const struct session *session, struct history_entry *entry,
			   struct error *err);
