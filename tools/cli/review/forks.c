/* review-forks: which session each of the workspace's was forked from. */
#include <string.h>

#include "policy/audit/reader.h"
#include "tools/cli/json.h"
#include "tools/cli/review/commands.h"
#include "tools/cli/select.h"

/* A fork's log begins with where it came from, so no more is read. */
static int take_first_event(void *context, maybe_unused int64_t time_ns,
			    const struct audit_event *event, struct error *err)
{
	json_t **parent = context;

	if (event->kind == AUDIT_FORK && strcmp(event->detail, "parent") == 0)
		*parent = cli_json_text(event->target);
	return error_set(err, ECANCELED, "read enough");
}

static int forks_run(const struct cli_args *args, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_session_list list = { 0 };

	if (cli_workspace(args, &workspace, err) < 0 ||
	    session_list(SESSIONS_LIVE, workspace, &list, err) < 0)
		return error_result(err);

	json_t *report = cli_json_new(), *parents = json_object();
	for (size_t i = 0; i < list.count; i++) {
		json_t *parent = NULL;
		uint64_t offset = 0;

		(void)audit_read(list.items[i]->dir_fd, &offset, take_first_event, &parent,
				 &(struct error){ 0 });
		if (parent)
			json_object_set_new(parents, list.items[i]->id, parent);
	}
	json_object_set_new(report, "parents", parents);
	cli_json_print(report);
	return STATUS_DONE;
}

const struct cli_command cmd_review_forks = {
	.name = "review-forks",
	.summary = "Print the name of each fork's parent, by the fork's id",
	.traits = CLI_NO_SESSION | CLI_INTERNAL,
	.run = forks_run,
};
