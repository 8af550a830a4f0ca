#include "session/api/run/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct stop_options {
	bool force;
};

/* It recovers no commit: that may need the very daemon that is to be stopped. */
static int stop_main(const struct cli_args *args, struct error *err)
{
	const struct stop_options *options = args->options;
	scoped_session *session = NULL;
	struct kill_result stopped = { 0 };

	api_stop_spares();

	int r = cli_find_session(args, SESSION_WRITE, &session, err);
	if (r < 0)
		return cli_accept_gone(args, r);
	if (api_stop(session,
		     &(struct stop_request){ options->force ? STOP_BY_FORCE : STOP_IN_ORDER },
		     &stopped, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *result = result_new(session);

		json_object_set_new(result, "was_running", json_boolean(stopped.was_running));
		cli_json_print(result);
	} else {
		cli_say("%s: %s", session->name,
			stopped.was_running ? "stopped" : "was not running");
	}
	return STATUS_DONE;
}

const struct cli_command cmd_stop = {
	.name = "stop",
	.summary = "End a session's processes, keeping its changes",
	.description = "They get SIGTERM, and SIGKILL if they are still there after 5 seconds.\n",
	.examples = "scratchfs stop -s dev\n",
	.flags =
		(const struct cli_flag[]){
			{ "force", 0, CLI_BOOL, offsetof(struct stop_options, force), NULL,
			  "Kill them at once, and a daemon that is slow to end" },
			{ 0 },
		},
	.options_size = sizeof(struct stop_options),
	.run = stop_main,
};
