#include "tools/cli/commit/report.h"

#include <string.h>

#include "base/array.h"
#include "base/escape.h"
#include "base/number.h"
#include "base/path.h"
#include "base/relative.h"
#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/changes/stream.h"
#include "tools/cli/git/report.h"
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
	if (step->detail->redirect && strcmp(step->detail->redirect, step->change->path) != 0)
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
		if (step->detail->conflict_path)
			cli_print(stderr, " (%s)",
				  display(report, step->detail->conflict_path, &other_room));
		if (user)
			cli_print(stderr, ", by %s (pid %d)", user->name, user->pid);
		(void)fputc('\n', stderr);
	}
}

/* Whether the step is one of many in a repository or an ignored tree, and needs no attention. */
static bool is_folded(const struct step *step, const struct fold *fold)
{
	return (fold->kind == FOLD_GIT || fold->kind == FOLD_IGNORED) && fold->is_directory &&
	       !step->conflict && !step->gave_way && !step->change->risks && !step->change->named;
}

/* Prints it unless it is empty, and empties it. */
static void flush_fold(const struct commit_report *report, struct fold *fold)
{
	const struct review *review = &report->result->review;
	scoped_buffer name = { 0 };

	if (fold->count > 0 && fold_add_name(&name, review->list, review->directory, fold) == 0)
		printf("%-8s  %s (%zu change%s)\n", fold->kind == FOLD_GIT ? "git" : "ignored",
		       name.data, fold->count, plural(fold->count));
	*fold = (struct fold){ 0 };
}

static void print_plan(const struct commit_report *report)
{
	scoped_buffer room = { 0 };
	scoped_buffer from_room = { 0 };
	struct fold run = { 0 };

	for (size_t i = 0; i < report->result->plan->step_count; i++) {
		const struct step *step = &report->result->plan->steps[i];
		const struct change *change = step->change;
		const char *outcome = outcome_of(step);
		const bool plain = strcmp(outcome, "applied") == 0;

		if (!step_is_settled(step))
			continue;

		const struct fold fold = fold_of(report->result->review.list, change);
		if (run.count == 0 || fold.length != run.length ||
		    memcmp(fold.path, run.path, run.length) != 0)
			flush_fold(report, &run);
		if (is_folded(step, &fold)) {
			const size_t count = run.count + 1;

			run = fold;
			run.count = count;
			continue;
		}
		cli_print(stdout, "%-8s  %s%s%s%s%s%s%s\n", change_kind_name(change->kind),
			  change->from ? display(report, change->from, &from_room) : "",
			  change->from ? " -> " : "", display(report, change->path, &room),
			  S_ISDIR(change_mode(change)) ? "/" : "", plain ? "" : " (",
			  plain ? "" : outcome, plain ? "" : ")");
	}
	flush_fold(report, &run);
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
	git_report_advise(stderr, git, report->result->review.layer->session->name,
			  report->result->entry != 0);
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

static int add_remainders(struct buffer *line, const struct commit_report *report)
{
	const struct plan *plan = report->result->plan;
	const struct {
		const char *before;
		size_t count;
		const char *after;
	} parts[] = {
		{ report->dry_run ? "would drop " : "dropped ", count_given_way(plan),
		  "in favour of the host's" },
		{ "", count_held(plan->changes), "held back" },
		{ "", count_remaining(plan, PLACE_WORKSPACE), "left in the session" },
		{ "", count_remaining(plan, PLACE_OUTSIDE),
		  "outside the workspace left (see --outside)" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].count > 0 && buffer_printf(line, "; %s%zu %s", parts[i].before,
							parts[i].count, parts[i].after) < 0)
			return -ENOMEM;
	return 0;
}

static void print_summary(const struct commit_report *report)
{
	const struct commit_result *result = report->result;
	const char *name = result->review.layer->session->name;
	const size_t count = plan_count_settled(result->plan) - count_given_way(result->plan);
	const struct git_news *loss = first_loss(&result->git);
	scoped_buffer rest = { 0 }, room = { 0 };

	if (loss)
		(void)buffer_printf(&rest, "; %s (%s/)", loss->summary,
				    display(report, loss->repository, &room));
	(void)add_remainders(&rest, report);
	if (count == 0)
		cli_say("%s: nothing to commit%s", name, rest.data ?: "");
	else
		cli_say("%s: %s %zu change%s%s", name,
			report->dry_run ? "would commit" : "committed", count, plural(count),
			rest.data ?: "");
}

/* ---- As JSON ---- */

static int stream_changes(const struct commit_report *report, struct stream *stream,
			  struct error *err)
{
	const struct plan *plan = report->result->plan;

	stream_list(stream, "changes");
	for (size_t i = 0; i < plan->changes->count; i++) {
		const struct change *change = plan->changes->records[i];
		const struct step *step = plan_step_of(plan, change);

		if (change_is_held(change))
			stream_item(stream, render_json_change(change));
		if (!step || !step_is_settled(step))
			continue;

		json_auto_t *object = render_json_change(change);
		json_object_set_new(object, "outcome", json_string(outcome_of(step)));
		if (report->with_contents && !step->conflict && step->fate == FATE_APPLY &&
		    step->content_kind != CONTENT_SESSION &&
		    !changes_git_length(plan->changes, change->path) &&
		    contents_add_result(object, plan, step, err) < 0)
			return error_result(err);
		stream_item(stream, take_ptr(object));
	}
	return 0;
}

static json_t *describe_conflict(const struct plan *plan, const struct step *step)
{
	const struct file_user *user = conflict_user(plan, step);
	json_t *object = json_object();

	cli_json_set_path(object, "path", conflict_subject(step)->path);
	json_object_set_new(object, "reason", json_string(conflict_name(step->conflict)));
	json_object_set_new(object, "conflict_stamp", json_string(conflict_stamp(plan, step).text));
	if (step->detail->conflict_path)
		cli_json_set_path(object, "host_path", step->detail->conflict_path);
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

	json_object_set_new(head, "committed", json_boolean(!report->dry_run && !result->refusal));
	if (result->entry)
		json_object_set_new(head, "entry",
				    json_sprintf("%llu", (unsigned long long)result->entry));
	json_object_set_new(head, "git", git_report_json(&result->git));

	struct stream stream = stream_begin(head);
	const int r =
		stream_changes(report, &stream, err) ?: stream_conflicts(report, &stream, err);
	return stream_end(&stream, r, err);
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
