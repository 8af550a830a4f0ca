/* The end of a transaction, forwards or backwards. A crash may repeat any step of it. */
#include "base/fault.h"
#include "journal/commit/publish/commit_lock.h"
#include "journal/commit/publish/links.h"
#include "journal/commit/publish/publish.h"
#include "journal/commit/publish/settle.h"
#include "journal/commit/publish/transacting.h"
#include "journal/commit/publish/undo_data.h"

/*
 * A pending transaction stops every command. So a last step that harms nothing by failing, and
 * would only fail again, becomes a warning.
 */
static bool is_lasting(int result)
{
	return result == -EACCES || result == -EPERM || result == -EINVAL || result == -EBADMSG ||
	       result == -ESTALE || result == -EOPNOTSUPP;
}

static int give_up(struct error *warning, struct error *err)
{
	*warning = *err;
	*err = (struct error){ 0 };
	return 0;
}

static int tell_layer(struct transaction *transaction, enum settling how, struct error *warning,
		      struct error *err)
{
	scoped_buffer findings = { 0 };

	int r = settle(transaction->session, &transaction->script, how, &findings, err);
	transaction->left_out = findings.size > 0;
	if (!is_lasting(r))
		return r;
	error_because(err, "layer_not_told");
	return give_up(warning, err);
}

/* ---- Going on ---- */

static int settle_published(struct transaction *transaction, struct error *warning,
			    struct error *err)
{
	const bool undo = transaction->kind == TRANSACTION_UNDO;

	if (fault_point("commit.settle") < 0)
		return error_set(err, errno, "update the session: %m");

	int r = links_detach(&transaction->stashes, err);
	if (r == 0)
		r = tell_layer(transaction, undo ? SETTLE_UNDONE : SETTLE_COMMITTED, warning, err);
	return r < 0 ? r : journal_enter(&transaction->journal, JOURNAL_SETTLED, err);
}

static bool is_lack_of_room(int result)
{
	return result == -ENOSPC || result == -EDQUOT;
}

static int enter_history(struct transaction *transaction, struct error *warning, struct error *err)
{
	int r = stashes_bring_home(&transaction->stashes, err);

	if (is_lasting(r) || is_lack_of_room(r)) {
		error_because(err, "originals_left_away");
		r = give_up(warning, err);
	}
	if (r < 0)
		return r;

	r = undo_data_seal(transaction->journal.dir_fd, &transaction->script);
	if (r < 0 && !is_lasting(r) && !is_lack_of_room(r))
		return error_set(err, r, "take checksums of the replaced files: %m");
	return history_enter(transaction->session->home_fd, transaction->commits_fd,
			     transaction_directory(transaction), err);
}

/* The stashes hold what the undo displaced now, and become its own. */
static int take_over_stashes(struct transaction *transaction, struct error *err)
{
	scoped_fd last_fd = -1;

	int r = commits_open(transaction->commits_fd, COMMITS_LAST, &last_fd);
	if (r < 0 && r != -ENOENT)
		return error_set(err, r, "open the commit to undo: %m");
	if (r == 0 && stashes_hand_over(last_fd, transaction->journal.dir_fd, err) < 0)
		return error_result(err);
	stashes_close(&transaction->stashes);
	return stashes_open(&transaction->stashes, transaction->journal.dir_fd, err);
}

static int finish(struct transaction *transaction, struct error *warning, struct error *err)
{
	const bool is_kept = transaction->script.is_kept;

	int r = transaction->journal.state == JOURNAL_PUBLISHED
			? settle_published(transaction, warning, err)
			: 0;
	transaction_resume_session(transaction);
	if (r < 0 || transaction->kind == TRANSACTION_COMMIT)
		return r ?: enter_history(transaction, warning, err);

	if ((is_kept && take_over_stashes(transaction, err) < 0) ||
	    commits_remove(transaction->commits_fd, COMMITS_LAST, err) < 0)
		return error_result(err);
	return is_kept ? enter_history(transaction, warning, err)
		       : commits_remove(transaction->commits_fd, COMMITS_UNDO, err);
}

/* ---- Going back ---- */

struct strandings {
	size_t count;
	const struct op *example;
};

/* How many operations, from the first, may have run. */
static size_t reach(const struct transaction *transaction)
{
	const struct script *script = &transaction->script;

	if (transaction->journal.state == JOURNAL_SEALED)
		for (size_t i = 0; i < script->op_count; i++)
			if (script->ops[i].kind == OP_BARRIER)
				return i;
	return script->op_count;
}

static int take_back_all(struct transaction *transaction, struct strandings *stranded,
			 struct error *err)
{
	scoped_cursor host = HOST_CURSOR;

	for (size_t i = reach(transaction); i-- > 0;) {
		const struct op *op = &transaction->script.ops[i];
		int r = op->kind == OP_BARRIER
				? transaction_enter(transaction, JOURNAL_SEALED, err)
				: op_take_back(op, &transaction->stashes, &host, err);

		if (r < 0)
			return r;
		if (op->kind == OP_SWAP)
			span_add_directory(&transaction->span, host.dir_fd, "");
		if (r == OP_STRANDED && (stranded->count++ == 0 || !stranded->example->out.mode))
			stranded->example = op;
	}
	return stashes_sync(&transaction->stashes, err);
}

/* Takes the stashes out of every later clean-up's way, and says where they are. */
static int keep_stashes(struct transaction *transaction, const struct strandings *stranded,
			struct error *warning, struct error *err)
{
	const struct op *op = stranded->example;
	scoped_buffer place = { 0 };

	int r = commits_rename(transaction->commits_fd,
			       transaction->kind == TRANSACTION_UNDO ? COMMITS_LAST : COMMITS_NEW,
			       commits_kept_name().text, err);
	if (r < 0)
		return r;

	error_format(warning, ESTALE,
		     "left %zu paths as they are, because they have changed since, such as '%s'",
		     stranded->count, op->path);
	if (op->out.mode && stash_locate(&transaction->stashes, op->stash, &place) == 0)
		error_prefix(warning, "an earlier version is kept as '%s/%s'", place.data,
			     slot_name(op->slot).text);
	return 0;
}

static int roll_back(struct transaction *transaction, struct error *warning, struct error *err)
{
	struct strandings stranded = { 0 };

	int r = transaction_pause_session(transaction, err);
	if (r == 0)
		r = take_back_all(transaction, &stranded, err);
	if (r == 0 && transaction->kind == TRANSACTION_COMMIT)
		r = tell_layer(transaction, SETTLE_ROLLED_BACK, warning, err);
	transaction_resume_session(transaction);
	if (r == 0 && stranded.count > 0)
		r = keep_stashes(transaction, &stranded, warning, err);
	return r < 0 ? r : journal_enter(&transaction->journal, JOURNAL_DRAFT, err);
}

/* Puts the commit back in the history, with its stashes as they were before the undo. */
static int put_last_away(struct transaction *transaction, struct error *err)
{
	int r = commits_remove_away_stashes(transaction->commits_fd, COMMITS_LAST, AWAY_COPIED,
					    err);

	stashes_close(&transaction->stashes);
	close_fd_at(&transaction->last_fd);
	if (r == 0)
		r = transaction_open_stashes(transaction, err);
	if (r == -ENOENT) { /* it is there still, or keep_stashes() has taken it */
		*err = (struct error){ 0 };
		return 0;
	}
	if (r < 0 || links_detach(&transaction->stashes, err) < 0)
		return error_result(err);
	return history_enter(transaction->session->home_fd, transaction->commits_fd, COMMITS_LAST,
			     err);
}

static int abandon(struct transaction *transaction, struct error *warning, struct error *err)
{
	int r = 0;

	if (transaction->journal.dir_fd < 0 && transaction->commits_fd < 0)
		return 0;
	if (transaction->journal.state != JOURNAL_DRAFT)
		r = roll_back(transaction, warning, err);
	if (r == 0 && transaction->kind == TRANSACTION_UNDO)
		r = put_last_away(transaction, err);
	return r < 0 ? r
		     : commits_remove(transaction->commits_fd, transaction_directory(transaction),
				      err);
}

static void end_span(struct transaction *transaction)
{
	for (size_t i = 0; i < transaction->script.op_count; i++) {
		span_add(&transaction->span, transaction->script.ops[i].in.ino);
		span_add(&transaction->span, transaction->script.ops[i].out.ino);
	}
	span_end(&transaction->span, transaction->session->dir_fd);
}

int transaction_end(struct transaction *transaction, struct recovery *ret, struct error *err)
{
	const bool undo = transaction->kind == TRANSACTION_UNDO;
	const enum journal_state state = transaction->journal.state;
	int r = 0;

	*ret = (struct recovery){ 0 };
	transaction_note_stashes(transaction);

	/* Whatever failed may have been the sync that makes this state durable. */
	if (transaction->journal.dir_fd >= 0)
		r = journal_enter(&transaction->journal, state, err);
	if (r < 0)
		return r;

	if (state >= JOURNAL_PUBLISHED) {
		ret->outcome = undo ? RECOVERY_UNDO_FINISHED : RECOVERY_COMMIT_FINISHED;
		r = finish(transaction, &ret->warning, err);
	} else {
		ret->outcome = undo ? RECOVERY_UNDO_ROLLED_BACK : RECOVERY_COMMIT_ROLLED_BACK;
		r = abandon(transaction, &ret->warning, err);
	}
	end_span(transaction);
	return r < 0 ? r : commit_lock_clear_pending(transaction->session->home_fd, err);
}

int transaction_conclude(struct transaction *transaction, int result, struct error *warning,
			 struct error *err)
{
	const bool published = transaction->journal.state >= JOURNAL_PUBLISHED;
	struct error failure = { 0 };
	struct recovery ending;

	int r = transaction_end(transaction, &ending, &failure);
	*warning = ending.warning;
	if (r == 0)
		return published ? 0 : result;

	error_because(&failure, "commit_pending");
	if (!published) {
		error_prefix(&failure, "could not roll back yet");
		*warning = failure;
		return result;
	}
	*err = failure;
	return error_wrap(err, "the host has all of its files, but the work could not be wound up");
}

int transaction_abandon(struct transaction *transaction, struct buffer *kept, struct error *err)
{
	const int commits_fd = transaction->commits_fd;
	const struct kept_name name = commits_kept_name();

	if (buffer_printf(kept, COMMITS_DIR "/%s", name.text) < 0)
		return error_no_memory(err);

	/* An undo works on the commit's stashes, which no other undo may trust now. */
	if (transaction->kind == TRANSACTION_UNDO &&
	    renameat(commits_fd, COMMITS_LAST, transaction->journal.dir_fd, COMMITS_LAST) < 0 &&
	    errno != ENOENT)
		return error_set(err, errno, "set the commit aside: %m");

	int r = commits_rename(transaction->commits_fd, transaction_directory(transaction),
			       name.text, err);
	return r < 0 ? r : commit_lock_clear_pending(transaction->session->home_fd, err);
}
