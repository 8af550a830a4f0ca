#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "session/api/git/base.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/git/report.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"
#include "tools/cli/sync/commands.h"

struct sync_options {
	const char *on_conflict, *expect;
	bool dry_run;
};

static json_t *describe_paths(const struct string_list *paths)
{
	json_t *array = json_array();

	for (size_t i = 0; i < paths->count; i++) {
		json_t *object = json_object();

		cli_json_set_path(object, "path", paths->items[i]);
		json_array_append_new(array, object);
	}
	return array;
}

/* `conflict` is NULL if it went through. */
static void print_json(const struct session *session, const struct sync_result *result,
		       bool dry_run, const struct error *conflict)
{
	const struct string_list none = { 0 };
	json_t *object = cli_json_about(session->name);

	json_object_set_new(object, "synced", json_boolean(!conflict && !dry_run));
	if (result->entry)
		json_object_set_new(object, "entry", json_sprintf("%" PRIu64, result->entry));
	json_object_set_new(object, "commits",
			    json_integer(conflict ? 0 : (json_int_t)result->rebase.moved));
	json_object_set_new(object, "uncommitted",
			    json_integer(conflict ? 0 : (json_int_t)result->rebase.unmoved));
	json_object_set_new(object, "merged",
			    describe_paths(conflict ? &none : &result->files.merged));
	json_object_set_new(object, "markers",
			    describe_paths(conflict ? &none : &result->files.marked));
	json_object_set_new(object, "unmerged",
			    describe_paths(conflict ? &none : &result->files.unmerged));
	if (dry_run)
		json_object_set_new(object, "updated", describe_paths(&result->updated));
	json_object_set_new(object, "conflicts", describe_paths(&result->files.conflicts));
	if (conflict)
		cli_json_set_error(object, "conflict", conflict);
	cli_json_print(object);
}

static void print_paths(const struct session *session, const char *what,
			const struct string_list *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		cli_print(stdout, "  %-9s %s\n", what,
			  git_report_path(paths->items[i], session->workspace));
}

static void print_rehearsal(const struct session *session, const struct sync_result *result)
{
	const struct git_rebase *rebase = &result->rebase;
	const size_t merged = result->files.merged.count;

	print_paths(session, "update", &result->updated);
	print_paths(session, "merge", &result->files.merged);
	print_paths(session, "mark", &result->files.marked);
	print_paths(session, "unmerged", &result->files.unmerged);
	if (rebase->unmoved > 0)
		cli_warn("%zu commit%s would become uncommitted changes", rebase->unmoved,
			 plural(rebase->unmoved));
	cli_say("%s: would move %zu commit%s and merge %zu file%s", session->name, rebase->moved,
		plural(rebase->moved), merged, plural(merged));
}

static void print_text(const struct session *session, const struct sync_result *result)
{
	const struct git_rebase *rebase = &result->rebase;
	const struct base_merges *files = &result->files;

	for (size_t i = 0; i < files->marked.count; i++)
		cli_warn("conflict markers in %s",
			 git_report_path(files->marked.items[i], session->workspace));
	for (size_t i = 0; i < files->unmerged.count; i++)
		cli_warn("not merged: %s; the host's version, if it has one, is beside it as "
			 "*" BASE_BESIDE_SUFFIX "*",
			 git_report_path(files->unmerged.items[i], session->workspace));
	if (rebase->unmoved > 0)
		cli_warn("%zu commit%s could not be moved, and left uncommitted changes",
			 rebase->unmoved, plural(rebase->unmoved));
	for (size_t i = 0; i < rebase->report.note_count; i++)
		cli_warn("%s", rebase->report.notes[i]);
	cli_say("%s: has the host's work; moved %zu commit%s and merged %zu file%s", session->name,
		rebase->moved, plural(rebase->moved), files->merged.count,
		plural(files->merged.count));
	if (result->entry)
		cli_note("to take it back: scratchfs undo %" PRIu64, result->entry);
}

static int sync_main(const struct cli_args *args, struct error *err)
{
	const struct sync_options *options = args->options;
	const char *how = options->on_conflict ?: "stop";
	struct sync_request request = { strcmp(how, "markers") == 0, options->dry_run };
	scoped_session *session = NULL;
	scoped_sync_result result = SYNC_RESULT_INIT;

	if (!request.with_markers && strcmp(how, "stop") != 0)
		return cli_usage_error(err, "--on-conflict takes stop or markers, not '%s'", how);
	if (options->expect && review_parse_revision(options->expect, &request.expected, err) < 0)
		return error_result(err);
	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);

	const int r = api_sync(session, &request, &result, err);
	const struct string_list *conflicts = &result.files.conflicts;
	cli_print_recovered(&result.hold.recovered);
	if (result.untidy.code)
		cli_warn("%s", result.untidy.message);
	if (args->json && (r == 0 || conflicts->count > 0)) {
		print_json(session, &result, options->dry_run, r < 0 ? err : NULL);
		return r < 0 ? STATUS_CONFLICT : STATUS_DONE;
	}
	for (size_t i = 0; i < conflicts->count; i++)
		cli_print(stderr, "conflict: %s\n",
			  git_report_path(conflicts->items[i], session->workspace));
	if (r == 0)
		(options->dry_run ? print_rehearsal : print_text)(session, &result);
	return r;
}

static const struct cli_command cmd_sync = {
	.name = "sync",
	.summary = "Bring the host's git work into a session",
	.description =
		"Moves the session's commits onto the host's HEAD and merges its files, also\n"
		"while it runs. A conflict stops it with status 3, and changes nothing. The host\n"
		"is not touched, and 'scratchfs undo ID' takes it back.\n",
	.examples = "scratchfs sync\n"
		    "scratchfs sync -s fix --on-conflict markers\n",
	.flags =
		(const struct cli_flag[]){
			{ "on-conflict", 0, CLI_STRING, offsetof(struct sync_options, on_conflict),
			  "HOW", "stop (the default), or leave markers to resolve inside",
			  CLI_PAGE_MAY },
			{ "dry-run", 'n', CLI_BOOL, offsetof(struct sync_options, dry_run), NULL,
			  "List what it would touch", CLI_PAGE_MAY },
			{ "expect", 0, CLI_STRING, offsetof(struct sync_options, expect),
			  "REVISION", "Refuse if the changes differ from that revision's",
			  CLI_PAGE_MUST },
			{ 0 },
		},
	.options_size = sizeof(struct sync_options),
	.traits = CLI_PAGE_ACTS,
	.run = sync_main,
};

const struct cli_command *const sync_commands[] = { &cmd_sync, NULL };
