/*
 * links.h - displaced files that have other names on the host.
 *
 * Left in a stash, such a file would count as a link, and edits through its other names would reach
 * it. So a stash keeps a copy instead, and undo looks for the file to link to it again.
 */
#pragma once

#include "journal/commit/publish/script.h"
#include "journal/commit/publish/stash.h"

/* It can be repeated. A file that cannot be copied, such as another user's, stays as it is. */
int links_detach(const struct stashes *stashes, struct error *err);

/*
 * Where the script brings back a copy of a file that is still, unedited, somewhere under
 * `workspace`, puts a link to that in its slot.
 */
int links_rejoin(const struct stashes *stashes, const struct script *script, const char *workspace,
		 struct error *err);
