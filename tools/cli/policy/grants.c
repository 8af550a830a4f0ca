#include "policy/compose/grants.h"

#include "base/path.h"
#include "session/client/client.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/commands.h"
#include "tools/cli/policy/view.h"

static bool is_bound(const struct fields *binds, const char *path)
{
	for (struct field field = { 0 }; fields_next(binds, "path", &field);)
		if (path_is_within(path, field.value))
			return true;
	return false;
}

/* A running daemon may be routing a directory that a new one would bind. */
static int correct_kinds(struct session *session, struct grant *grants, size_t count,
			 struct error *err)
{
	scoped_message reply = { 0 };

	if (session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	bool running = session_is_running(session);
	int r = running ? session_call(session, "binds", NULL, &reply, err) : 0;
	session_detach(session);
	for (size_t i = 0; running && i < count; i++)
		if (grants[i].kind == GRANT_BIND && !is_bound(&reply.fields, grants[i].path))
			grants[i].kind = GRANT_ROUTED;
	return r;
}

static void print_json(const struct policy_view *view, const struct grant *grants, size_t count)
{
	json_t *object = cli_json_about(view->name), *items = json_array();

	for (size_t i = 0; i < count; i++) {
		json_t *item = json_object();

		cli_json_set_path(item, "path", grants[i].path);
		json_object_set_new(item, "kind", cli_json_text(grant_kind_name(grants[i].kind)));
		json_object_set_new(item, "always",
				    json_boolean(grants[i].rule->source == SOURCE_SAVED));
		json_object_set_new(item, "origin", cli_json_text(grants[i].rule->origin));
		json_array_append_new(items, item);
	}
	json_object_set_new(object, "grants", items);
	cli_json_print(object);
}

static int grants_run(const struct cli_args *args, struct error *err)
{
	scoped_policy_view view = { 0 };
	scoped_free struct grant *grants = NULL;
	size_t count;

	if (policy_view_open(args, &view, err) < 0 ||
	    policy_grants(view.policy, &grants, &count, err) < 0 ||
	    (view.session && correct_kinds(view.session, grants, count, err) < 0))
		return error_result(err);

	if (args->json) {
		print_json(&view, grants, count);
		return STATUS_DONE;
	}
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%-6s  %s  (%s)\n", grant_kind_name(grants[i].kind),
			  grants[i].path, grants[i].rule->origin);
	if (count == 0)
		cli_say("no grants: nothing is written to the host");
	return STATUS_DONE;
}

const struct cli_command cmd_grants = {
	.name = "grants",
	.summary = "List the paths that a session writes straight to the host",
	.description = "A 'bind' is a bind mount, which shares locks with the host. A 'routed' "
		       "grant goes\n"
		       "through the daemon. An 'inert' one is overridden by the mode or a stricter "
		       "rule.\n",
	.examples = "scratchfs grants\n",
	.run = grants_run,
};
