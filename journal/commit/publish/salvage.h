/*
 * salvage.h - giving up on an interrupted commit or undo whose journal is damaged.
 *
 * Nothing can tell how far it got, so the host and the layer stay as they are. The files that it
 * had displaced are kept for the user.
 */
#pragma once

#include "journal/commit/publish/recover.h"

/* Both use only the session's descriptors and id, and wait their turn. */

/* 1 if the session has such a commit, else 0. */
int salvage_is_needed(const struct commit_session *session, struct error *err);

/* Lets commands run again. Adds to `kept` where the files are, from the store's directory. */
int salvage_commit(const struct commit_session *session, struct buffer *kept, struct error *err);
