#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

static int stop_main(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	bool was_running;

	int r = cli_open_session(args, SESSION_WRITE, &session, err);
	if (r < 0)
		return cli_accept_gone(args, r);
	if (session_stop(session, &was_running, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *result = result_new(session);

		json_object_set_new(result, "was_running", json_boolean(was_running));
		cli_json_print(result);
	} else {
		cli_say("%s: %s", session->name, was_running ? "stopped" : "was not running");
	}
	return STATUS_DONE;
}

const struct cli_command cmd_stop = {
	.name = "stop",
	.summary = "End a session's processes, keeping its changes",
	.examples = "scratchfs stop -s dev\n",
	.run = stop_main,
};
