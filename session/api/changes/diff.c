#include "session/api/changes/diff.h"

static bool is_set(const struct review_point *point)
{
	return point->snapshot || point->revision;
}

int api_diff(struct session *session, const struct diff_request *request,
	     struct diff_result *result, struct error *err)
{
	struct selection_options selection = request->selection;
	struct review_span span = request->span;
	struct review *review = &result->review;

	if (request->has_step) {
		if (step_find(session, request->step, &result->step, err) < 0)
			return error_result(err);
		selection.within = &result->step.paths;
		span = (struct review_span){ { .revision = result->step.before },
					     { .revision = result->step.after } };
	}

	const bool is_present = !is_set(&span.from) && !is_set(&span.to) && !span.from_session;
	result->flags =
		(request->binary ? PATCH_BINARY : 0) | (request->ignored ? PATCH_IGNORED : 0);
	if (review_open_span(session, &span, review, err) < 0 ||
	    (is_present && selection.scope == SCOPE_OUTSIDE &&
	     held_mark(review->list, &(struct held_rules){ HELD_OUTSIDE_TOO }, err) < 0) ||
	    review_select(review, &selection, err) < 0 ||
	    review_expect(review, request->expected, err) < 0 ||
	    patch_plan(review->list, review->selection, result->flags, &result->patch, err) < 0)
		return error_result(err);
	if (selection.scope == SCOPE_WORKSPACE && selection.path_count == 0 && !selection.choice)
		result->outside = summary_count(review->list).outside;
	if (is_present && !request->expected)
		review_record_shown(review);
	return 0;
}

int diff_format(const struct diff_result *result, size_t index, struct buffer *text,
		struct patch_stat *ret, struct error *err)
{
	const struct patch_file file = patch_file_at(&result->patch, index);

	return patch_format(&result->patch, &file, result->flags, text, ret, err);
}

void diff_result_free(struct diff_result *result)
{
	patch_free(&result->patch);
	review_close(&result->review);
	step_extent_free(&result->step);
}
