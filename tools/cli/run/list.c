#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/tree.h"
#include "session/client/counts.h"
#include "session/state/memory.h"
#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

struct list_options {
	bool all, discarded;
};

struct row {
	struct session *session;
	struct session_state daemon;
	const char *state;
	struct change_counts counts;
	struct error problem; /* if its code is set, the counts are unknown */
	uint64_t size_bytes;
};

struct cell {
	char text[64];
};

static int add_size(const struct tree_entry *entry, void *total)
{
	*(uint64_t *)total += (uint64_t)entry->st.st_blocks * DEV_BSIZE;
	return 0;
}

static void examine(struct row *row)
{
	struct session *session = row->session;
	scoped_fd memory_fd = -1;

	/* Files come and go under a running session, so the size is what could be seen of it. */
	(void)tree_walk(session->dir_fd, ".", add_size, &row->size_bytes);
	if (session_get_state(session, &row->daemon, &row->problem) < 0) {
		row->state = "unreachable";
		return;
	}
	row->state = session->discarded_ns ? "discarded"
		     : row->daemon.running ? "running"
					   : "stopped";
	if (session_is_in_memory(session) && memory_open(session, &memory_fd, &row->problem) < 0) {
		row->state = row->problem.code == ELOST ? "lost" : row->state;
		return;
	}
	if (memory_fd >= 0)
		(void)tree_walk(memory_fd, ".", add_size, &row->size_bytes);
	if (counts_get(session, &row->counts, &row->problem) == 0)
		row->problem.code = 0;
}

static json_t *count_json(const struct row *row, size_t count)
{
	return row->problem.code ? json_null() : json_integer((json_int_t)count);
}

static json_t *row_json(const struct row *row)
{
	const struct session *session = row->session;
	json_t *object = json_pack(
		"{ss ss ss sb sI so so so sI so so}", "name", session->name, "id", session->id,
		"state", row->state, "started", row->daemon.started, "commands",
		(json_int_t)row->daemon.commands, "pid",
		row->daemon.running ? json_integer((json_int_t)row->daemon.pid) : json_null(),
		"changes", count_json(row, counts_total(&row->counts)), "workspace_changes",
		count_json(row, row->counts.workspace), "size", (json_int_t)row->size_bytes,
		"created", cli_json_time(session->created_ns), "used",
		cli_json_time(session->used_ns));

	cli_json_set_path(object, "workspace", session->workspace);
	json_object_set_new(object, "storage",
			    json_string(session_is_in_memory(session) ? "memory" : "disk"));
	if (row->problem.code)
		json_object_set_new(object, "problem", cli_json_text(row->problem.message));
	return object;
}

static struct cell changes_cell(const struct row *row)
{
	size_t elsewhere = counts_total(&row->counts) - row->counts.workspace;
	struct cell cell = { "?" };

	if (!row->problem.code)
		(void)snprintf(cell.text, sizeof(cell.text), elsewhere ? "%zu, %zu outside" : "%zu",
			       row->counts.workspace, elsewhere);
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

static struct cell age_cell(int64_t since_ns)
{
	static const struct {
		char letter;
		long long seconds;
	} units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	long long seconds =
		MAX(0, clock_ns(CLOCK_REALTIME) / NS_PER_SECOND - since_ns / NS_PER_SECOND);
	struct cell cell;
	size_t i = 0;

	while (units[i].seconds > MAX(seconds, 1))
		i++;
	(void)snprintf(cell.text, sizeof(cell.text), "%lld%c", seconds / units[i].seconds,
		       units[i].letter);
	return cell;
}

#define ROW_FORMAT "%-*s  %-9s  %-*s  %5s  %4s  %s\n"

static void print_table(const struct row *rows, size_t count)
{
	int name_width = (int)strlen("NAME"), changes_width = (int)strlen("CHANGES");

	for (size_t i = 0; i < count; i++) {
		name_width = MAX(name_width, (int)strlen(rows[i].session->name));
		changes_width = MAX(changes_width, (int)strlen(changes_cell(&rows[i]).text));
	}

	printf(ROW_FORMAT, name_width, "NAME", "STATE", changes_width, "CHANGES", "SIZE", "AGE",
	       "WORKSPACE");
	for (const struct row *row = rows; row < rows + count; row++)
		cli_print(stdout, ROW_FORMAT, name_width, row->session->name, row->state,
			  changes_width, changes_cell(row).text, size_cell(row->size_bytes).text,
			  age_cell(row->session->created_ns).text, row->session->workspace);
	for (const struct row *row = rows; row < rows + count; row++)
		if (row->problem.code)
			cli_note("%s: %s", row->session->name, row->problem.message);
}

static void print_json(const struct row *rows, size_t count, size_t unreadable)
{
	json_t *object = cli_json_new(), *sessions = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(sessions, row_json(&rows[i]));
	json_object_set_new(object, "sessions", sessions);
	json_object_set_new(object, "unreadable", json_integer((json_int_t)unreadable));
	cli_json_print(object);
}

/* `rows` has room for the whole list. Returns how many were filled. */
static size_t fill_rows(const struct session_list *list, const char *wanted, struct row *rows)
{
	size_t count = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct session *session = list->items[i];

		if (!cli_session_matches(session, wanted))
			continue;
		rows[count] = (struct row){ .session = session };
		examine(&rows[count]);
		count += rows[count].problem.code != ENOENT; /* discarded since it was listed */
	}
	return count;
}

static int list_main(const struct cli_args *args, struct error *err)
{
	const struct list_options *options = args->options;
	const bool everywhere = options->all || cli_session_filter(args);
	scoped_free char *workspace = NULL;
	scoped_session_list list = { 0 };

	if (cli_recover(err) < 0 || (!everywhere && cli_workspace(args, &workspace, err) < 0) ||
	    session_list(options->discarded ? SESSIONS_DISCARDED : SESSIONS_LIVE, workspace, &list,
			 err) < 0)
		return error_result(err);

	scoped_free struct row *rows = calloc(list.count + 1, sizeof(*rows));
	if (!rows)
		return error_no_memory(err);

	size_t count = fill_rows(&list, cli_session_filter(args), rows);
	if (args->json)
		print_json(rows, count, list.unreadable);
	else if (count > 0)
		print_table(rows, count);
	else
		cli_note(everywhere ? "no sessions" : "no sessions here; --all looks everywhere");
	if (list.unreadable && !args->json)
		cli_warn("the store has sessions that are damaged or from a newer scratchfs: %zu",
			 list.unreadable);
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
	.run = list_main,
};
