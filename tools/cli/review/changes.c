/* review-changes: what `status --json` says, and what else the review page lists. */
#include <inttypes.h>
#include <string.h>

#include "journal/changes/fold.h"
#include "journal/changes/risks.h"
#include "journal/changes/text/patch.h"
#include "session/api/history/history.h"
#include "tools/cli/changes/contents.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/json.h"
#include "tools/cli/review/commands.h"
#include "tools/cli/select.h"

/* A browser has to parse a report in one piece. */
#define REPORT_CONTENT_BYTES_MAX ((uint64_t)64 << 20)

struct changes_options {
	bool contents;
};

static json_t *describe_fold(const struct fold *fold)
{
	static const char *const kinds[FOLD_KINDS] = {
		[FOLD_IGNORED] = "ignored", [FOLD_DISOWNED] = "disowned", [FOLD_GIT] = "git",
		[FOLD_OUTSIDE] = "outside", [FOLD_TEMP] = "temp",
	};
	int depth = 0;

	for (size_t i = 0; i < fold->length; i++)
		depth += fold->path[i] == '/';
	return json_pack("{ss si}", "kind", kinds[fold->kind], "depth", depth);
}

static json_t *describe_attributes(const struct change *change)
{
	const struct change_side *before = &change->before, *after = &change->after;
	json_t *notes = json_array();

	if (change->kind == CHANGE_TYPE)
		json_array_append_new(notes,
				      json_sprintf("%s to %s", change_type_name(before->mode),
						   change_type_name(after->mode)));
	if (change->differs & DIFFERS_MODE)
		json_array_append_new(notes, json_sprintf("mode %o to %o", before->mode & ALLPERMS,
							  after->mode & ALLPERMS));
	else if (change->kind == CHANGE_ADDED && S_ISREG(after->mode) && (after->mode & S_IXUSR))
		json_array_append_new(notes, json_sprintf("mode %o", after->mode & ALLPERMS));
	if (change->differs & DIFFERS_OWNER)
		json_array_append_new(notes, json_sprintf("owner %u:%u to %u:%u", before->uid,
							  before->gid, after->uid, after->gid));
	if (change->differs & DIFFERS_XATTRS)
		json_array_append_new(notes, json_string("extended attributes"));
	if (change->differs & DIFFERS_LINKS)
		json_array_append_new(notes, json_string("hard link"));
	return notes;
}

/* Text that stays the same as long as both sides do, so that a tick can outlast a refresh. */
static json_t *describe_version(const struct change *change)
{
	const struct change_side *before = &change->before, *after = &change->after;

	return json_sprintf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, before->revision,
			    before->body, after->node, after->revision);
}

/* A file that cannot be read has no counts. Its contents will say why. */
static void add_line_counts(json_t *object, const struct change_list *list,
			    const struct patch_file *file)
{
	struct patch_stat stat;

	if (patch_measure(list, file, CONTENTS_SIDE_BYTES_MAX, &stat, &(struct error){ 0 }) < 0)
		return;
	json_object_set_new(object, "additions", json_integer((json_int_t)stat.additions));
	json_object_set_new(object, "deletions", json_integer((json_int_t)stat.deletions));
}

static json_t *describe_change(const struct change_list *list, const struct change *change)
{
	const struct patch_file file = patch_file_of(change);
	const struct fold fold = fold_of(list, change);
	json_t *object = render_json_change(change);

	json_object_set_new(object, "notes", describe_attributes(change));
	json_object_set_new(object, "stamp", describe_version(change));
	if (fold.kind != FOLD_NONE)
		json_object_set_new(object, "fold", describe_fold(&fold));
	if (file.same_content || !(file.old_path || file.new_path))
		return object;

	json_object_set_new(object, "bytes",
			    json_integer((json_int_t)file.old.size + (json_int_t)file.new.size));
	if (fold.kind == FOLD_NONE)
		add_line_counts(object, list, &file);
	return object;
}

static json_t *describe_risks(void)
{
	json_t *risks = json_object();

	for (unsigned risk = 1; risk < 1U << RISK_COUNT; risk <<= 1)
		json_object_set_new(risks, risk_name(risk),
				    json_pack("{ss sb}", "description", risk_description(risk),
					      "guarded", (risk & RISKS_GUARDED) != 0));
	return risks;
}

/* A report is passed around, and so holds only the project's own files: others may hold secrets. */
static bool is_reportable(const struct change_list *list, const struct change *change)
{
	if (fold_of(list, change).kind != FOLD_NONE || change->place != PLACE_WORKSPACE ||
	    change->ignored_length > 0 || changes_git_length(list, change->path) > 0)
		return false;
	if (change->from)
		return change->from_source;
	return change->kind == CHANGE_ADDED || strcmp(change->host_path, change->path) == 0;
}

static int add_contents(json_t *object, const struct change_list *list, const struct change *change,
			uint64_t *room_bytes, struct error *err)
{
	const json_t *bytes = json_object_get(object, "bytes");
	json_t *contents;

	if (!bytes || !is_reportable(list, change) ||
	    (uint64_t)json_integer_value(bytes) > *room_bytes)
		return 0;
	if (contents_describe(list, change, &contents, err) < 0)
		return error_result(err);
	json_object_set_new(object, "contents", contents);
	*room_bytes -= (uint64_t)json_integer_value(bytes);
	return 0;
}

static int add_changes(json_t *report, const struct change_list *list,
		       const struct changes_options *options, struct error *err)
{
	uint64_t room_bytes = REPORT_CONTENT_BYTES_MAX;
	json_t *changes = json_array();

	json_object_set_new(report, "changes", changes);
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (change->kind == CHANGE_NONE)
			continue;

		json_t *object = describe_change(list, change);
		json_array_append_new(changes, object);
		if (options->contents && add_contents(object, list, change, &room_bytes, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int changes_run(const struct cli_args *args, struct error *err)
{
	const struct selection_options everything = { .scope = SCOPE_EVERYTHING };
	scoped_session *session = NULL;
	scoped_review review = { 0 };
	scoped_git_report git = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &everything, err) < 0)
		return error_result(err);
	review_foresee(&review, &git);

	const int64_t committed_ns = api_last_commit_ns(session);
	json_auto_t *report = render_json_report(&review);

	if (add_changes(report, review.list, args->options, err) < 0)
		return error_result(err);
	cli_json_set_path(report, "home", review.list->home);
	json_object_set_new(report, "git", render_json_git(&git));
	json_object_set_new(report, "risks", describe_risks());
	json_object_set_new(report, "committed",
			    committed_ns ? cli_json_time(committed_ns) : json_null());
	review_record_shown(&review);
	cli_json_print(take_ptr(report));
	return STATUS_DONE;
}

const struct cli_command cmd_review_changes = {
	.name = "review-changes",
	.summary = "Print every change for the review page",
	.traits = CLI_INTERNAL,
	.flags =
		(const struct cli_flag[]){
			{ "contents", 0, CLI_BOOL, offsetof(struct changes_options, contents), NULL,
			  "Include the contents of the project's files" },
			{ 0 },
		},
	.options_size = sizeof(struct changes_options),
	.run = changes_run,
};
