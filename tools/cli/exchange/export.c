#include "session/api/changes/export.h"

#include <fnmatch.h>
#include <string.h>

#include "base/number.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/exchange/commands.h"
#include "tools/cli/exchange/destination.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct export_options {
	const char *format, *output, *message;
	bool outside, ignored, skip_ignored;
	struct cli_list excludes;
};

static int parse_format(const struct export_options *options, enum export_format *ret,
			struct error *err)
{
	if (!options->format) {
		const bool is_patch = options->output && fnmatch("*.@(patch|diff)", options->output,
								 FNM_EXTMATCH) == 0;

		*ret = is_patch ? EXPORT_PATCH : EXPORT_SESSION;
		if (options->output && fnmatch("*.bundle", options->output, 0) == 0)
			*ret = EXPORT_BUNDLE;
		return 0;
	}
	for (*ret = 0; *ret < EXPORT_FORMATS; ++*ret)
		if (strcmp(options->format, export_format_names[*ret]) == 0)
			return 0;
	return cli_usage_error(err, "--format takes session, patch, bundle or oci, not '%s'",
			       options->format);
}

static void print_json(const struct export_request *request, const struct export_result *result)
{
	json_t *object = render_json_report(&result->review);

	json_object_set_new(object, "format", json_string(export_format_names[request->format]));
	cli_json_set_path(object, "output", request->target);
	json_object_set_new(object, "changes",
			    json_integer((json_int_t)changes_count_chosen(result->review.list)));
	json_object_set_new(object, "omitted", json_integer((json_int_t)result->omitted));
	json_object_set_new(object, "private", json_integer((json_int_t)result->kept_private));
	cli_json_print(object);
}

static void print_text(const struct export_result *result)
{
	const size_t count = changes_count_chosen(result->review.list) - result->git_omitted;

	if (result->from_root)
		cli_note("paths are relative to /, as some lie outside the workspace");
	cli_note("exported %zu change%s of '%s'", count, plural(count),
		 result->review.layer->session->name);
	if (result->omitted > result->git_omitted)
		cli_warn("this format cannot hold %zu of them in full",
			 result->omitted - result->git_omitted);
	if (result->git_omitted > 0)
		cli_note("a patch has the files, but no commits or other git state; see --format "
			 "bundle");
	if (result->outside > 0)
		cli_note("left out: %zu change%s outside the workspace", result->outside,
			 plural(result->outside));
	if (result->kept_private > 0)
		cli_note("left out: %zu change%s to what git ignores (see --ignored) or to its "
			 "credentials",
			 result->kept_private, plural(result->kept_private));
}

static int run_export(const struct cli_args *args, struct error *err)
{
	const struct export_options *options = args->options;
	const char *path =
		options->output && strcmp(options->output, "-") != 0 ? options->output : NULL;
	scoped_cli_selection selection = { {
		.excludes = options->excludes.items,
		.exclude_count = options->excludes.count,
		.scope = options->outside ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
		.skip_ignored = options->skip_ignored,
	} };
	struct export_request request = { .take_ignored = options->ignored, .target = path ?: "-" };
	scoped_session *session = NULL;
	scoped_export_result result = { 0 };
	scoped_destination destination = NO_DESTINATION;

	if (args->json && !path)
		return cli_usage_error(err, "--json needs -o FILE");
	if (options->ignored && options->skip_ignored)
		return cli_usage_error(err, "--ignored and --skip-ignored cannot be used together");
	if (parse_format(options, &request.format, err) < 0 ||
	    cli_selection_read(args, NULL, &selection, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0 ||
	    destination_open(path, &destination, err) < 0)
		return error_result(err);
	if (request.format != EXPORT_PATCH && isatty(destination.fd))
		return cli_usage_error(err, "an archive is not for a terminal: add -o FILE");
	request.selection = selection.options;
	request.fd = destination.fd;
	request.message = options->message;

	const int r = api_export(session, &request, &result, err);
	cli_selection_remark(args, &selection, &result.review, r);
	if (r < 0 || destination_finish(&destination, err) < 0)
		return error_result(err);
	cli_mention_direct_mode(args, session);
	for (size_t i = 0; i < result.stale.count; i++)
		cli_warn("the host has changed '%s' since; the patch has its version of now",
			 result.stale.items[i]);
	for (size_t i = 0; i < result.git.note_count; i++)
		cli_warn("%s", result.git.notes[i]);
	if (args->json)
		print_json(&request, &result);
	else
		print_text(&result);
	return STATUS_DONE;
}

#define EXPORT_OPTION(member) offsetof(struct export_options, member)

static const struct cli_flag export_flags[] = {
	{ "format", 0, CLI_STRING, EXPORT_OPTION(format), "FORMAT",
	  "session (the default), patch, bundle or oci" },
	{ "message", 'm', CLI_STRING, EXPORT_OPTION(message), "TEXT",
	  "In a bundle, describe what was left uncommitted" },
	{ "output", 'o', CLI_STRING, EXPORT_OPTION(output), "FILE",
	  "Write to this file, not to stdout" },
	{ "outside", 0, CLI_BOOL, EXPORT_OPTION(outside), NULL,
	  "Take in changes outside the workspace" },
	{ "exclude", 0, CLI_LIST, EXPORT_OPTION(excludes), "GLOB", "Leave these paths out" },
	{ "ignored", 0, CLI_BOOL, EXPORT_OPTION(ignored), NULL, "Take in what git ignores" },
	{ "skip-ignored", 0, CLI_BOOL, EXPORT_OPTION(skip_ignored), NULL,
	  "Leave that out, even if it is named" },
	{ 0 },
};

const struct cli_command cmd_export = {
	.name = "export",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Write a session's changes to a file",
	.description =
		"It leaves out what git ignores, unless a PATH names it, and git's credentials.\n"
		"The session stays as it is. A session file is for 'scratchfs import', a patch\n"
		"for 'git apply', a bundle for 'git fetch', and an OCI layer for an image.\n",
	.examples = "scratchfs export -o work.scratchfs\n"
		    "scratchfs export --format patch src >fix.patch\n"
		    "scratchfs export --format oci --outside -o layer.tar\n",
	.flags = export_flags,
	.options_size = sizeof(struct export_options),
	.run = run_export,
};
