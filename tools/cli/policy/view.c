#include "tools/cli/policy/view.h"

#include <string.h>

#include "base/number.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/select.h"

int cli_blame_input(struct error *err)
{
	return err->code == EINVAL ? cli_fail(err, STATUS_USAGE, "usage") : error_result(err);
}

void cli_warn_of_covered(const struct covered *covered)
{
	if (covered->count > 0)
		cli_warn("there %s already %zu change%s in the layer under a grant, such as '%s'. "
			 "What is in the layer stays there until it is committed or discarded",
			 covered->count == 1 ? "is" : "are", covered->count, plural(covered->count),
			 covered->first.data);
}

static int choose_session(const struct cli_args *args, bool changes, struct policy_view *view,
			  struct error *err)
{
	if (cli_is_inside()) {
		view->name = getenv("SCRATCHFS_SESSION");
		if (!args->session || (view->name && strcmp(args->session, view->name) == 0))
			return 0;
		return error_set(err, EPERM, "session '%s' cannot be reached from inside another",
				 args->session);
	}

	int r = cli_open_session(args, changes ? SESSION_WRITE : SESSION_READ, &view->session, err);
	if (r == 0)
		view->name = view->session->name;
	if (r != -ENOENT || args->session)
		return r;
	*err = (struct error){ 0 };
	return 0;
}

int policy_view_open(const struct cli_args *args, const char *unpublish, struct policy_view *view,
		     struct error *err)
{
	const bool changes = args->setting_count > 0 || unpublish;
	scoped_policy_request request = { 0 };
	scoped_free char *workspace = NULL;

	if (choose_session(args, changes, view, err) < 0 ||
	    (!view->name && cli_workspace(args, &workspace, err) < 0) ||
	    cli_policy_request(args, workspace, &request, err) < 0)
		return error_result(err);
	if (api_policy(view->session, &(struct policy_query){ request, unpublish }, &view->result,
		       err) < 0)
		return changes ? cli_blame_input(err) : error_result(err);
	if (!view->name && !cli_is_inside())
		cli_note("the workspace has no session; this is for a new one");
	cli_warn_of_covered(&view->result.covered);
	return 0;
}

void policy_view_close(struct policy_view *view)
{
	policy_result_free(&view->result);
	session_close(view->session);
}
