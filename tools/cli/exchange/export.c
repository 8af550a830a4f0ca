#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/number.h"
#include "journal/archive/oci.h"
#include "journal/archive/parcel.h"
#include "journal/changes/summary.h"
#include "journal/changes/text/patch.h"
#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "tools/cli/changes/choice.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/exchange/commands.h"
#include "tools/cli/exchange/destination.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

struct export_options {
	const char *format, *output;
	bool outside, skip_ignored;
	struct cli_list excludes;
};

struct job {
	const struct export_options *options;
	const struct review *review;
	int fd;
	size_t omitted; /* changes that the format cannot hold */
};

static int write_patch_text(const struct job *job, const struct buffer *text, struct error *err)
{
	scoped_buffer escaped = { 0 };

	if (isatty(job->fd)) {
		if (escape_content(&escaped, text->data, text->size) < 0)
			return error_no_memory(err);
		text = &escaped;
	}

	int r = io_write(job->fd, text->data, text->size);
	return r < 0 ? error_set(err, r, "write the patch: %m") : 0;
}

static int write_patch(struct job *job, struct error *err)
{
	const struct review *review = job->review;
	const unsigned flags = PATCH_BINARY | (job->options->skip_ignored ? 0 : PATCH_IGNORED);
	scoped_patch patch = { 0 };

	if (patch_plan(review->list, review->selection, flags, &patch, err) < 0)
		return error_result(err);
	if (strcmp(patch.root, review->list->source.workspace) != 0)
		cli_note("paths are relative to /, as some lie outside the workspace");
	for (size_t i = 0; i < patch.count; i++) {
		const struct patch_file *file = &patch.files[i];
		scoped_buffer text = { 0 };
		struct patch_stat stat;

		if (patch_format(&patch, file, flags, &text, &stat, err) < 0 ||
		    write_patch_text(job, &text, err) < 0)
			return error_result(err);
		if (stat.stale)
			cli_warn(
				"the host has changed '%s' since; the patch has its version of now",
				file->old_path ?: file->new_path);
	}
	job->omitted = patch.omitted.git + patch.omitted.inexpressible;
	return 0;
}

static int flatten(struct job *job, bool with_pins, struct flat_list *flat, struct error *err)
{
	const struct review *review = job->review;
	const struct selection_options unless_excluded = {
		.directory = review->directory,
		.excludes = job->options->excludes.items,
		.exclude_count = job->options->excludes.count,
		.scope = SCOPE_EVERYTHING,
	};
	scoped_selection *allowed = NULL;

	if (selection_new(&unless_excluded, &allowed, err) < 0 ||
	    flat_load(review->list, &(struct flat_options){ review->selection, allowed, with_pins },
		      flat, err) < 0)
		return error_result(err);
	job->omitted = flat->sockets;
	return 0;
}

static int write_oci(struct job *job, struct error *err)
{
	const bool as_root = policy_terms(job->review->policy)->root;
	const struct oci_owner owner = { as_root ? 0 : geteuid(), as_root ? 0 : getegid() };
	scoped_flat_list flat = { 0 };

	return flatten(job, false, &flat, err) ?: oci_write(&flat, owner, job->fd, err);
}

static int write_session(struct job *job, struct error *err)
{
	scoped_flat_list flat = { 0 };

	return flatten(job, true, &flat, err)
		       ?: parcel_write(&flat, job->review->layer->session->name, job->fd, err);
}

/* The first is the default. */
static const struct format {
	const char *name;
	int (*write)(struct job *job, struct error *err);
	bool is_text;
} formats[] = {
	{ "session", write_session },
	{ "patch", write_patch, true },
	{ "oci", write_oci },
};

static const struct format *find_format(const struct export_options *options)
{
	const char *name = options->format;

	if (!name && options->output &&
	    fnmatch("*.@(patch|diff)", options->output, FNM_EXTMATCH) == 0)
		name = "patch";
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!name || strcmp(name, formats[i].name) == 0)
			return &formats[i];
	return NULL;
}

static void report(const struct cli_args *args, const struct job *job, const struct format *format)
{
	const struct change_list *list = job->review->list;
	const size_t count = changes_count_chosen(list);
	const bool whole_workspace = !job->options->outside && args->operand_count == 0;
	const size_t outside = whole_workspace ? summary_count(list).outside : 0;

	if (args->json) {
		json_t *object = render_json_report(job->review);

		json_object_set_new(object, "format", json_string(format->name));
		cli_json_set_path(object, "output", job->options->output);
		json_object_set_new(object, "changes", json_integer((json_int_t)count));
		json_object_set_new(object, "omitted", json_integer((json_int_t)job->omitted));
		cli_json_print(object);
		return;
	}
	cli_note("exported %zu change%s of '%s'", count, plural(count),
		 job->review->layer->session->name);
	if (job->omitted > 0)
		cli_warn("this format cannot hold %zu of them in full", job->omitted);
	if (outside > 0)
		cli_note("left out: %zu change%s outside the workspace", outside, plural(outside));
}

static int run_export(const struct cli_args *args, struct error *err)
{
	const struct export_options *options = args->options;
	const struct format *format = find_format(options);
	const char *path =
		options->output && strcmp(options->output, "-") != 0 ? options->output : NULL;
	scoped_cli_selection selection = { {
		.excludes = options->excludes.items,
		.exclude_count = options->excludes.count,
		.scope = options->outside ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
		.skip_ignored = options->skip_ignored,
		.closure = SELECT_PREREQUISITES,
	} };
	scoped_session *session = NULL;
	scoped_review review = { 0 };
	scoped_destination destination = NO_DESTINATION;

	if (!format)
		return cli_usage_error(err, "--format takes session, patch or oci, not '%s'",
				       options->format);
	if (args->json && !path)
		return cli_usage_error(err, "--json needs -o FILE");
	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    cli_selection_read(args, NULL, &selection, err) < 0 ||
	    cli_selection_locate(args, session, &selection, err) < 0 ||
	    review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &selection.options, err) < 0 ||
	    destination_open(path, &destination, err) < 0)
		return error_result(err);
	cli_selection_remark(args, &selection, &review, 0);
	cli_mention_direct_mode(args, session);
	if (!format->is_text && isatty(destination.fd))
		return cli_usage_error(err, "an archive is not for a terminal: add -o FILE");

	struct job job = { options, &review, destination.fd };
	if (format->write(&job, err) < 0 || destination_finish(&destination, err) < 0)
		return error_result(err);
	(void)audit_note(session->dir_fd,
			 &(struct audit_event){ AUDIT_EXPORT, path ?: "-", format->name },
			 &(struct error){ 0 });
	report(args, &job, format);
	return STATUS_DONE;
}

#define OPTION(member) offsetof(struct export_options, member)

static const struct cli_flag export_flags[] = {
	{ "format", 0, CLI_STRING, OPTION(format), "FORMAT",
	  "session (the default), patch or oci" },
	{ "output", 'o', CLI_STRING, OPTION(output), "FILE", "Write to this file, not to stdout" },
	{ "outside", 0, CLI_BOOL, OPTION(outside), NULL, "Take in changes outside the workspace" },
	{ "exclude", 0, CLI_LIST, OPTION(excludes), "GLOB", "Leave these paths out" },
	{ "skip-ignored", 0, CLI_BOOL, OPTION(skip_ignored), NULL, "Leave out what git ignores" },
	{ 0 },
};

const struct cli_command cmd_export = {
	.name = "export",
	.operands = "[PATH...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Write a session's changes to a file",
	.description =
		"It takes the changes that 'commit' would, and leaves the session as it is. A\n"
		"session file is for 'scratchfs import', a patch for 'git apply', and an OCI\n"
		"layer for a container image.\n",
	.examples = "scratchfs export --skip-ignored -o work.scratchfs\n"
		    "scratchfs export --format patch src >fix.patch\n"
		    "scratchfs export --format oci --outside -o layer.tar\n",
	.flags = export_flags,
	.options_size = sizeof(struct export_options),
	.run = run_export,
};
