/* publish.h - running one operation of a script on the host, and taking it back. */
#pragma once

#include "journal/commit/host/cursor.h"
#include "journal/commit/host/in_use.h"
#include "journal/commit/publish/script.h"
#include "journal/commit/publish/stash.h"

/*
 * -ESTALE if the host no longer has what the script expects, and -EBUSY for a lock that is taken.
 * After any failure the operation may be half done, and op_take_back() mends that.
 */
int op_publish(const struct op *op, const struct stashes *stashes, struct cursor *host,
	       struct error *err);

/* After op_publish(): -ESTALE if a host process is using the file that left, or has written it. */
int op_check_displaced(const struct op *op, const struct stashes *stashes, struct use_check *uses,
		       struct error *err);

/* What op_take_back() returns where the host has changed in the way of it. Nothing was lost. */
#define OP_STRANDED 1

/* Does nothing if the operation has not run. All later ones must have been taken back. */
int op_take_back(const struct op *op, const struct stashes *stashes, struct cursor *host,
		 struct error *err);

/* Whether `found` is the file `expected`, unedited. It ignores ctime, which a rename changes. */
bool is_same_version(const struct fingerprint *found, const struct fingerprint *expected);
