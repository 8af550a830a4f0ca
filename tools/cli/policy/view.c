#include "tools/cli/policy/view.h"

#include <string.h>

#include "base/io.h"
#include "base/path.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/select.h"

#define POLICY_BYTES_MAX ((size_t)256 << 20)

static int open_inside(const struct cli_args *args, struct policy_view *view, struct error *err)
{
	scoped_buffer text = { 0 };

	view->name = getenv("SCRATCHFS_SESSION");
	if (args->session && (!view->name || strcmp(args->session, view->name) != 0))
		return error_set(err, EPERM, "session '%s' cannot be reached from inside another",
				 args->session);

	scoped_fd fd = open(POLICY_INSIDE_PATH, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : io_read_all(fd, POLICY_BYTES_MAX, &text);
	if (r < 0)
		return error_set(err, r, "read " POLICY_INSIDE_PATH ": %m");
	return policy_import(text.data, text.size, &view->policy, err);
}

static int open_unmade(const struct cli_args *args, struct policy_view *view, struct error *err)
{
	scoped_policy_request request = { 0 };
	scoped_free char *workspace = NULL;

	*err = (struct error){ 0 };
	if (cli_workspace(args, &workspace, err) < 0 ||
	    cli_policy_request(args, workspace, &request, err) < 0 ||
	    policy_create(&request, &view->policy, err) < 0)
		return error_result(err);
	cli_note("the workspace has no session; this is for a new one");
	return 0;
}

int policy_view_open(const struct cli_args *args, struct policy_view *view, struct error *err)
{
	if (cli_is_inside())
		return open_inside(args, view, err);

	int r = cli_open_session(args, SESSION_READ, &view->session, err);
	if (r < 0)
		return r == -ENOENT && !args->session ? open_unmade(args, view, err) : r;
	view->name = view->session->name;
	return session_load_policy(view->session, &view->policy, err);
}

void policy_view_close(struct policy_view *view)
{
	policy_free(view->policy);
	session_close(view->session);
}
