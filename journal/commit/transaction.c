#include "journal/commit/transaction.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/tree.h"
#include "journal/commit/links.h"
#include "journal/commit/publish.h"
#include "journal/commit/settle.h"
#include "journal/commit/turn.h"

#define NEW "new"
#define LAST "last"
#define UNDO "undo"

/* These hold the layer as it was, for settling after a crash and for undo. */
#define NEW_SNAPSHOT ".commit-new"
#define LAST_SNAPSHOT ".commit-last"

static const char *directory_name(const struct transaction *transaction)
{
	return transaction->kind == TRANSACTION_UNDO ? UNDO : NEW;
}

struct kept_name {
	char text[sizeof("kept--9223372036854775808")];
};

static struct kept_name kept_name(int64_t time_ns)
{
	struct kept_name name;

	(void)snprintf(name.text, sizeof(name.text), "kept-%" PRId64, time_ns);
	return name;
}

static int open_directory(int dir_fd, const char *name, int *ret_fd)
{
	int fd = path_open(dir_fd, name, O_RDONLY | O_DIRECTORY, 0);

	if (fd < 0)
		return fd;
	*ret_fd = fd;
	return 0;
}

static int make_directory(int dir_fd, const char *name, int *ret_fd)
{
	if ((mkdirat(dir_fd, name, S_IRWXU) < 0 && errno != EEXIST) || fsync(dir_fd) < 0)
		return negative_errno();
	return open_directory(dir_fd, name, ret_fd);
}

static int set_snapshot(const struct transaction *transaction, const char *name, uint64_t revision,
			struct error *err)
{
	const struct commit_session *session = transaction->session;
	struct error failure = { 0 };

	int r = session->set_snapshot(session->context, name, revision, &failure);
	if (r == 0 || (r == -ENOENT && revision == 0))
		return 0;
	*err = failure;
	return r;
}

static int open_stashes(struct transaction *transaction, struct error *err)
{
	if (transaction->kind == TRANSACTION_COMMIT)
		return stashes_open(&transaction->stashes, transaction->journal.dir_fd, err);

	int r = open_directory(transaction->commits_fd, LAST, &transaction->last_fd);
	if (r < 0)
		return error_set(err, r, "open the last commit: %m");
	return stashes_open(&transaction->stashes, transaction->last_fd, err);
}

static int pause_session(struct transaction *transaction, struct error *err)
{
	const struct commit_session *session = transaction->session;

	if (transaction->paused || !session->pause_host)
		return 0;

	int r = session->pause_host(session->context, err);
	transaction->paused = r == 0;
	return r;
}

static void resume_session(struct transaction *transaction)
{
	if (transaction->paused)
		transaction->session->resume_host(transaction->session->context);
	transaction->paused = false;
}

void transaction_free(struct transaction *transaction)
{
	resume_session(transaction);
	script_free(&transaction->script);
	stashes_close(&transaction->stashes);
	close_fd_at(&transaction->journal.dir_fd);
	close_fd_at(&transaction->last_fd);
	close_fd_at(&transaction->commits_fd);
}

int transaction_begin(struct transaction *transaction, struct error *err)
{
	const struct commit_session *session = transaction->session;

	int r = turn_mark_pending(session->home_fd, session->id, err);
	if (r < 0)
		return r;
	r = make_directory(session->dir_fd, COMMITS_DIR, &transaction->commits_fd);
	if (r == 0)
		r = make_directory(transaction->commits_fd, directory_name(transaction),
				   &transaction->journal.dir_fd);
	if (r < 0)
		return error_set(err, r, "make the commit's directory in the store: %m");
	if (transaction->kind == TRANSACTION_COMMIT)
		r = set_snapshot(transaction, NEW_SNAPSHOT, transaction->script.revision, err);
	return r < 0 ? r : open_stashes(transaction, err);
}

int transaction_resume(struct transaction *transaction, struct error *err)
{
	int r = open_directory(transaction->session->dir_fd, COMMITS_DIR, &transaction->commits_fd);

	if (r == 0)
		r = open_directory(transaction->commits_fd, NEW, &transaction->journal.dir_fd);
	if (r == -ENOENT && transaction->commits_fd >= 0) {
		transaction->kind = TRANSACTION_UNDO;
		r = open_directory(transaction->commits_fd, UNDO, &transaction->journal.dir_fd);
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
	r = open_stashes(transaction, err);
	return r < 0 ? r : 1;
}

/* J2, J4 */
static int sync_and_enter(struct transaction *transaction, enum journal_state state,
			  struct error *err)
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
		r = op->kind == OP_BARRIER ? sync_and_enter(transaction, JOURNAL_DETACHED, err)
					   : op_publish(op, &transaction->stashes, &host, err);
		if (r == 0)
			r = progress_report(progress, "publishing", i + 1, script->op_count, err);
	}
	return r;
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
	return r < 0 ? r : sync_and_enter(transaction, JOURNAL_SEALED, err);
}

int transaction_publish(struct transaction *transaction, const struct under_locks *hooks,
			const struct progress *progress, struct error *err)
{
	const size_t locks = count_locks(&transaction->script), end = transaction->script.op_count;

	int r = seal(transaction, progress, err);
	if (r == 0)
		r = run_ops(transaction, 0, locks, progress, err);
	if (r == 0)
		r = hooks->before(hooks->context, err);
	if (r == 0)
		r = pause_session(transaction, err);
	if (r == 0)
		r = run_ops(transaction, locks, end - locks, progress, err);
	if (r == 0 && hooks->after)
		r = hooks->after(hooks->context, err);
	if (r == 0)
		r = run_ops(transaction, end - locks, end, progress, err);
	return r < 0 ? r : sync_and_enter(transaction, JOURNAL_PUBLISHED, err);
}

/* ---- Cleaning up. Each step can be repeated. ---- */

static int remove_away_stashes(const struct transaction *transaction, const char *name,
			       enum away_removal which, struct error *err)
{
	scoped_fd fd = -1;
	int r = open_directory(transaction->commits_fd, name, &fd);

	if (r < 0)
		return r == -ENOENT ? 0 : error_set(err, r, "open the commit's directory: %m");
	return stashes_remove_away(fd, which, err);
}

static int remove_directory(const struct transaction *transaction, const char *name,
			    struct error *err)
{
	int r = remove_away_stashes(transaction, name, AWAY_ALL, err);
	if (r < 0)
		return r;

	r = tree_remove(transaction->commits_fd, name);
	if (r == 0 && fsync(transaction->commits_fd) < 0)
		r = negative_errno();
	return r < 0 ? error_set(err, r, "remove the commit's directory from the store: %m") : 0;
}

static int rename_directory(const struct transaction *transaction, const char *from, const char *to,
			    struct error *err)
{
	const int fd = transaction->commits_fd;

	if (renameat(fd, from, fd, to) < 0 || fsync(fd) < 0)
		return error_set(err, errno, "keep the commit's directory as '%s': %m", to);
	return 0;
}

/*
 * A pending transaction stops every command. So a last step that harms nothing by failing, and
 * would only fail again, becomes a warning.
 */
static bool is_lasting(int result)
{
	return result == -EACCES || result == -EPERM || result == -EINVAL || result == -EBADMSG ||
	       result == -ESTALE || result == -EOPNOTSUPP;
}

static int give_up(const char *hint, struct error *warning, struct error *err)
{
	*warning = *err;
	warning->hint = hint;
	*err = (struct error){ 0 };
	return 0;
}

static int tell_layer(struct transaction *transaction, enum settling how, struct error *warning,
		      struct error *err)
{
	int r = settle(transaction->session, &transaction->script, how, err);

	if (!is_lasting(r))
		return r;
	return give_up("the host is whole, but the session's changes may be out of date", warning,
		       err);
}

/* ---- Going on ---- */

static int settle_published(struct transaction *transaction, struct error *warning,
			    struct error *err)
{
	const struct script *script = &transaction->script;
	const bool undo = transaction->kind == TRANSACTION_UNDO;

	if (fault_point("commit.settle") < 0)
		return error_set(err, errno, "update the session: %m");

	int r = links_detach(&transaction->stashes, err);
	if (r == 0)
		r = tell_layer(transaction, undo ? SETTLE_UNDONE : SETTLE_COMMITTED, warning, err);
	if (r == 0 && !undo)
		r = set_snapshot(transaction, LAST_SNAPSHOT, script->revision, err);
	return r < 0 ? r : journal_enter(&transaction->journal, JOURNAL_SETTLED, err);
}

static int finish(struct transaction *transaction, struct error *warning, struct error *err)
{
	const bool undo = transaction->kind == TRANSACTION_UNDO;
	int r = 0;

	if (transaction->journal.state == JOURNAL_PUBLISHED)
		r = settle_published(transaction, warning, err);
	resume_session(transaction);
	if (r == 0)
		r = set_snapshot(transaction, undo ? LAST_SNAPSHOT : NEW_SNAPSHOT, 0, err);
	if (r == 0)
		r = remove_directory(transaction, LAST, err);
	if (r < 0)
		return r;
	if (undo)
		return remove_directory(transaction, UNDO, err);

	r = stashes_bring_home(&transaction->stashes, err);
	if (is_lasting(r) || r == -ENOSPC || r == -EDQUOT)
		r = give_up("undo needs them; the session's next commit removes them", warning,
			    err);
	return r < 0 ? r : rename_directory(transaction, NEW, LAST, err);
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
				? sync_and_enter(transaction, JOURNAL_SEALED, err)
				: op_take_back(op, &transaction->stashes, &host, err);

		if (r < 0)
			return r;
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

	int r = rename_directory(transaction, transaction->kind == TRANSACTION_UNDO ? LAST : NEW,
				 kept_name(transaction->script.time_ns).text, err);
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

	int r = pause_session(transaction, err);
	if (r == 0)
		r = take_back_all(transaction, &stranded, err);
	if (r == 0 && transaction->kind == TRANSACTION_COMMIT)
		r = tell_layer(transaction, SETTLE_ROLLED_BACK, warning, err);
	resume_session(transaction);
	if (r == 0 && stranded.count > 0)
		r = keep_stashes(transaction, &stranded, warning, err);
	return r < 0 ? r : journal_enter(&transaction->journal, JOURNAL_DRAFT, err);
}

/* Leaves the last commit's stashes as they were before an undo was prepared. */
static int put_last_away(struct transaction *transaction, struct error *err)
{
	int r = remove_away_stashes(transaction, LAST, AWAY_COPIED, err);

	stashes_close(&transaction->stashes);
	close_fd_at(&transaction->last_fd);
	if (r == 0)
		r = open_stashes(transaction, err);
	if (r == -ENOENT) { /* keep_stashes() has taken them */
		*err = (struct error){ 0 };
		return 0;
	}
	return r < 0 ? r : links_detach(&transaction->stashes, err);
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
	if (r == 0 && transaction->kind == TRANSACTION_COMMIT)
		r = set_snapshot(transaction, NEW_SNAPSHOT, 0, err);
	return r < 0 ? r : remove_directory(transaction, directory_name(transaction), err);
}

int transaction_end(struct transaction *transaction, struct recovery *ret, struct error *err)
{
	const bool undo = transaction->kind == TRANSACTION_UNDO;
	const enum journal_state state = transaction->journal.state;
	int r = 0;

	*ret = (struct recovery){ 0 };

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
	span_end(transaction->session->dir_fd, transaction->began_ns);
	return r < 0 ? r : turn_clear_pending(transaction->session->home_fd, err);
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

	failure.hint = "mend that; the next scratchfs command then completes the work";
	if (!published) {
		error_prefix(&failure, "could not roll back yet");
		*warning = failure;
		return result;
	}
	*err = failure;
	return error_wrap(err, "the host has all of its files, but the work could not be wound up");
}

/* Its journal goes first, so that an undo never meets a part of what it needs. */
int transaction_abandon(struct transaction *transaction, struct buffer *kept, struct error *err)
{
	const int commits_fd = transaction->commits_fd;
	const struct kept_name name = kept_name(clock_ns(CLOCK_REALTIME));

	if (buffer_printf(kept, COMMITS_DIR "/%s", name.text) < 0)
		return error_no_memory(err);

	/* An undo works on the last commit's stashes, which no other undo may trust now. */
	if (transaction->kind == TRANSACTION_UNDO &&
	    renameat(commits_fd, LAST, transaction->journal.dir_fd, LAST) < 0 && errno != ENOENT)
		return error_set(err, errno, "set the last commit aside: %m");

	int r = rename_directory(transaction, directory_name(transaction), name.text, err);
	return r < 0 ? r : turn_clear_pending(transaction->session->home_fd, err);
}

int transaction_forget_last(const struct commit_session *session, struct error *err)
{
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_COMMIT);

	int r = open_directory(session->dir_fd, COMMITS_DIR, &transaction.commits_fd);
	if (r == 0)
		r = open_directory(transaction.commits_fd, LAST, &transaction.journal.dir_fd);
	if (r < 0)
		return error_set(err, r, "open the last commit: %m");

	transaction.journal.state = JOURNAL_SETTLED;
	if (journal_enter(&transaction.journal, JOURNAL_DRAFT, err) < 0 ||
	    set_snapshot(&transaction, LAST_SNAPSHOT, 0, err) < 0)
		return error_result(err);
	return remove_directory(&transaction, LAST, err);
}
