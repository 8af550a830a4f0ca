#include "journal/history/undo.h"

#include <string.h>

#include "base/io.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/host/path_map.h"
#include "journal/commit/publish/links.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/transaction.h"
#include "journal/commit/publish/undo_data.h"
#include "journal/history/host_edits.h"
#include "journal/history/returning.h"

/* A merged text waits in the twin of its slot, so that the earlier version stays as it is. */
#define MERGED_SLOT ((uint32_t)1 << 31)

/* ---- Merged texts ---- */

static int stage_merged(const struct stashes *stashes, struct op *op, const struct buffer *text)
{
	const int stash_fd = op->stash < stashes->count ? stashes->items[op->stash].fd : -1;
	const struct slot_name name = slot_name(op->slot ^ MERGED_SLOT);
	scoped_fd earlier_fd = path_open(stash_fd, slot_name(op->slot).text, O_PATH, 0);
	scoped_attrs attrs = { 0 };

	int r = earlier_fd < 0 ? earlier_fd
			       : attrs_read(earlier_fd, &attrs) ?: tree_remove(stash_fd, name.text);
	if (r < 0)
		return r;

	scoped_fd fd = path_open(stash_fd, name.text, O_WRONLY | O_CREAT | O_EXCL, 0600);
	op->slot ^= MERGED_SLOT;
	return fd < 0 ? fd : io_write(fd, text->data, text->size) ?: attrs_apply_new(fd, &attrs);
}

/* The layer is told what the host held, and where its base is. */
static int tell_of_merges(struct script *script, const struct host_edits *edits)
{
	scoped_path_map merges = { 0 };

	for (size_t i = 0; i < edits->merge_count; i++)
		if (path_map_add(&merges, &edits->merges[i].path) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < script->settlement_count; i++) {
		struct settlement *entry = &script->settlements[i];
		const struct merged_text *merge =
			entry->path ? path_map_get(&merges, entry->path, struct merged_text, path)
				    : NULL;

		settlement_drop_content(entry);
		if (!merge || !S_ISREG(entry->version.mode))
			continue;
		if (settlement_set_base(entry, entry->base ? entry->base->path : entry->path,
					&entry->version) < 0 ||
		    settlement_set_content(entry, &merge->edited) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int stage_merges(struct transaction *transaction, const struct host_edits *edits,
			struct error *err)
{
	for (size_t i = 0; i < edits->merge_count; i++) {
		const struct merged_text *merge = &edits->merges[i];

		int r = stage_merged(&transaction->stashes, &transaction->script.ops[merge->op],
				     &merge->text);
		if (r < 0)
			return error_set(err, r, "stage '%s': %m", merge->path);
	}
	return tell_of_merges(&transaction->script, edits) < 0 ? error_no_memory(err) : 0;
}

/* For an undo that can be undone. Where this fails, a later edit cannot be merged. */
static void keep_texts(struct transaction *transaction, const struct buffer *repositories)
{
	const struct script *script = &transaction->script;
	scoped_fd texts_fd = -1;

	for (struct op *op = script->ops; op < script->ops + script->op_count; op++) {
		if (!op_brings_own_file(op) || !S_ISREG(op->in.mode) || (op->flags & OP_LOCK) ||
		    repositories_hold(repositories, op->path))
			continue;

		scoped_fd fd = path_open(transaction->stashes.items[op->stash].fd,
					 slot_name(op->slot).text, O_RDONLY, 0);
		if (fd < 0 || undo_data_sum_file(fd, op->in.size, &op->sum) < 0)
			continue;
		op->flags |= OP_SUMMED;
		if (S_ISREG(op->out.mode) &&
		    undo_data_keep_text(transaction->journal.dir_fd, &texts_fd, fd, op->in.size,
					&op->place) > 0)
			op->flags |= OP_TEXT_KEPT;
	}
}

/* ---- What comes back may have a new time, and a new inode if it was kept as a copy ---- */

static int renumber_op(const struct stashes *stashes, struct op *op, struct error *err)
{
	const int stash_fd = op->stash < stashes->count ? stashes->items[op->stash].fd : -1;

	int r = look_at(stash_fd, slot_name(op->slot).text, &op->in);
	if (r == 0 && op->in.mode == 0)
		r = -ENODATA;
	return r < 0 ? error_set(err, r, "find the earlier version of '%s': %m", op->path) : 0;
}

/* A lock or a directory is mentioned again after it has been brought back. */
static void follow_renumbering(struct script *script, const struct path_map *brought)
{
	for (size_t i = 0; i < script->op_count; i++) {
		struct op *op = &script->ops[i];
		const struct op *back = path_map_get(brought, op->path, struct op, path);

		if (back && (op->flags & OP_LOCK) && op->out.mode)
			op->out = back->in;
		else if (back && back < op && op->kind == OP_ATTRS)
			op->in = back->in;
	}
	for (size_t i = 0; i < script->settlement_count; i++) {
		struct settlement *entry = &script->settlements[i];
		if (!entry->base)
			continue;

		/* A merged text returns to where the commit put its own, whatever moves it then. */
		const struct op *back = path_map_get(
			brought, entry->content ? entry->path : entry->base->path, struct op, path);
		if (back && !((back->in.mode ^ entry->base->version.mode) & S_IFMT))
			entry->base->version = back->in;
	}
}

static int renumber(struct transaction *transaction, struct error *err)
{
	struct script *script = &transaction->script;
	scoped_path_map brought = { 0 };

	for (size_t i = 0; i < script->op_count; i++) {
		struct op *op = &script->ops[i];

		if (!op_brings_own_file(op))
			continue;

		int r = renumber_op(&transaction->stashes, op, err);
		if (r < 0)
			return r;
		if (path_map_add(&brought, (const char *const *)&op->path) < 0)
			return error_no_memory(err);
	}
	follow_renumbering(script, &brought);
	return 0;
}

/* ---- The transaction ---- */

static int check_repositories(void *context, struct error *err)
{
	const struct host_edits *edits = context;

	return repositories_check_saved(edits->repositories, edits->is_first_format, err);
}

static int load(const struct host_edits *edits, struct script *script, struct buffer *repositories,
		struct error *err)
{
	struct journal journal = { edits->dir_fd };

	if (journal_read(&journal, script, err) < 0)
		return error_result(err);
	if (journal.state != JOURNAL_SETTLED)
		return error_set(err, EBADMSG, "the commit's journal is missing");
	if (undo_data_check(edits->dir_fd, script, err) < 0)
		return error_result(err);
	return script->is_kept ? 0 : repositories_load(edits->dir_fd, repositories, err);
}

/* The changes return to the layer, unless that has lost their revision or left it behind. */
static int decide_on_layer(const struct commit_session *session, const struct history *history,
			   const struct history_entry *entry, struct script *script,
			   struct undo_report *report, struct error *err)
{
	const bool is_held = history_is_held(session, entry->before);

	if (is_held && history_leads_through(history, entry))
		return 0;
	script_drop_settlements(script);
	if (!is_held)
		return 0;
	report->snapshot = amend_snapshot_name(entry->before);
	return session->set_snapshot(session->context, report->snapshot.text, entry->before, err);
}

static int begin(struct transaction *transaction, const struct history_entry *undone, bool is_kept,
		 struct undo_report *report, struct error *err)
{
	scoped_history_entry entry = {
		.action = undone->action == HISTORY_COMMIT ? HISTORY_UNDO : HISTORY_COMMIT,
		.count = undone->count,
	};

	for (size_t i = 0; i < undone->paths.count; i++)
		if (history_entry_add_path(&entry, undone->paths.items[i]) < 0)
			return error_no_memory(err);
	transaction->script.is_first_format = false;

	int r = transaction_begin(transaction, is_kept ? &entry : NULL, undone->id, err);
	report->kept_as = entry.id;
	return r;
}

static int stage_and_publish(struct transaction *transaction, const struct host_edits *edits,
			     struct error *err)
{
	const struct under_locks hooks = { check_repositories, NULL, (void *)edits };

	if (stashes_send_away(&transaction->stashes, err) < 0 ||
	    stage_merges(transaction, edits, err) < 0)
		return error_result(err);
	script_invert(&transaction->script);
	if (links_rejoin(&transaction->stashes, &transaction->script,
			 transaction->session->workspace, err) < 0 ||
	    (edits->may_have_built && returning_bring_forward(transaction, err) < 0) ||
	    renumber(transaction, err) < 0)
		return error_result(err);
	if (transaction->script.is_kept)
		keep_texts(transaction, edits->repositories);
	return transaction_publish(transaction, &hooks, &edits->options->progress, err);
}

static int check_and_undo(struct transaction *transaction, const struct history *history,
			  const struct history_entry *entry, struct host_edits *edits,
			  struct error *err)
{
	const struct commit_session *session = transaction->session;
	struct script *script = &transaction->script;
	struct undo_report *report = edits->report;

	edits->is_first_format = script->is_first_format;

	int r = check_repositories(edits, err) ?: host_edits_check(edits, script, err);
	if (r < 0 || edits->options->only_try)
		return r;
	if (decide_on_layer(session, history, entry, script, report, err) < 0)
		return error_result(err);

	/* Where the session does not take the committed files back, the history must keep them. */
	const bool is_kept = edits->options->is_kept || !history_is_held(session, entry->before);
	const int64_t commit_ns = script->time_ns;

	r = begin(transaction, entry, is_kept, report, err)
		    ?: stage_and_publish(transaction, edits, err);
	if (r == 0)
		returning_outdate_products(transaction, commit_ns);
	r = transaction_conclude(transaction, r, &report->warning, err);
	if (transaction->left_out)
		report->snapshot = amend_snapshot_name(entry->before);
	return r;
}

int undo_published(const struct commit_session *session, const struct history *history,
		   const struct history_entry *entry, const struct undo_options *options,
		   struct undo_report *report, struct error *err)
{
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_UNDO);
	scoped_buffer repositories = { 0 };
	scoped_fd fd = -1;

	if (history_open_entry(session->home_fd, entry->id, &fd, err) < 0)
		return error_result(err);

	scoped(host_edits_free) struct host_edits edits = {
		session, options, report, &repositories, fd, entry->action == HISTORY_UNDO
	};
	int r = load(&edits, &transaction.script, &repositories, err);
	if (r == -EBADMSG)
		error_because(err, "history_damaged");
	return r ?: check_and_undo(&transaction, history, entry, &edits, err);
}
