#include "session/api/git/commits.h"

int api_commits(struct session *session, const struct commits_request *request,
		struct commits_result *result, struct error *err)
{
	const struct git_options options = { session->name, session->dir_fd, GIT_TO_SHOW };

	if (buffer_add_string(&result->text, "") < 0)
		return error_no_memory(err);
	return review_open(session, SESSION_READ, &result->review, err)
		       ?: git_show_commits(result->review.list, request->detail, &options,
					   &result->text, err);
}

void commits_result_free(struct commits_result *result)
{
	buffer_free(&result->text);
	review_close(&result->review);
}
