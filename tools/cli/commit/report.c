#include "tools/cli/commit/report.h"

#include <string.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

static const char *outcome_of(const struct step *step)
{
	if (step->conflict)
		return "conflict";
	if (step->fate == FATE_DROP)
		return "dropped";
	if (step->fate == FATE_AGREE)
		return "same";
	if (step->has_markers)
		return "markers";
	if (step->redirect && strcmp(step->redirect, step->change->path) != 0)
		return "redirected";
	if (step->content_kind == CONTENT_SESSION)
		return "applied";
	return step->content_kind == CONTENT_MERGED ? "merged" : "partial";
}

/* ---- For people ---- */

/* Relative inside the workspace. It lasts until `room` is used again. */
static const char *display(const struct commit_report *report, const char *path,
			   struct buffer *room)
{
	const struct review *review = &report->result->review;
	scoped_buffer relative = { 0 };

	if (path_is_within(path, review->list->source.workspace) &&
	    path_add_relative(&relative, path, review->directory) == 0)
		path = relative.data;
	buffer_truncate(room, 0);
	return escape_name(room, path) == 0 ? room->data : "(out of memory)";
}

void report_risks(const struct commit_report *report)
{
	scoped_buffer room = { 0 };

	for (size_t i = 0; i < report->result->plan->step_count; i++) {
		const struct step *step = &report->result->plan->steps[i];
		const unsigned risks = step->change->risks & RISKS_GUARDED;

		if (step_needs_consent(step))
			cli_print(stderr, "risky: %s: %s\n",
				  display(report, step->change->path, &room),
				  risk_description(risks & -risks));
	}
}

static void print_conflicts(const struct commit_report *report)
{
	scoped_buffer room = { 0 };
	scoped_buffer other_room = { 0 };

	for (const struct step *step = NULL;
	     (step = plan_next_conflict(report->result->plan, step));) {
		const char *path = display(report, conflict_subject(step)->path, &room);
		const char *reason = conflict_describe(step->conflict);

		if (step->conflict_path)
			cli_print(stderr, "conflict: %s: %s (%s)\n", path, reason,
				  display(report, step->conflict_path, &other_room));
		else
			cli_print(stderr, "conflict: %s: %s\n", path, reason);
	}
}

static void print_plan(const struct commit_report *report)
{
	scoped_buffer room = { 0 };
	scoped_buffer from_room = { 0 };

	for (size_t i = 0; i < report->result->plan->step_count; i++) {
		const struct step *step = &report->result->plan->steps[i];
		const struct change *change = step->change;
		const char *outcome = outcome_of(step);
		const bool plain = strcmp(outcome, "applied") == 0;

		if (!step_is_settled(step))
			continue;
		cli_print(stdout, "%-8s  %s%s%s%s%s%s%s\n", change_kind_name(change->kind),
			  change->from ? display(report, change->from, &from_room) : "",
			  change->from ? " -> " : "", display(report, change->path, &room),
			  S_ISDIR(change_mode(change)) ? "/" : "", plain ? "" : " (",
			  plain ? "" : outcome, plain ? "" : ")");
	}
}

static void print_merges(const struct commit_report *report)
{
	scoped_buffer room = { 0 };

	for (size_t i = 0; i < report->result->plan->step_count; i++) {
		const struct step *step = &report->result->plan->steps[i];

		if (step->fate != FATE_APPLY || !step->host_edited)
			continue;
		if (step->has_markers)
			cli_warn("%s has conflict markers",
				 display(report, step->change->path, &room));
		else if (step->content_kind != CONTENT_SESSION)
			cli_say("merged %s", display(report, step->change->path, &room));
	}
}

/* The news that the last line tells, or NULL. */
static const struct git_news *first_loss(const struct git_report *git)
{
	for (size_t i = 0; i < git->news_count; i++)
		if (git->news[i].is_loss)
			return &git->news[i];
	return NULL;
}

static void print_git(const struct commit_report *report)
{
	const struct git_report *git = &report->result->git;
	scoped_buffer room = { 0 };

	for (size_t i = 0; i < git->news_count; i++)
		if (git->news[i].summary[0] && &git->news[i] != first_loss(git))
			cli_say("%s: %s", display(report, git->news[i].repository, &room),
				git->news[i].summary);
	for (size_t i = 0; i < git->note_count; i++)
		cli_warn("%s", git->notes[i]);
}

static bool stays_in_session(const struct plan *plan, const struct change *change)
{
	const struct step *step = plan_step_of(plan, change);

	return change->kind != CHANGE_NONE &&
	       (!step || step->fate == FATE_KEEP || step->content_kind == CONTENT_PARTIAL);
}

static size_t count_remaining(const struct plan *plan, enum change_place place)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->changes->count; i++)
		count += plan->changes->records[i]->place == place &&
			 stays_in_session(plan, plan->changes->records[i]);
	return count;
}

static size_t count_given_way(const struct plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->step_count; i++)
		count += plan->steps[i].gave_way && step_is_settled(&plan->steps[i]);
	return count;
}

static void print_summary(const struct commit_report *report)
{
	const size_t dropped = count_given_way(report->result->plan);
	const size_t count = plan_count_settled(report->result->plan) - dropped;
	const size_t inside = count_remaining(report->result->plan, PLACE_WORKSPACE);
	const size_t outside = count_remaining(report->result->plan, PLACE_OUTSIDE);
	const struct git_news *loss = first_loss(&report->result->git);
	scoped_buffer line = { 0 }, room = { 0 };

	int r = count == 0 ? buffer_add_string(&line, "nothing to commit")
			   : buffer_printf(&line, "%s %zu change%s",
					   report->dry_run ? "would commit" : "committed", count,
					   plural(count));
	if (r == 0 && loss)
		r = buffer_printf(&line, "; %s (%s/)", loss->summary,
				  display(report, loss->repository, &room));
	if (r == 0 && dropped > 0)
		r = buffer_printf(&line, "; %s %zu in favour of the host's",
				  report->dry_run ? "would drop" : "dropped", dropped);
	if (r == 0 && inside > 0)
		r = buffer_printf(&line, "; %zu left in the session", inside);
	if (r == 0 && outside > 0)
		r = buffer_printf(&line, "; %zu outside the workspace left (see --outside)",
				  outside);
	if (r == 0)
		cli_say("%s: %s", report->result->review.layer->session->name, line.data);
}

/* ---- As JSON ---- */

static json_t *describe_step(const struct step *step)
{
	json_t *object = render_json_change(step->change);
	json_object_set_new(object, "outcome", json_string(outcome_of(step)));
	return object;
}

static json_t *describe_conflicts(const struct plan *plan)
{
	json_t *conflicts = json_array();

	for (const struct step *step = NULL; (step = plan_next_conflict(plan, step));) {
		json_t *object = json_object();

		cli_json_set_path(object, "path", conflict_subject(step)->path);
		json_object_set_new(object, "reason", json_string(conflict_name(step->conflict)));
		if (step->conflict_path)
			cli_json_set_path(object, "host_path", step->conflict_path);
		json_array_append_new(conflicts, object);
	}
	return conflicts;
}

static json_t *describe(const struct commit_report *report, bool committed)
{
	json_t *object = render_json_report(&report->result->review), *changes = json_array();

	for (size_t i = 0; i < report->result->plan->step_count; i++)
		if (step_is_settled(&report->result->plan->steps[i]))
			json_array_append_new(changes,
					      describe_step(&report->result->plan->steps[i]));
	json_object_set_new(object, "committed", json_boolean(committed));
	json_object_set_new(object, "changes", changes);
	json_object_set_new(object, "conflicts", describe_conflicts(report->result->plan));
	json_object_set_new(object, "git", render_json_git(&report->result->git));
	return object;
}

void report_success(const struct commit_report *report)
{
	if (report->args->json) {
		cli_json_print(describe(report, !report->dry_run));
		return;
	}
	if (report->dry_run)
		print_plan(report);
	else
		print_merges(report);
	print_git(report);
	print_summary(report);
}

int report_refusal(const struct commit_report *report, struct error *err)
{
	const bool conflicts = report->result->refusal == REFUSED_CONFLICT;
	const enum cli_status status = conflicts ? STATUS_CONFLICT : STATUS_FAILED;
	const char *code = conflicts ? "conflict" : "risky";

	if (report->args->json) {
		json_t *object = describe(report, false);

		cli_json_set_error(object, code, err);
		cli_json_print(object);
		return (int)status;
	}
	if (report->dry_run)
		print_plan(report);
	print_conflicts(report);
	return cli_fail(err, status, code);
}
