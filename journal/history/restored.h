/* restored.h - what follows a restore, once the layer has gone back. It needs the commit lock. */
#pragma once

#include "journal/changes/changes.h"
#include "journal/commit/publish/history.h"

/*
 * Adds the entry, whose revisions and label are set, to the history. `source` is the layer as it
 * is now.
 */
int restored_note(const struct commit_session *session, const struct change_source *source,
		  struct history_entry *entry, struct error *err);
