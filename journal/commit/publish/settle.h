/* settle.h - telling the layer what a script has done to the host. */
#pragma once

#include "journal/commit/publish/recover.h"
#include "journal/commit/publish/script.h"

enum settling {
	SETTLE_COMMITTED,   /* the host has the changes, or they are discarded */
	SETTLE_UNDONE,	    /* it has given them back */
	SETTLE_ROLLED_BACK, /* it never kept them, but moving its files changed their ctime */
};

/*
 * Uses up the script's settlements, and does nothing else for a session with no layer. Fills the
 * empty `findings` as overlay_amend() does.
 */
int settle(const struct commit_session *session, struct script *script, enum settling how,
	   struct buffer *findings, struct error *err);

/* Adds a script's settlements to an amendment that takes something back. 0 or -ENOMEM. */
int settle_list_entries(const struct script *script, struct buffer *amendment);
