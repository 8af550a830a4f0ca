#include "session/api/changes/status.h"

#include <inttypes.h>
#include <string.h>

#include "journal/changes/shown.h"

int api_status(struct session *session, const struct status_request *request,
	       struct status_result *result, struct error *err)
{
	struct selection_options selection = request->selection;

	selection.scope = SCOPE_EVERYTHING;
	selection.closure = SELECT_MATCHES;
	if (review_open(session, SESSION_READ, &result->review, err) < 0 ||
	    review_select(&result->review, &selection, err) < 0)
		return error_result(err);
	selection.sharing = request->share_ignored ? SHARE_IGNORED_TOO : SHARE_SOURCE;
	selection.directory = result->review.directory;
	if (selection_new(&selection, &result->shareable, err) < 0)
		return error_result(err);
	if (request->find_seen && !selection.from_inside) {
		result->seen = calloc(result->review.list->count + 1, sizeof(bool));
		if (!result->seen)
			return error_no_memory(err);
		if (shown_find_seen(session->dir_fd, result->review.list, result->seen) < 0)
			free(take_ptr(result->seen));
	}
	review_foresee(&result->review, &result->git);
	review_record_shown(&result->review);
	return 0;
}

void status_result_free(struct status_result *result)
{
	free(result->seen);
	selection_free(result->shareable);
	git_report_free(&result->git);
	review_close(&result->review);
}

static bool is_project_file(const struct change_list *list, const char *path)
{
	return changes_place_of(list, path) == PLACE_WORKSPACE && !changes_git_length(list, path);
}

bool status_may_share(const struct status_result *result, const struct change *change)
{
	const struct change_list *list = result->review.list;

	return is_project_file(list, change->path) && change->disowned_length == 0 &&
	       is_project_file(list, change->from ?: change->host_path) &&
	       is_project_file(list, change->after.origin ?: change->path) &&
	       selection_shares_change(result->shareable, list, change);
}

static int compare(struct session *session, uint64_t expected, struct poll_result *result,
		   struct error *err)
{
	const struct selection_options everything = { .scope = SCOPE_EVERYTHING };
	scoped_review review = { 0 };

	if (review_open(session, SESSION_READ, &review, err) < 0 ||
	    review_select(&review, &everything, err) < 0)
		return error_result(err);
	result->compared = true;
	result->differs = review_expect(&review, expected, &(struct error){ 0 }) < 0;
	result->count = changes_count_chosen(review.list);
	return 0;
}

static int find_mark(struct session *session, const struct session_state *daemon,
		     struct poll_result *result, struct error *err)
{
	scoped_layer *layer = NULL;

	if (!daemon->pid && layer_open(session, SESSION_READ, &layer, err) < 0)
		return error_result(err);
	(void)snprintf(result->mark, sizeof(result->mark), "%d.%" PRIu64, daemon->pid,
		       layer ? layer->revision : daemon->touches);
	return 0;
}

int api_poll(struct session *session, const struct poll_request *request,
	     struct poll_result *result, struct error *err)
{
	struct session_state daemon;

	if (session_get_state(session, &daemon, err) < 0)
		return error_result(err);
	*result = (struct poll_result){ .running = daemon.running };
	if (find_mark(session, &daemon, result, err) < 0)
		return error_result(err);
	if (!request->expected || strcmp(result->mark, request->known) == 0)
		return 0;
	if (!daemon.running)
		return compare(session, request->expected, result, err);
	result->differs = daemon.touches > 0;
	return 0;
}
