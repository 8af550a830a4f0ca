#include "session/api/history/history.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/number.h"
#include "tools/cli/history/commands.h"
#include "tools/cli/history/entries.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/select.h"

#define PATHS_SHOWN_MAX 3

static void print_json(const char *workspace, const struct history *history)
{
	json_t *result = cli_json_new(), *entries = json_array();

	for (size_t i = 0; i < history->count; i++)
		json_array_append_new(entries, entry_json(&history->entries[i]));
	cli_json_set_path(result, "workspace", workspace);
	json_object_set_new(result, "history", entries);
	cli_json_print(result);
}

static void print_what(const struct history_entry *entry)
{
	const size_t shown = MIN(entry->paths.count, PATHS_SHOWN_MAX);
	const char *head = entry->whole_session ? "the session" : entry->label;

	if (head)
		cli_print(stdout, "%s%s", head, shown ? ": " : "");
	else if (shown == 0 && entry->action != HISTORY_DAMAGED)
		printf("%" PRIu64 " change%s", entry->count, plural(entry->count));
	for (size_t i = 0; i < shown; i++)
		cli_print(stdout, "%s%s", i ? ", " : "",
			  entry_shorten(entry->workspace, entry->paths.items[i]));
	if (shown > 0 && entry->count > shown)
		printf(" and %" PRIu64 " more", entry->count - shown);
}

static void print_table(const struct history *history)
{
	int id_width = (int)strlen("ID"), name_width = (int)strlen("SESSION");

	for (size_t i = 0; i < history->count; i++) {
		const struct history_entry *entry = &history->entries[i];

		id_width = MAX(id_width, snprintf(NULL, 0, "%" PRIu64, entry->id));
		name_width = MAX(name_width, (int)strlen(entry->session_name ?: ""));
	}
	cli_pager_start();
	printf("%-*s  %-19s  %-7s  %-*s  WHAT\n", id_width, "ID", "TIME", "ACTION", name_width,
	       "SESSION");
	for (size_t i = 0; i < history->count; i++) {
		const struct history_entry *entry = &history->entries[i];

		cli_print(stdout, "%-*" PRIu64 "  %s  %-7s  %-*s  ", id_width, entry->id,
			  cli_local_time(entry->time_ns).text, history_action_name(entry->action),
			  name_width, entry->session_name ?: "");
		print_what(entry);
		(void)putchar('\n');
	}
}

static int history_main(const struct cli_args *args, struct error *err)
{
	const char *session = cli_session_filter(args);
	scoped_free char *workspace = NULL;
	scoped_history history = { 0 };

	if (cli_recover(err) < 0 || entries_find_workspace(args, session, &workspace, err) < 0 ||
	    api_history(&(struct history_request){ workspace, session }, &history, err) < 0)
		return error_result(err);
	if (args->json)
		print_json(workspace, &history);
	else if (history.count > 0)
		print_table(&history);
	else
		cli_note("there is nothing to take back in '%s'", workspace);
	return STATUS_DONE;
}

const struct cli_command cmd_history = {
	.name = "history",
	.summary = "List what can be taken back, the latest first",
	.description =
		"It has the workspace's commits, discards, restores, reverts and syncs, of all\n"
		"sessions. 'scratchfs undo ID' takes one back.\n",
	.examples = "scratchfs history\n"
		    "scratchfs history -s upgrade --json\n",
	.traits = CLI_PAGE_READS,
	.run = history_main,
};
