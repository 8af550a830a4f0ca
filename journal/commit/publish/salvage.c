#include "journal/commit/publish/salvage.h"

#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/transaction.h"

/* Gives 1 if its journal is damaged, and then holds the commit lock. */
static int load_damaged(struct transaction *transaction, int *ret_turn_fd, struct error *err)
{
	const struct commit_session *session = transaction->session;

	if (!commit_lock_is_pending(session->home_fd, session->id))
		return 0;

	int r = commit_lock_take(session->home_fd, ret_turn_fd, err);
	if (r < 0 || !commit_lock_is_pending(session->home_fd, session->id))
		return r;
	return transaction_resume(transaction, &(struct error){ 0 }) == -EBADMSG;
}

int salvage_is_needed(const struct commit_session *session, struct error *err)
{
	scoped_fd commit_lock_fd = -1;
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_COMMIT);

	return load_damaged(&transaction, &commit_lock_fd, err);
}

int salvage_commit(const struct commit_session *session, struct buffer *kept, struct error *err)
{
	scoped_fd commit_lock_fd = -1;
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_COMMIT);

	int r = load_damaged(&transaction, &commit_lock_fd, err);
	return r <= 0 ? r : transaction_abandon(&transaction, kept, err);
}
