/*
 * transaction.h - running a script so that it ends all done or all undone.
 *
 * Use: holding the commit lock, transaction_begin(); fill the script and stage its files;
 * transaction_publish(); and, however far that got, transaction_end(). Recovery is
 * transaction_resume() and the same transaction_end(), so failures and crashes share one path.
 */
#pragma once

#include "journal/commit/host/spans.h"
#include "journal/commit/publish/commits.h"
#include "journal/commit/publish/history.h"
#include "journal/commit/publish/journal.h"
#include "journal/commit/publish/progress.h"
#include "journal/commit/publish/recover.h"
#include "journal/commit/publish/stash.h"

enum transaction_kind {
	TRANSACTION_COMMIT,
	TRANSACTION_UNDO,
};

struct transaction {
	const struct commit_session *session;
	enum transaction_kind kind;
	int commits_fd;
	int last_fd; /* for an undo */
	struct journal journal;
	struct stashes stashes;
	struct script script;
	bool left_out; /* the layer could not take back all that an undo returned */
	bool paused;   /* the session waits for the host */
	struct span span;
};

#define TRANSACTION_OF(of_session, of_kind)             \
	((struct transaction){ .session = (of_session), \
			       .kind = (of_kind),       \
			       .commits_fd = -1,        \
			       .last_fd = -1,           \
			       .journal.dir_fd = -1,    \
			       .span = span_begin() })

/* Frees memory and descriptors, and changes nothing on disk. */
void transaction_free(struct transaction *transaction);
#define scoped_transaction scoped(transaction_free) struct transaction

/*
 * `entry` is what it becomes in the history; NULL for an undo that is not to be kept there.
 * `undone` is the id of the entry that an undo takes back.
 */
int transaction_begin(struct transaction *transaction, struct history_entry *entry, uint64_t undone,
		      struct error *err);

/* What the caller has to say while the script's lock files are held. */
struct under_locks {
	int (*before)(void *context, struct error *err); /* the host's first change */
	int (*after)(void *context, struct error *err);	 /* its last; may be NULL */
	void *context;
};

/* Seals the script and runs it. */
int transaction_publish(struct transaction *transaction, const struct under_locks *hooks,
			const struct progress *progress, struct error *err);

/* Loads the session's pending transaction, of either kind. Gives 1, or 0 if none is left. */
int transaction_resume(struct transaction *transaction, struct error *err);

/* Finishes it if all was published, and otherwise rolls it back. If this fails, it is pending. */
int transaction_end(struct transaction *transaction, struct recovery *ret, struct error *err);

/*
 * Ends a transaction whose work gave `result`, with `err` filled if that is negative. Returns 0
 * only if it is all done.
 */
int transaction_conclude(struct transaction *transaction, int result, struct error *warning,
			 struct error *err);

/*
 * Ends one that transaction_resume() could not read, by moving all that it has to a "kept-"
 * directory, whose path from the store's directory is added to `kept`.
 */
int transaction_abandon(struct transaction *transaction, struct buffer *kept, struct error *err);
