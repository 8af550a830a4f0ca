#include "session/client/history.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

static int restore_main(const struct cli_args *args, struct error *err)
{
	const char *name = args->operands[0];
	scoped_session *session = NULL;
	struct snapshot_name before;

	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    history_restore(session, name, &before, err) < 0)
		return error_result(err);
	cli_mention_direct_mode(args, session);
	if (!args->json) {
		cli_say("%s: restored '%s'; 'scratchfs restore -s %s %s' takes that back",
			session->name, name, session->name, before.text);
		return STATUS_DONE;
	}

	json_t *result = result_new(session);
	json_object_set_new(result, "restored", cli_json_text(name));
	json_object_set_new(result, "snapshot", cli_json_text(before.text));
	cli_json_print(result);
	return STATUS_DONE;
}

const struct cli_command cmd_restore = {
	.name = "restore",
	.operands = "NAME",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Take a session back to a snapshot",
	.description =
		"It takes a snapshot first, so it loses nothing, and it never changes the host.\n"
		"It refuses while commands are running.\n",
	.examples = "scratchfs restore tests-pass\n",
	.run = restore_main,
};
