#include "tools/cli/changes/commits.h"

#include "tools/cli/changes/render.h"
#include "tools/cli/json.h"
#include "tools/cli/pager.h"
#include "tools/cli/select.h"

int commits_print(const struct cli_args *args, enum git_detail detail, struct error *err)
{
	scoped_session *session = NULL;
	scoped_commits_result result = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_commits(session, &(struct commits_request){ detail }, &result, err) < 0)
		return error_result(err);
	if (args->json) {
		json_t *object = render_json_report(&result.review);

		cli_json_set_path(object, "log", result.text.data);
		cli_json_print(object);
		return STATUS_DONE;
	}

	review_release_layer(&result.review);
	if (result.text.size > 0)
		cli_pager_start();
	int r = render_patch(result.text.data, result.text.size);
	(void)fflush(stdout);
	cli_pager_finish();
	return r < 0 ? error_no_memory(err) : STATUS_DONE;
}
