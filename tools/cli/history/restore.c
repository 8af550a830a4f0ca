#include <inttypes.h>

#include "session/api/history/snapshots.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

static int restore_main(const struct cli_args *args, struct error *err)
{
	const char *name = args->operands[0];
	scoped_session *session = NULL;
	struct restore_result restored = { 0 };

	if (cli_open_session(args, SESSION_WRITE, &session, err) < 0 ||
	    api_restore(session, name, &restored, err) < 0)
		return error_result(err);
	if (restored.untidy.code)
		cli_warn("%s", restored.untidy.message);
	cli_mention_direct_mode(args, session);
	if (!args->json) {
		cli_say("%s: restored '%s'; 'scratchfs undo %" PRIu64 "' takes that back",
			session->name, name, restored.entry);
		return STATUS_DONE;
	}

	json_t *result = result_new(session);
	json_object_set_new(result, "restored", cli_json_text(name));
	json_object_set_new(result, "snapshot", cli_json_text(restored.before.text));
	json_object_set_new(result, "entry", json_sprintf("%" PRIu64, restored.entry));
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
