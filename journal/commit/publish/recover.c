#include "journal/commit/publish/recover.h"

#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/transaction.h"

int commit_recover(const struct commit_session *session, struct recovery *ret, struct error *err)
{
	scoped_fd commit_lock_fd = -1;
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_COMMIT);

	*ret = (struct recovery){ .outcome = RECOVERY_NONE };
	int r = commit_lock_take(session->home_fd, &commit_lock_fd, err);
	if (r < 0 || !commit_lock_is_pending(session->home_fd, session->id))
		return r;

	r = transaction_resume(&transaction, err);
	if (r == -EBADMSG)
		error_because(err, "journal_damaged");
	if (r == 0)
		r = commit_lock_clear_pending(session->home_fd, err);
	else if (r > 0)
		r = transaction_end(&transaction, ret, err);
	return r < 0 ? error_wrap(err, "end an interrupted commit") : 0;
}

const char *recovery_describe(enum recovery_outcome outcome)
{
	static const char *const phrases[] = {
		[RECOVERY_NONE] = "found no interrupted commit",
		[RECOVERY_COMMIT_FINISHED] = "finished an interrupted commit",
		[RECOVERY_COMMIT_ROLLED_BACK] = "rolled back an interrupted commit",
		[RECOVERY_UNDO_FINISHED] = "finished an interrupted undo",
		[RECOVERY_UNDO_ROLLED_BACK] = "rolled back an interrupted undo",
	};

	return phrases[outcome];
}
