#include "session/api/run/summary.h"

#include <string.h>

static void remember(const struct summary_result *result)
{
	struct tally tally = { .counts = result->counts };

	if (result->line.size < sizeof(tally.summary)) {
		tally.parts = TALLY_SUMMARY;
		memcpy(tally.summary, result->line.data, result->line.size);
	}
	counts_remember(result->review.layer, &tally);
}

int api_summary(struct session *session, const struct summary_request *request,
		struct summary_result *result, struct error *err)
{
	struct review *review = &result->review;

	if (review_open(session, SESSION_READ, review, err) < 0)
		return error_result(err);
	if (summary_describe(review->list, &result->line) < 0)
		return error_no_memory(err);
	result->counts = summary_count(review->list);
	remember(result);

	if (counts_total(&result->counts) == 0)
		return layer_drop_session(review->layer, err);
	if (request->is_shown)
		review_record_shown(review);
	return 0;
}

void summary_result_free(struct summary_result *result)
{
	review_close(&result->review);
	buffer_free(&result->line);
}
