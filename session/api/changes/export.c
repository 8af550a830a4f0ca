#include "session/api/changes/export.h"

#include <string.h>

#include "base/escape.h"
#include "base/io.h"
#include "git/transfer/deliver.h"
#include "git/transfer/export.h"
#include "journal/archive/oci.h"
#include "journal/archive/parcel.h"
#include "policy/policy.h"

const char *const export_format_names[EXPORT_FORMATS] = {
	[EXPORT_SESSION] = "session",
	[EXPORT_PATCH] = "patch",
	[EXPORT_OCI] = "oci",
	[EXPORT_BUNDLE] = "bundle",
};

static int write_text(int fd, const struct buffer *text, struct error *err)
{
	scoped_buffer escaped = { 0 };

	if (isatty(fd)) {
		if (escape_content(&escaped, text->data, text->size) < 0)
			return error_no_memory(err);
		text = &escaped;
	}

	int r = io_write(fd, text->data, text->size);
	return r < 0 ? error_set(err, r, "write the patch: %m") : 0;
}

static int write_patch(int fd, struct export_result *result, struct error *err)
{
	const struct review *review = &result->review;
	const unsigned flags = PATCH_BINARY | PATCH_IGNORED;
	scoped_patch patch = { 0 };

	if (patch_plan(review->list, review->selection, flags, &patch, err) < 0)
		return error_result(err);
	result->from_root = strcmp(patch.root, review->list->source.workspace) != 0;
	result->git_omitted = patch.omitted.git;
	result->omitted = patch.omitted.git + patch.omitted.inexpressible;
	for (size_t i = 0; i < patch.count; i++) {
		const struct patch_file file = patch_file_at(&patch, i);
		scoped_buffer text = { 0 };
		struct patch_stat stat;

		if (patch_format(&patch, &file, flags, &text, &stat, err) < 0 ||
		    write_text(fd, &text, err) < 0)
			return error_result(err);
		if (stat.stale && !string_list_add(&result->stale, file.old_path ?: file.new_path))
			return error_no_memory(err);
	}
	return 0;
}

static int write_bundle(const struct export_request *request, struct export_result *result,
			struct error *err)
{
	const struct review *review = &result->review;
	const struct session *session = review->layer->session;
	const struct git_options git = { session->name, session->dir_fd, GIT_TO_COMMIT };
	const struct git_delivery delivery = { review->selection, session->name, request->message,
					       request->take_ignored };
	scoped_plan *plan = NULL;

	return plan_new(review->list, PLAN_SELECTED, &plan, err)
		       ?: git_deliver_bundle(plan, &delivery, request->fd, &git, &result->git, err);
}

static int write_archive(const struct export_request *request, struct export_result *result,
			 struct error *err)
{
	const struct review *review = &result->review;
	scoped_git_export objects = { 0 };
	const struct flat_options options = { review->selection, request->format == EXPORT_SESSION,
					      &objects.paths, &objects.sources };
	const bool as_root = policy_terms(review->policy)->root;
	const struct oci_owner owner = { as_root ? 0 : geteuid(), as_root ? 0 : getegid() };
	scoped_flat_list flat = { 0 };

	if (request->format == EXPORT_BUNDLE)
		return write_bundle(request, result, err);
	const struct session *session = review->layer->session;
	const struct git_options git = { session->name, session->dir_fd, GIT_TO_SHOW };
	if (!request->take_ignored && git_pack_for_export(review->list, &git, &objects, err) < 0)
		return error_result(err);
	if (flat_load(review->list, &options, &flat, err) < 0)
		return error_result(err);
	result->omitted = flat.sockets;
	if (request->format == EXPORT_OCI)
		return oci_write(&flat, owner, request->fd, err);
	return parcel_write(&flat, review->layer->session->name, request->fd, err);
}

static size_t count_private(const struct review *review)
{
	const struct change_list *list = review->list;
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		count += change->kind != CHANGE_NONE && !change->selected &&
			 selection_covers(review->selection, list, change->path) &&
			 !selection_shares_change(review->selection, list, change);
	}
	return count;
}

int api_export(struct session *session, const struct export_request *request,
	       struct export_result *result, struct error *err)
{
	const struct audit_event event = { AUDIT_EXPORT, request->target,
					   export_format_names[request->format] };
	struct selection_options selection = request->selection;
	struct review *review = &result->review;

	selection.closure = SELECT_PREREQUISITES;
	selection.sharing = request->take_ignored ? SHARE_IGNORED_TOO : SHARE_SOURCE;
	if (review_open(session, SESSION_READ, review, err) < 0 ||
	    review_select(review, &selection, err) < 0)
		return error_result(err);
	if (selection.scope == SCOPE_WORKSPACE && selection.path_count == 0)
		result->outside = summary_count(review->list).outside;
	result->kept_private = count_private(review);

	int r = request->format == EXPORT_PATCH ? write_patch(request->fd, result, err)
						: write_archive(request, result, err);
	if (r == 0)
		(void)audit_note(session->dir_fd, &event, &(struct error){ 0 });
	return r;
}

void export_result_free(struct export_result *result)
{
	string_list_free(&result->stale);
	git_report_free(&result->git);
	review_close(&result->review);
}
