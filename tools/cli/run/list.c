#include <string.h>
#include <sys/param.h>

#include "session/api/run/list.h"
#include "session/api/run/wait.h"
#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

/* Of the last command, in the table. */
#define COMMAND_BYTES_MAX 48

struct list_options {
	bool all, discarded;
};

static json_t *count_json(const struct list_row *row, size_t count)
{
	return row->problem.code ? json_null() : json_integer((json_int_t)count);
}

static json_t *row_json(const struct list_row *row)
{
	const struct session *session = row->session;
	json_t *object = json_pack(
		"{ss ss ss sb sI so so so sI so so}", "name", session->name, "id", session->id,
		"state", list_state_name(row->state), "started", row->daemon.started, "commands",
		(json_int_t)row->daemon.commands, "pid",
		row->daemon.running ? json_integer((json_int_t)row->daemon.pid) : json_null(),
		"changes", count_json(row, counts_total(&row->tally.counts)), "workspace_changes",
		count_json(row, row->tally.counts.workspace), "size", (json_int_t)row->size_bytes,
		"created", cli_json_time(session->created_ns), "used",
		cli_json_time(session->used_ns));

	cli_json_set_path(object, "workspace", session->workspace);
	json_object_set_new(object, "storage", json_string(row->in_memory ? "memory" : "disk"));
	json_object_set_new(object, "parent", cli_json_text(*row->parent ? row->parent : NULL));
	json_object_set_new(object, "lines_added", count_json(row, row->tally.lines_added));
	json_object_set_new(object, "lines_removed", count_json(row, row->tally.lines_removed));
	json_object_set_new(object, "last_command", cli_json_text(row->last_command));
	json_object_set_new(object, "last_exit",
			    row->last_status < 0 ? json_null() : json_integer(row->last_status));
	if (row->problem.code)
		json_object_set_new(object, "problem", cli_json_text(row->problem.message));
	return object;
}

static struct cell changes_cell(const struct list_row *row)
{
	size_t elsewhere = counts_total(&row->tally.counts) - row->tally.counts.workspace;
	struct cell cell = { "?" };

	if (!row->problem.code)
		(void)snprintf(cell.text, sizeof(cell.text), elsewhere ? "%zu, %zu outside" : "%zu",
			       row->tally.counts.workspace, elsewhere);
	return cell;
}

static struct cell size_cell(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double size = (double)bytes / 1024;
	struct cell cell;

	for (; size >= 1000 && unit[1]; unit++)
		size /= 1024;
	(void)snprintf(cell.text, sizeof(cell.text), size < 10 ? "%.1f%c" : "%.0f%c", size, *unit);
	return cell;
}

static struct cell lines_cell(const struct list_row *row)
{
	struct cell cell = { "?" };

	if (!row->problem.code)
		(void)snprintf(cell.text, sizeof(cell.text), "+%zu -%zu", row->tally.lines_added,
			       row->tally.lines_removed);
	return cell;
}

static struct cell exit_cell(const struct list_row *row)
{
	struct cell cell = { "-" };

	if (row->last_status >= 0)
		(void)snprintf(cell.text, sizeof(cell.text), "%d", row->last_status);
	return cell;
}

static struct cell command_cell(const struct list_row *row)
{
	const char *line = row->last_command ?: "";
	const bool is_long = strlen(line) > COMMAND_BYTES_MAX;
	struct cell cell;

	(void)snprintf(cell.text, sizeof(cell.text), "%.*s%s",
		       is_long ? (int)sink_whole_characters(line, COMMAND_BYTES_MAX - strlen("..."))
			       : COMMAND_BYTES_MAX,
		       line, is_long ? "..." : "");
	return cell;
}

struct widths {
	int name, changes, lines, workspace;
};

static void widen(int *width, const char *text)
{
	*width = MAX(*width, (int)strlen(text));
}

static void print_line(const struct widths *widths, const char *const cells[9])
{
	cli_print(stdout, "%-*s  %-9s  %-*s  %-*s  %5s  %4s  %-*s%s%4s%s%s\n", widths->name,
		  cells[0], cells[1], widths->changes, cells[2], widths->lines, cells[3], cells[4],
		  cells[5], widths->workspace, widths->workspace ? cells[6] : "",
		  widths->workspace ? "  " : "", cells[7], *cells[8] ? "  " : "", cells[8]);
}

static void print_table(const struct list_row *rows, size_t count, bool with_workspaces)
{
	static const char *const headings[] = { "NAME", "STATE",     "CHANGES", "LINES",  "SIZE",
						"AGE",	"WORKSPACE", "EXIT",	"COMMAND" };
	struct widths widths = { strlen("NAME"), strlen("CHANGES"), strlen("LINES"),
				 with_workspaces ? strlen("WORKSPACE") : 0 };

	for (const struct list_row *row = rows; row < rows + count; row++) {
		widen(&widths.name, row->session->name);
		widen(&widths.changes, changes_cell(row).text);
		widen(&widths.lines, lines_cell(row).text);
		widen(&widths.workspace, with_workspaces ? row->session->workspace : "");
	}

	print_line(&widths, headings);
	for (const struct list_row *row = rows; row < rows + count; row++)
		print_line(&widths,
			   (const char *const[]){ row->session->name, list_state_name(row->state),
						  changes_cell(row).text, lines_cell(row).text,
						  size_cell(row->size_bytes).text,
						  result_age(row->session->created_ns).text,
						  row->session->workspace, exit_cell(row).text,
						  command_cell(row).text });
	for (const struct list_row *row = rows; row < rows + count; row++)
		if (row->problem.code)
			cli_note("%s: %s", row->session->name, row->problem.message);
}

static void print_json(const struct list_row *rows, size_t count, size_t unreadable)
{
	json_t *object = cli_json_new(), *sessions = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(sessions, row_json(&rows[i]));
	json_object_set_new(object, "sessions", sessions);
	json_object_set_new(object, "unreadable", json_integer((json_int_t)unreadable));
	cli_json_print(object);
}

static int list_main(const struct cli_args *args, struct error *err)
{
	const struct list_options *options = args->options;
	const bool everywhere = options->all || cli_session_filter(args);
	scoped_free char *workspace = NULL;
	scoped_list_result list = { 0 };

	if (cli_recover_if_room(err) < 0 ||
	    (!everywhere && cli_workspace(args, &workspace, err) < 0))
		return error_result(err);

	const struct list_request request = { options->discarded ? SESSIONS_DISCARDED
								 : SESSIONS_LIVE,
					      workspace, cli_session_filter(args), everywhere };
	if (api_list(&request, &list, err) < 0)
		return error_result(err);

	const size_t unreadable = list.sessions.unreadable;
	if (args->json)
		print_json(list.rows, list.count, unreadable);
	else if (list.count > 0)
		print_table(list.rows, list.count, everywhere);
	else
		cli_note(everywhere ? "no sessions" : "no sessions here; --all looks everywhere");
	if (unreadable && !args->json)
		cli_warn("the store has sessions that are damaged or from a newer scratchfs: %zu; "
			 "'scratchfs fsck' looks for damage",
			 unreadable);
	return STATUS_DONE;
}

const struct cli_command cmd_list = {
	.name = "list",
	.summary = "List the workspace's sessions, the latest first",
	.examples = "scratchfs list\n"
		    "scratchfs list --all --json\n",
	.flags =
		(const struct cli_flag[]){
			{ "all", 'a', CLI_BOOL, offsetof(struct list_options, all), NULL,
			  "Those of every workspace" },
			{ "discarded", 0, CLI_BOOL, offsetof(struct list_options, discarded), NULL,
			  "Those that 'undiscard' can bring back" },
			{ 0 },
		},
	.options_size = sizeof(struct list_options),
	.traits = CLI_PAGE_READS,
	.run = list_main,
};
