#include "session/api/changes/commit.h"

#include <string.h>

#include "base/number.h"
#include "git/transfer/deliver.h"
#include "journal/changes/shown.h"
#include "journal/commit/commit.h"
#include "journal/commit/publish/history.h"
#include "session/api/changes/installed.h"
#include "session/api/changes/numbered.h"

/* A dry run and a pick show what they go on to use, so they need no earlier look. */
static int check_reviewed(const struct commit_request *request, const struct review *review,
			  struct error *err)
{
	const struct session *session = review->layer->session;
	uint64_t expected = request->expected;

	if (!expected && review->layer->commands_running && !request->latest && !request->dry_run &&
	    !request->dialog.pick && changes_count_chosen(review->list) > 0 &&
	    shown_last(session->dir_fd, &expected) < 0) {
		error_because(err, "never_shown");
		return error_set(err, ESTALE,
				 "'%s' is running, and its changes have not been shown",
				 session->name);
	}
	return review_expect(review, expected, err);
}

static int pick_steps(const struct commit_dialog *dialog, struct commit_result *result,
		      struct error *err)
{
	scoped_git_report foreseen = { 0 };

	review_foresee(&result->review, &foreseen);
	hold_yield_turn(&result->hold);
	if (pick_from_plan(result->plan, &foreseen, dialog->pick, dialog->context, err) < 0)
		return error_result(err);
	return hold_regain_turn(&result->hold, err);
}

static int hold_back(const struct commit_request *request, struct change_list *list,
		     struct error *err)
{
	const struct held_rules rules = { HELD_AMONG_SELECTED, request->take_ignored,
					  request->allow_risky };

	if (held_mark(list, &rules, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < list->count; i++)
		list->records[i]->selected &= !list->records[i]->held;
	return 0;
}

static int make_plan(struct session *session, const struct commit_request *request,
		     struct commit_result *result, struct error *err)
{
	struct selection_options selection = request->selection;
	struct review *review = &result->review;

	selection.closure = SELECT_PREREQUISITES;
	if (review_open(session, SESSION_WRITE, review, err) < 0 ||
	    review_select(review, &selection, err) < 0 ||
	    hold_back(request, review->list, err) < 0 || check_reviewed(request, review, err) < 0 ||
	    choice_check(selection.choice, review->list, err) < 0 ||
	    plan_new(review->list, PLAN_SELECTED, &result->plan, err) < 0)
		return error_result(err);
	plan_recall(result->plan, session->dir_fd, session->created_ns);
	if (request->dialog.pick)
		return pick_steps(&request->dialog, result, err);
	return numbered_commit(result->plan, selection.choice, err);
}

bool step_needs_consent(const struct step *step)
{
	const struct change *change = step->change;

	return step->fate == FATE_APPLY && (change->risks & RISKS_GUARDED) && !change->named;
}

/* The layer's frozen revision keeps the risky changes as they were shown. */
static int seek_consent(const struct commit_request *request, struct commit_result *result,
			struct error *err)
{
	const struct commit_dialog *dialog = &request->dialog;

	for (size_t i = 0; !request->allow_risky && i < result->plan->step_count; i++)
		result->unconfirmed += step_needs_consent(&result->plan->steps[i]);
	if (result->unconfirmed == 0 || request->dry_run || !dialog->confirm_risks)
		return 0;

	hold_yield_turn(&result->hold);
	if (dialog->confirm_risks(dialog->context, result))
		result->unconfirmed = 0;
	return hold_regain_turn(&result->hold, err);
}

static bool is_as_shown(const struct commit_request *request, const struct shown_conflicts *shown,
			const char *path, const char *stamp)
{
	const struct chosen *chosen = choice_find(request->selection.choice, path);

	if (chosen && chosen->stamp)
		return strcmp(chosen->stamp, stamp) == 0;
	if (!request->resolution && !(chosen && (chosen->resolution || chosen->decisions)))
		return true; /* nothing is going to resolve it */
	return !request->expected || shown_conflicts_have(shown, path, stamp);
}

static int check_conflicts_shown(const struct commit_request *request, struct commit_result *result,
				 struct error *err)
{
	const struct plan *plan = result->plan;
	scoped_shown_conflicts shown = { 0 };

	if (shown_conflicts_load(result->review.layer->session->dir_fd, request->expected, &shown) <
	    0)
		return error_no_memory(err);
	for (const struct step *step = NULL; (step = plan_next_conflict(plan, step));) {
		const char *path = conflict_subject(step)->path;

		if (is_as_shown(request, &shown, path, conflict_stamp(plan, step).text))
			continue;
		plan_mark_conflicts(plan);
		result->refusal = REFUSED_CONFLICT;
		error_because(err, "conflict_not_shown");
		return error_set(err, ESTALE,
				 "the host's side of '%s' has not been shown as it is now; nothing "
				 "was committed",
				 path);
	}
	return 0;
}

static int check_host(const struct session *session, const struct commit_request *request,
		      struct commit_result *result, struct error *err)
{
	const struct git_options git = { session->name, session->dir_fd, GIT_TO_COMMIT };

	if (git_adjust_plan(result->plan, &git, &result->git, err) < 0 ||
	    plan_check(result->plan, err) < 0 || check_conflicts_shown(request, result, err) < 0 ||
	    plan_resolve(result->plan, request->resolution, request->selection.choice, err) < 0)
		return error_result(err);
	review_record_conflicts(&result->review, result->plan,
				request->expected ?: result->review.layer->revision);
	plan_mark_conflicts(result->plan);
	return 0;
}

static bool all_conflicts_are(const struct plan *plan, enum conflict conflict)
{
	for (size_t i = 0; i < plan->step_count; i++)
		if (plan->steps[i].conflict && plan->steps[i].conflict != conflict)
			return false;
	return true;
}

static const char *conflict_cause(const struct plan *plan, enum resolution tried)
{
	if (all_conflicts_are(plan, CONFLICT_IGNORED_TREE))
		return "conflict_ignored_tree";
	if (all_conflicts_are(plan, CONFLICT_IN_USE))
		return "conflict_in_use";
	if (tried == RESOLVE_STOP)
		return "conflict_undecided";
	if (tried == RESOLVE_MARKERS)
		return "conflict_not_text";
	return all_conflicts_are(plan, CONFLICT_UNSEEN) ? "conflict_no_base"
							: "conflict_unresolvable";
}

static int refuse_if_due(const struct commit_request *request, struct commit_result *result,
			 struct error *err)
{
	const size_t conflicts = plan_count_conflicts(result->plan);

	if (result->git.refusal.code) {
		result->refusal = REFUSED_CONFLICT;
		*err = result->git.refusal;
		return error_result(err);
	}
	if (conflicts > 0) {
		result->refusal = REFUSED_CONFLICT;
		error_because(err, conflict_cause(result->plan, request->resolution));
		return error_set(err, ESTALE, "%zu conflict%s with the host; nothing was committed",
				 conflicts, plural(conflicts));
	}
	if (result->unconfirmed == 0)
		return 0;
	result->refusal = REFUSED_RISKY;
	error_because(err, "risky");
	return error_set(err, EPERM,
			 "%zu risky change%s could run code on the host; nothing was committed",
			 result->unconfirmed, plural(result->unconfirmed));
}

static int carry_out(struct session *session, const struct commit_dialog *dialog,
		     struct commit_result *result, struct error *err)
{
	const struct commit_session target = layer_commit_session(result->review.layer);
	const struct progress progress = dialog->start_writing
						 ? dialog->start_writing(dialog->context)
						 : (struct progress){ 0 };
	const size_t count = plan_count_settled(result->plan);

	if (commit_run(&target, result->plan, &progress, &result->warning, err) < 0)
		return error_result(err);
	if (count > 0)
		audit_changes(session, AUDIT_COMMIT, count, &result->untidy);
	result->entry = count > 0 ? history_last_id(session->home_fd) : 0;
	shown_forget(session->dir_fd, result->review.list);
	(void)installed_keep_visible(session, result->review.list->source.policy, result->plan,
				     &result->untidy);
	(void)history_tidy(&target, &result->untidy);
	return 0;
}

/* Nothing on a branch can run, or conflict, before it is checked out. */
static int deliver(const struct session *session, const struct commit_request *request,
		   struct commit_result *result, struct error *err)
{
	const struct git_options git = { session->name, session->dir_fd, GIT_TO_COMMIT };
	const struct git_delivery delivery = { result->review.selection, request->branch,
					       request->message, request->take_ignored };

	return git_deliver_branch(result->plan, &delivery, &git, &result->git, err)
		       ?: plan_check(result->plan, err);
}

int api_commit(struct session *session, const struct commit_request *request,
	       struct commit_result *result, struct error *err)
{
	if (hold_take(&result->hold, session, err) < 0 ||
	    make_plan(session, request, result, err) < 0)
		return error_result(err);
	if (request->dry_run)
		review_record_shown(&result->review);
	if (request->branch ? deliver(session, request, result, err) < 0
			    : seek_consent(request, result, err) < 0 ||
				      check_host(session, request, result, err) < 0)
		return error_result(err);
	if (refuse_if_due(request, result, err) < 0)
		return error_result(err);
	return request->dry_run ? commit_rehearse(result->plan, err)
				: carry_out(session, &request->dialog, result, err);
}

void commit_result_free(struct commit_result *result)
{
	git_report_free(&result->git);
	plan_free(result->plan);
	review_close(&result->review);
	hold_release(&result->hold);
}
