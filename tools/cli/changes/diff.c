#include <string.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/relative.h"
#include "session/api/changes/diff.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/commands.h"
#include "tools/cli/changes/commits.h"
#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/diffstat.h"
#include "tools/cli/changes/held.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/changes/stream.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/select.h"

struct diff_options {
	bool stat, name_status, binary, ignored, outside, contents, commits;
	const char *from, *to, *step, *against, *select, *expect;
};

struct diff {
	const struct diff_options *options;
	struct diff_result result;
	size_t stale, unshown_binaries;
};

static void diff_free(struct diff *diff)
{
	diff_result_free(&diff->result);
}

static int format_file(struct diff *diff, size_t index, struct buffer *text,
		       struct patch_stat *stat, struct error *err)
{
	int r = diff_format(&diff->result, index, text, stat, err);

	if (r < 0)
		return r;
	diff->stale += stat->stale;
	diff->unshown_binaries += stat->binary && !diff->options->binary;
	return 0;
}

static int print_patch(struct diff *diff, struct error *err)
{
	for (size_t i = 0; i < diff->result.patch.count && !ferror(stdout); i++) {
		scoped_buffer text = { 0 };
		struct patch_stat stat;
		int r = format_file(diff, i, &text, &stat, err);

		if (r < 0)
			return r;
		if (render_patch(text.data, text.size) < 0)
			return error_no_memory(err);
	}
	return 0;
}

static enum change_kind kind_of(const struct patch_file *file)
{
	if (!file->old_path || !file->new_path)
		return file->old_path ? CHANGE_DELETED : CHANGE_ADDED;
	if (patch_renames(file))
		return CHANGE_RENAMED;
	if (patch_changes_type(file))
		return CHANGE_TYPE;
	return file->same_content ? CHANGE_METADATA : CHANGE_MODIFIED;
}

static int add_field(struct buffer *line, const struct patch *patch, const char *path)
{
	return buffer_add_string(line, "\t") ?: escape_name(line, path_beneath(path, patch->root));
}

static int print_name_status(const struct patch *patch, const struct patch_file *file,
			     struct error *err)
{
	static const char letters[] = {
		[CHANGE_ADDED] = 'A', [CHANGE_MODIFIED] = 'M', [CHANGE_DELETED] = 'D',
		[CHANGE_TYPE] = 'T',  [CHANGE_METADATA] = 'M',
	};
	scoped_buffer names = { 0 };
	struct patch_stat stat;

	if ((patch_renames(file) && add_field(&names, patch, file->old_path) < 0) ||
	    add_field(&names, patch, file->new_path ?: file->old_path) < 0)
		return error_no_memory(err);
	if (!patch_renames(file)) {
		printf("%c%s\n", letters[kind_of(file)], names.data);
		return 0;
	}

	int r = patch_measure(patch->list, file, PATCH_FILE_BYTES_MAX, &stat, err);
	if (r == 0)
		printf("R%03u%s\n", stat.similarity, names.data);
	return r;
}

static json_t *describe_file(const struct patch_file *file, const struct patch_stat *stat)
{
	json_t *object = json_object();

	cli_json_set_path(object, "path", file->new_path ?: file->old_path);
	json_object_set_new(object, "change", json_string(change_kind_name(kind_of(file))));
	if (patch_renames(file))
		cli_json_set_path(object, "from", file->old_path);
	json_object_set_new(object, "type",
			    json_string(change_type_name(file->new.mode ?: file->old.mode)));
	json_object_set_new(object, "additions", json_integer((json_int_t)stat->additions));
	json_object_set_new(object, "deletions", json_integer((json_int_t)stat->deletions));
	json_object_set_new(object, "binary", json_boolean(stat->binary));
	return object;
}

static json_t *describe_omissions(const struct diff *diff)
{
	const struct patch_omissions *omitted = &diff->result.patch.omitted;

	return json_pack("{sI sI sI sI sI}", "git", (json_int_t)omitted->git, "ignored",
			 (json_int_t)omitted->ignored, "outside", (json_int_t)diff->result.outside,
			 "risky", (json_int_t)omitted->risky, "inexpressible",
			 (json_int_t)omitted->inexpressible);
}

static int read_piece(void *result, size_t index, struct buffer *piece, struct error *err)
{
	struct patch_stat stat;

	return diff_format(result, index, piece, &stat, err);
}

static int stream_contents(const struct change_list *list, struct stream *stream, struct error *err)
{
	stream_list(stream, "files");
	for (size_t i = 0; i < list->count; i++) {
		json_t *contents;

		if (!change_is_chosen(list->records[i]))
			continue;
		if (contents_describe(list, list->records[i], &contents, err) < 0)
			return error_result(err);
		stream_item(stream, contents);
	}
	return 0;
}

static int stream_patch(struct diff *diff, struct stream *stream, struct error *err)
{
	const struct patch *patch = &diff->result.patch;

	stream_list(stream, "held");
	for (size_t i = 0; i < patch->list->count; i++)
		if (change_is_held(patch->list->records[i]))
			stream_item(stream, render_json_change(patch->list->records[i]));

	stream_list(stream, "changes");
	for (size_t i = 0; i < patch->count; i++) {
		const struct patch_file file = patch_file_at(patch, i);
		struct patch_stat stat;

		if (diff_format(&diff->result, i, NULL, &stat, err) < 0)
			return error_result(err);
		stream_item(stream, describe_file(&file, &stat));
	}
	if (diff->options->contents)
		return stream_contents(patch->list, stream, err);
	if (diff->options->stat || diff->options->name_status)
		return 0;
	return stream_text(stream, "patch", patch->count, read_piece, &diff->result, err);
}

static int print_json(struct diff *diff, struct error *err)
{
	json_t *head = render_json_report(&diff->result.review);

	cli_json_set_path(head, "root", diff->result.patch.root);
	json_object_set_new(head, "omitted", describe_omissions(diff));

	struct stream stream = stream_begin(head);
	return stream_end(&stream, stream_patch(diff, &stream, err), err);
}

static int print_text(struct diff *diff, struct error *err)
{
	if (diff->result.patch.count == 0)
		return 0;
	cli_pager_start();
	if (diff->options->stat)
		return diffstat_print(&diff->result.patch, err);
	if (!diff->options->name_status)
		return print_patch(diff, err);
	for (size_t i = 0; i < diff->result.patch.count; i++) {
		const struct patch_file file = patch_file_at(&diff->result.patch, i);

		int r = print_name_status(&diff->result.patch, &file, err);
		if (r < 0)
			return r;
	}
	return 0;
}

static void note_unshown(size_t count, const char *what)
{
	if (count > 0)
		cli_note("not shown: %zu change%s %s", count, plural(count), what);
}

static void print_notes(const struct diff *diff, const struct session *session)
{
	const struct patch_omissions *omitted = &diff->result.patch.omitted;

	if (strcmp(diff->result.patch.root, session->workspace) != 0)
		cli_note("paths are relative to /, as some lie outside the workspace");
	note_unshown(omitted->ignored, "ignored by git (add --ignored)");
	note_unshown(omitted->git, "in .git");
	note_unshown(diff->result.outside, "outside the workspace (add --outside)");
	note_unshown(diff->unshown_binaries, "to binary files (add --binary)");
	note_unshown(omitted->inexpressible, "that a patch cannot hold (see 'scratchfs status')");
	if (omitted->risky > 0)
		cli_warn("%zu risky change%s not shown; see 'scratchfs status'", omitted->risky,
			 omitted->risky == 1 ? " is" : "s are");
	if (diff->stale > 0)
		cli_warn("the host has changed %zu file%s since; shown against what it has now",
			 diff->stale, plural(diff->stale));
}

static int parse_step(const char *text, struct diff_request *request, struct error *err)
{
	if (request->span.from.snapshot || request->span.to.snapshot)
		return cli_usage_error(err, "--step cannot be combined with --from or --to");
	if (!number_parse(text, UINT64_MAX, &request->step))
		return cli_usage_error(err, "--step takes a step's number, not '%s'", text);
	request->has_step = true;
	return 0;
}

static int open_other(const struct cli_args *args, struct session **ret, struct error *err)
{
	const struct diff_options *options = args->options;

	if (args->inside_directory)
		return cli_usage_error(err, "--against cannot be used inside a session");
	if (options->step)
		return cli_usage_error(err, "--against and --step cannot be combined");
	return session_open(options->against, ret, err);
}

static int diff_run(const struct cli_args *args, struct error *err)
{
	const struct diff_options *options = args->options;
	scoped_cli_selection selection = {
		.options.scope = options->outside ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
	};
	scoped_session *session = NULL;
	scoped_session *other = NULL;
	scoped(diff_free) struct diff diff = { options };

	if (options->stat && options->name_status)
		return cli_usage_error(err, "--stat and --name-status cannot be combined");
	if (options->contents && !args->json)
		return cli_usage_error(err, "--contents needs --json");
	if (options->commits &&
	    (args->operand_count || options->from || options->to || options->step ||
	     options->against || options->select || options->expect))
		return cli_usage_error(err, "--commits takes no paths, and no other start or end");
	if (options->commits)
		return commits_print(args,
				     options->stat	    ? GIT_DETAIL_STAT
				     : options->name_status ? GIT_DETAIL_NAMES
							    : GIT_DETAIL_PATCH,
				     err);
	if (cli_selection_read(args, options->select, &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0)
		return error_result(err);

	struct diff_request request = {
		.selection = selection.options,
		.span = { { options->from }, { options->to } },
		.binary = options->binary,
		.ignored = options->ignored,
	};
	if (options->expect && review_parse_revision(options->expect, &request.expected, err) < 0)
		return error_result(err);
	if (options->step && parse_step(options->step, &request, err) < 0)
		return error_result(err);
	if (options->against && open_other(args, &other, err) < 0)
		return error_result(err);
	request.span.from_session = other;
	if (api_diff(session, &request, &diff.result, err) < 0)
		return error_result(err);
	cli_selection_remark(args, &selection, &diff.result.review, 0);
	cli_mention_direct_mode(args, session);
	if (args->json)
		return print_json(&diff, err);
	if (print_text(&diff, err) < 0)
		return error_result(err);

	/* Lets the session go while the user reads, and keeps the notes off the pager's screen. */
	(void)fflush(stdout);
	review_release_layer(&diff.result.review);
	cli_pager_finish();
	print_notes(&diff, session);
	held_print(&diff.result.review);
	return STATUS_DONE;
}

#define DIFF_OPTION(member) offsetof(struct diff_options, member)

static const struct cli_flag diff_flags[] = {
	{ "stat", 0, CLI_BOOL, DIFF_OPTION(stat), NULL, "Count the changed lines of each file",
	  CLI_PAGE_MAY },
	{ "name-status", 0, CLI_BOOL, DIFF_OPTION(name_status), NULL,
	  "Show only a letter and the name of each file" },
	{ "binary", 0, CLI_BOOL, DIFF_OPTION(binary), NULL,
	  "Include binary files, so that the patch applies" },
	{ "ignored", 0, CLI_BOOL, DIFF_OPTION(ignored), NULL, "Include the files that git ignores",
	  CLI_PAGE_MAY },
	{ "outside", 0, CLI_BOOL, DIFF_OPTION(outside), NULL,
	  "Include changes outside the workspace", CLI_PAGE_MAY },
	{ "commits", 0, CLI_BOOL, DIFF_OPTION(commits), NULL,
	  "Show the session's git commits, one by one", CLI_PAGE_MAY },
	{ "step", 0, CLI_STRING, DIFF_OPTION(step), "NUMBER", "Show what one step did",
	  CLI_PAGE_MAY },
	{ "against", 0, CLI_STRING, DIFF_OPTION(against), "SESSION",
	  "Start at what that session has", CLI_PAGE_MAY },
	{ "from", 0, CLI_STRING, DIFF_OPTION(from), "SNAPSHOT",
	  "Start there, not at the host's files" },
	{ "to", 0, CLI_STRING, DIFF_OPTION(to), "SNAPSHOT", "End there, not at the present" },
	{ "select", 0, CLI_STRING, DIFF_OPTION(select), "FILE",
	  "Show the changes that this JSON lists", CLI_PAGE_MAY },
	{ "expect", 0, CLI_STRING, DIFF_OPTION(expect), "REVISION",
	  "Refuse if the changes differ from that revision's", CLI_PAGE_MAY },
	{ "contents", 0, CLI_BOOL, DIFF_OPTION(contents), NULL,
	  "With --json, give whole files, not a patch", CLI_PAGE_MAY },
	{ 0 },
};

const struct cli_command cmd_diff = {
	.name = "diff",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Show a session's changes as a patch",
	.description =
		"The patch is in git's format, with paths relative to the workspace. It leaves\n"
		"out .git and what git ignores, unless a PATH names them, and says how much.\n",
	.examples = "scratchfs diff\n"
		    "scratchfs diff --stat src\n"
		    "scratchfs diff --from run-4 --to run-6\n"
		    "scratchfs diff -s second --against first\n"
		    "scratchfs diff --binary | git apply\n",
	.flags = diff_flags,
	.options_size = sizeof(struct diff_options),
	.traits = CLI_ASKS_DAEMON | CLI_PAGE_READS,
	.run = diff_run,
};
