#include "journal/commit/publish/transaction.h"

#include <malloc.h>

#include "base/fault.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/publish.h"
#include "journal/commit/publish/transacting.h"

#define OWN_MAPPING_BYTES (1 << 20)

int transaction_open_stashes(struct transaction *transaction, struct error *err)
{
	if (transaction->kind == TRANSACTION_COMMIT)
		return stashes_open(&transaction->stashes, transaction->journal.dir_fd, err);

	int r = commits_open(transaction->commits_fd, COMMITS_LAST, &transaction->last_fd);
	if (r < 0)
		return error_set(err, r, "open the commit to undo: %m");
	return stashes_open(&transaction->stashes, transaction->last_fd, err);
}

void transaction_note_stashes(struct transaction *transaction)
{
	for (uint32_t i = 1; i < transaction->stashes.count; i++)
		span_add_directory(&transaction->span, transaction->stashes.items[i].fd, "..");
}

int transaction_pause_session(struct transaction *transaction, struct error *err)
{
	const struct commit_session *session = transaction->session;

	if (transaction->paused || !session->pause_host)
		return 0;

	int r = session->pause_host(session->context, err);
	transaction->paused = r == 0;
	return r;
}

void transaction_resume_session(struct transaction *transaction)
{
	if (transaction->paused)
		transaction->session->resume_host(transaction->session->context);
	transaction->paused = false;
}

void transaction_free(struct transaction *transaction)
{
	transaction_resume_session(transaction);
	script_free(&transaction->script);
	span_free(&transaction->span);
	stashes_close(&transaction->stashes);
	close_fd_at(&transaction->journal.dir_fd);
	close_fd_at(&transaction->last_fd);
	close_fd_at(&transaction->commits_fd);
}

int transaction_begin(struct transaction *transaction, struct history_entry *entry, uint64_t undone,
		      struct error *err)
{
	const struct commit_session *session = transaction->session;

	/* An array that grows in the heap leaves each earlier copy behind; a mapped one moves. */
	(void)mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);

	int r = commit_lock_mark_pending(session->home_fd, session->id, err);
	if (r < 0)
		return r;
	r = commits_make(session->home_fd, COMMITS_DIR, &transaction->commits_fd)
		    ?: commits_make(transaction->commits_fd, transaction_directory(transaction),
				    &transaction->journal.dir_fd);
	if (r < 0)
		return error_set(err, r, "make the commit's directory in the store: %m");

	if ((entry && history_draft(session, entry, transaction->journal.dir_fd, err) < 0) ||
	    (undone && history_withdraw(session->home_fd, undone, transaction->commits_fd,
					COMMITS_LAST, err) < 0))
		return error_result(err);
	transaction->script.sequence = undone ? history_undo_sequence(undone) : 2 * entry->id;
	transaction->script.is_kept = undone && entry;
	return transaction_open_stashes(transaction, err);
}

int transaction_resume(struct transaction *transaction, struct error *err)
{
	int r = commits_open(transaction->session->home_fd, COMMITS_DIR, &transaction->commits_fd);

	if (r == 0)
		r = commits_open(transaction->commits_fd, COMMITS_NEW,
				 &transaction->journal.dir_fd);
	if (r == -ENOENT && transaction->commits_fd >= 0) {
		transaction->kind = TRANSACTION_UNDO;
		r = commits_open(transaction->commits_fd, COMMITS_UNDO,
				 &transaction->journal.dir_fd);
	}
	if (r < 0)
		return r == -ENOENT ? 0 : error_set(err, r, "open the interrupted commit: %m");

	r = journal_read(&transaction->journal, &transaction->script, err);
	if (r < 0)
		return r;

	/* In these states the stashes may be half removed, and only their removal is left. */
	const enum journal_state state = transaction->journal.state;
	if (state == JOURNAL_DRAFT ||
	    (state == JOURNAL_SETTLED && transaction->kind == TRANSACTION_UNDO))
		return 1;
	r = transaction_open_stashes(transaction, err);
	return r < 0 ? r : 1;
}

int transaction_enter(struct transaction *transaction, enum journal_state state, struct error *err)
{
	int r = stashes_sync(&transaction->stashes, err);

	return r < 0 ? r : journal_enter(&transaction->journal, state, err);
}

static int run_ops(struct transaction *transaction, size_t first, size_t end,
		   const struct progress *progress, struct error *err)
{
	const struct script *script = &transaction->script;
	scoped_cursor host = HOST_CURSOR;
	int r = 0;

	for (size_t i = first; r == 0 && i < end; i++) {
		const struct op *op = &script->ops[i];

		if (fault_point("commit.publish") < 0)
			return error_set(err, errno, "write '%s': %m", op->path);
		r = op->kind == OP_BARRIER ? transaction_enter(transaction, JOURNAL_DETACHED, err)
					   : op_publish(op, &transaction->stashes, &host, err);
		if (op->kind == OP_SWAP && !(op->flags & OP_CARRIED))
			span_add_directory(&transaction->span, host.dir_fd, "");
		if (op->flags & OP_LOCK)
			span_add(&transaction->span, op->in.ino);
		if (r == 0)
			r = progress_report(progress, "publishing", i + 1, script->op_count, err);
	}
	return r;
}

/* No process can open a displaced file by its name any more, so what this finds is final. */
static int check_displaced(const struct transaction *transaction, struct error *err)
{
	scoped(use_check_free) struct use_check uses = { 0 };

	for (size_t i = 0; i < transaction->script.op_count; i++)
		if (op_check_displaced(&transaction->script.ops[i], &transaction->stashes, &uses,
				       err) < 0)
			return error_result(err);
	return 0;
}

/* A script starts by taking its locks, and ends by releasing as many. */
static size_t count_locks(const struct script *script)
{
	size_t count = 0;

	while (count < script->op_count / 2 && (script->ops[count].flags & OP_LOCK))
		count++;
	return count;
}

static int seal(struct transaction *transaction, const struct progress *progress, struct error *err)
{
	int r = progress_report(progress, "syncing", 0, 0, err);

	if (r == 0)
		r = journal_write(&transaction->journal, &transaction->script, err);
	return r < 0 ? r : transaction_enter(transaction, JOURNAL_SEALED, err);
}

int transaction_publish(struct transaction *transaction, const struct under_locks *hooks,
			const struct progress *progress, struct error *err)
{
	const size_t locks = count_locks(&transaction->script), end = transaction->script.op_count;

	transaction_note_stashes(transaction);
	if (seal(transaction, progress, err) < 0 ||
	    run_ops(transaction, 0, locks, progress, err) < 0 ||
	    hooks->before(hooks->context, err) < 0 ||
	    transaction_pause_session(transaction, err) < 0 ||
	    run_ops(transaction, locks, end - locks, progress, err) < 0 ||
	    check_displaced(transaction, err) < 0 ||
	    (hooks->after && hooks->after(hooks->context, err) < 0) ||
	    run_ops(transaction, end - locks, end, progress, err) < 0)
		return error_result(err);
	return transaction_enter(transaction, JOURNAL_PUBLISHED, err);
}
