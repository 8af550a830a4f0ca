#include "tools/cli/commit/report.h"

#include <string.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/changes/stream.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

static const char *outcome_of(const struct step *step)
{
	if (step->conflict)
		return "conflict";
	if (step->gave_way)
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
		const struct file_user *user = conflict_user(report->result->plan, step);

		cli_print(stderr, "conflict: %s: %s", path, reason);
		if (step->conflict_path)
			cli_print(stderr, " (%s)",
				  display(report, step->conflict_path, &other_room));
		if (user)
			cli_print(stderr, ", by %s (pid %d)", user->name, user->pid);
		(void)fputc('\n', stderr);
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

	return change->kind != CHANGE_NONE && !change->held &&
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

static size_t count_held(const struct change_list *list)
{
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++)
		count += change_is_held(list->records[i]);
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
	const size_t held = count_held(report->result->review.list);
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
	if (r == 0 && held > 0)
		r = buffer_printf(&line, "; %zu held back", held);
	if (r == 0 && inside > 0)
		r = buffer_printf(&line, "; %zu left in the session", inside);
	if (r == 0 && outside > 0)
		r = buffer_printf(&line, "; %zu outside the workspace left (see --outside)",
				  outside);
	if (r == 0)
		cli_say("%s: %s", report->result->review.layer->session->name, line.data);
}

/* ---- As JSON ---- */

static json_t *describe_step(const struct commit_report *report, const struct step *step)
{
	json_t *object = render_json_change(step->change);

	json_object_set_new(object, "outcome", json_string(outcome_of(step)));
	if (report->with_contents && !step->conflict && step->fate == FATE_APPLY &&
	    step->content_kind != CONTENT_SESSION)
		json_object_set_new(object, "result", contents_of_text(&step->content));
	return object;
}

static json_t *describe_conflict(const struct plan *plan, const struct step *step)
{
	const struct file_user *user = conflict_user(plan, step);
	json_t *object = json_object();

	cli_json_set_path(object, "path", conflict_subject(step)->path);
	json_object_set_new(object, "reason", json_string(conflict_name(step->conflict)));
	json_object_set_new(object, "conflict_stamp", json_string(conflict_stamp(plan, step).text));
	if (step->conflict_path)
		cli_json_set_path(object, "host_path", step->conflict_path);
	if (user)
		json_object_set_new(
			object, "process",
			json_pack("{si so}", "pid", user->pid, "name", cli_json_text(user->name)));
	return object;
}

static int stream_conflicts(const struct commit_report *report, struct stream *stream,
			    struct error *err)
{
	const struct plan *plan = report->result->plan;

	stream_list(stream, "conflicts");
	for (const struct step *step = NULL; (step = plan_next_conflict(plan, step));) {
		json_auto_t *object = describe_conflict(plan, step);

		if (report->with_contents && contents_add_conflict(object, plan, step, err) < 0)
			return error_result(err);
		stream_item(stream, take_ptr(object));
	}
	return 0;
}

/* Takes `head`, which has the refusal if there is one. */
static int print_json(const struct commit_report *report, json_t *head, struct error *err)
{
	const struct commit_result *result = report->result;
	const struct change_list *list = result->review.list;

	json_object_set_new(head, "committed", json_boolean(!report->dry_run && !result->refusal));
	if (result->entry)
		json_object_set_new(head, "entry",
				    json_sprintf("%llu", (unsigned long long)result->entry));
	json_object_set_new(head, "git", render_json_git(&result->git));

	struct stream stream = stream_begin(head);
	stream_list(&stream, "changes");
	for (size_t i = 0; i < list->count; i++) {
		const struct step *step = plan_step_of(result->plan, list->records[i]);

		if (step && step_is_settled(step))
			stream_item(&stream, describe_step(report, step));
		else if (change_is_held(list->records[i]))
			stream_item(&stream, render_json_change(list->records[i]));
	}
	return stream_end(&stream, stream_conflicts(report, &stream, err), err);
}

int report_success(const struct commit_report *report, struct error *err)
{
	if (report->args->json)
		return print_json(report, render_json_report(&report->result->review), err);
	if (report->dry_run)
		print_plan(report);
	else
		print_merges(report);
	print_git(report);
	held_print(&report->result->review);
	print_summary(report);
	return STATUS_DONE;
}

int report_refusal(const struct commit_report *report, struct error *err)
{
	const bool conflicts = report->result->refusal == REFUSED_CONFLICT;
	const enum cli_status status = conflicts ? STATUS_CONFLICT : STATUS_FAILED;
	const char *code = conflicts ? "conflict" : "risky";

	if (report->args->json) {
		json_t *head = render_json_report(&report->result->review);

		cli_json_set_error(head, code, err);
		return print_json(report, head, &(struct error){ 0 }) ?: (int)status;
	}
	if (report->dry_run)
		print_plan(report);
	print_conflicts(report);
	return cli_fail(err, status, code);
}
