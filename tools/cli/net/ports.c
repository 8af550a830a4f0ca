#include "tools/cli/json.h"
#include "tools/cli/net/announce.h"
#include "tools/cli/net/commands.h"
#include "tools/cli/select.h"

static int ports_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	struct ports_result published;

	if (cli_find_session(args, SESSION_READ, &session, err) < 0 ||
	    api_ports(session, &published, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_about(session->name);

		json_object_set_new(object, "published", json_array());
		cli_json_set_published(object, &published);
		cli_json_print(object);
		return STATUS_DONE;
	}
	for (size_t i = 0; i < published.count; i++)
		printf("localhost:%u -> %u\n", published.items[i].host, published.items[i].inner);
	return STATUS_DONE;
}

const struct cli_command cmd_ports = {
	.name = "ports",
	.summary = "List where the host reaches a session's servers",
	.description = "Each line has a port of the host's, and the port inside that it leads to.\n"
		       "A session that is not running has none.\n",
	.examples = "scratchfs start -s dev --publish 0:3000\n"
		    "scratchfs ports -s dev\n",
	.run = ports_run,
};
