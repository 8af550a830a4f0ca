/* settle.h - telling the layer what a script has done to the host. */
#pragma once

#include "journal/commit/publish/recover.h"
#include "journal/commit/publish/script.h"

enum settling {
	SETTLE_COMMITTED,   /* the host has the changes */
	SETTLE_UNDONE,	    /* it has given them back */
	SETTLE_ROLLED_BACK, /* it never kept them, but moving its files changed their ctime */
	SETTLE_UNDISCARDED, /* it never had them */
};

int settle(const struct commit_session *session, const struct script *script, enum settling how,
	   struct error *err);
