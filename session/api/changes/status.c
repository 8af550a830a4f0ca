#include "session/api/changes/status.h"

int api_status(struct session *session, const struct status_request *request,
	       struct status_result *result, struct error *err)
{
	struct selection_options selection = request->selection;

	selection.scope = SCOPE_EVERYTHING;
	selection.closure = SELECT_MATCHES;
	if (review_open(session, SESSION_READ, &result->review, err) < 0 ||
	    review_select(&result->review, &selection, err) < 0)
		return error_result(err);
	review_foresee(&result->review, &result->git);
	review_record_shown(&result->review);
	return 0;
}

void status_result_free(struct status_result *result)
{
	git_report_free(&result->git);
	review_close(&result->review);
}
