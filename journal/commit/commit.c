#include "journal/commit/commit.h"

#include <malloc.h>
#include <string.h>

#include "base/array.h"
#include "journal/commit/plan/recheck.h"
#include "journal/commit/publish/compile.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/settle.h"
#include "journal/commit/publish/stage.h"
#include "journal/commit/publish/transaction.h"

struct commit {
	const struct plan *plan;
	struct transaction *transaction;
};

static int check_again(void *context, struct error *err)
{
	const struct commit *commit = context;

	return repositories_check_planned(commit->plan, err)
		       ?: plan_recheck_trees(commit->plan, &commit->transaction->span, err);
}

static int save_repositories(void *context, struct error *err)
{
	const struct commit *commit = context;

	return repositories_save(commit->transaction->journal.dir_fd, commit->plan, err);
}

static bool is_committed(const struct change *change, const void *context)
{
	const struct plan *plan = context;
	const struct step *step = plan_step_of(plan, change);

	return step && step_is_settled(step) &&
	       changes_git_length(plan->changes, change->path) == 0;
}

static int begin(struct transaction *transaction, const struct plan *plan, struct error *err)
{
	const struct script *script = &transaction->script;
	scoped_history_entry entry = { .action = HISTORY_COMMIT,
				       .time_ns = script->time_ns,
				       .before = script->revision,
				       .label = plan->label ? strdup(plan->label) : NULL };

	if (history_entry_describe(&entry, plan->changes, is_committed, plan) < 0)
		return error_no_memory(err);
	entry.count = script->change_count;
	return transaction_begin(transaction, &entry, 0, err);
}

static int stage_and_publish(struct transaction *transaction, struct layout *layout,
			     const struct progress *progress, struct error *err)
{
	struct commit commit = { layout->plan, transaction };
	const struct under_locks hooks = { check_again, save_repositories, &commit };
	struct script *script = &transaction->script;
	uint32_t slots = 0;

	if (begin(transaction, commit.plan, err) < 0)
		return error_result(err);

	/* Grown later, they would wander through the heap that the layout leaves free. */
	if (array_reserve(script->ops, script->op_capacity, layout->arrivals.count) < 0 ||
	    array_reserve(script->settlements, script->settlement_capacity,
			  commit.plan->step_count) < 0)
		return error_no_memory(err);
	if (stage_layout(layout, &transaction->stashes, &slots, progress, err) < 0 ||
	    compile_ops(script, layout, &transaction->stashes, slots, err) < 0)
		return error_result(err);

	/* The layout and the settlements are of a size, so one goes before the other comes. */
	layout_free(layout);
	(void)malloc_trim(0);
	return compile_settlements(script, commit.plan, err)
		       ?: transaction_publish(transaction, &hooks, progress, err);
}

int commit_rehearse(const struct plan *plan, struct error *err)
{
	scoped_layout layout = { 0 };

	return layout_make(&layout, plan, err);
}

int commit_run(const struct commit_session *session, const struct plan *plan,
	       const struct progress *progress, struct error *warning, struct error *err)
{
	scoped_transaction transaction = TRANSACTION_OF(session, TRANSACTION_COMMIT);
	struct script *script = &transaction.script;
	scoped_layout layout = { 0 };

	script->revision = plan->changes->source.revision;
	script->time_ns = clock_ns(CLOCK_REALTIME);
	script->change_count = plan_count_settled(plan);

	int r = layout_make(&layout, plan, err);
	if (r < 0)
		return r;

	/* With nothing to undo, the history gets no entry. */
	if (script->change_count == 0 && plan->file_count == 0) {
		scoped_buffer findings = { 0 };

		r = compile_settlements(script, plan, err);
		return r < 0 ? r : settle(session, script, SETTLE_COMMITTED, &findings, err);
	}
	r = stage_and_publish(&transaction, &layout, progress, err);
	return transaction_conclude(&transaction, r, warning, err);
}
