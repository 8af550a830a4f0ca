#include "session/api/policy/grants.h"

#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/view.h"

static json_t *rows_json(const struct grant_row *rows, size_t count)
{
	json_t *items = json_array();

	for (const struct grant_row *row = rows; row < rows + count; row++) {
		const bool is_host = row->rule->key == KEY_ALLOW;
		json_t *item = json_object();

		cli_json_set_path(item, is_host ? "host" : "path", row->rule->operand);
		if (!is_host)
			json_object_set_new(item, "kind",
					    cli_json_text(grant_kind_name(row->kind)));
		json_object_set_new(item, "always", json_boolean(row->scope == SCOPE_ALWAYS));
		json_object_set_new(item, "scope", cli_json_text(grant_scope_name(row->scope)));
		json_object_set_new(item, "origin", cli_json_text(row->origin));
		json_array_append_new(items, item);
	}
	return items;
}

static void print_rows(const struct grant_row *rows, size_t count)
{
	for (const struct grant_row *row = rows; row < rows + count; row++)
		cli_print(stdout, "%-6s  %s  (%s%s)\n",
			  row->rule->key == KEY_ALLOW ? "host" : grant_kind_name(row->kind),
			  row->rule->operand, row->scope == SCOPE_ALWAYS ? "always; " : "",
			  row->origin);
}

static int grants_run(const struct cli_args *args, struct error *err)
{
	scoped_policy_view view = { 0 };
	scoped_grants_result result = { 0 };

	if (policy_view_open(args, NULL, &view, err) < 0 ||
	    api_grants(view.session, view.result.policy, &result, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_about(view.name);

		json_object_set_new(object, "grants", rows_json(result.paths, result.path_count));
		json_object_set_new(object, "hosts", rows_json(result.hosts, result.host_count));
		cli_json_print(object);
		return STATUS_DONE;
	}
	print_rows(result.paths, result.path_count);
	print_rows(result.hosts, result.host_count);
	if (result.path_count == 0)
		cli_say("no grants: nothing is written to the host");
	return STATUS_DONE;
}

const struct cli_command cmd_grants = {
	.name = "grants",
	.summary = "List a session's grants, and the hosts that it may reach",
	.description = "A 'bind' is a bind mount, which shares locks with the host. A 'routed' "
		       "grant goes\n"
		       "through the daemon. An 'inert' one is overridden by the mode or a stricter "
		       "rule.\n",
	.examples = "scratchfs grants\n",
	.traits = CLI_PAGE_READS,
	.run = grants_run,
};
