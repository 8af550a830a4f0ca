/* The tools. None commits, grants or widens, and what they show never counts as reviewed. */
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/io.h"
#include "policy/load/resolve.h"
#include "session/api/changes/diff.h"
#include "session/api/changes/status.h"
#include "session/api/history/snapshots.h"
#include "session/api/run/cat.h"
#include "session/api/run/run.h"
#include "session/api/steps/steps.h"
#include "tools/cli/changes/listing.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"
#include "tools/mcp/toolset.h"

#define TIMEOUT_S_DEFAULT 120
#define TIMEOUT_S_MAX 3600
#define FORKS_MAX 100

/* Leaves room for the line that says how to go on. */
#define EXCERPT_BYTES (TOOL_OUTPUT_BYTES - 256)

static int enter(const struct tool_call *call, struct enter_result *entered, struct error *err)
{
	if (cli_recover(err) < 0 || api_enter(&call->enter, entered, err) < 0)
		return error_result(err);
	if (!entered->session)
		return error_set(err, EPERM, "the mode is 'off', which has no session");
	return 0;
}

/* The server's own session is made at its first use. */
static int open_session(const struct tool_call *call, struct session **ret, struct error *err)
{
	scoped_enter_result entered = { 0 };

	if (cli_recover(err) == 0 && session_open(call->enter.name, ret, err) == 0)
		return 0;
	if (enter(call, &entered, err) < 0 || api_keep(&entered, err) < 0)
		return error_result(err);
	return session_open(entered.session->id, ret, err);
}

/* ---- Commands ---- */

/*
 * A read is refused only if the host has the file, and the remedy for a write depends on that too.
 * The user finds both in the log.
 */
static void keep_what_the_policy_tells(json_t *refusals)
{
	for (size_t i = json_array_size(refusals); i-- > 0;) {
		json_t *refusal = json_array_get(refusals, i);
		const char *access = json_string_value(json_object_get(refusal, "access"));

		if (strcmp(access, "connect") != 0) {
			json_object_del(refusal, "command");
			json_object_del(refusal, "option");
		}
		if (strcmp(access, "read") == 0)
			json_array_remove(refusals, i);
	}
}

static int run_in_session(const struct tool_call *call, const char *const *argv,
			  struct run_result *result, struct error *err)
{
	const uint64_t wanted_s = tool_count(call, "timeout_seconds") ?: TIMEOUT_S_DEFAULT;
	const struct run_request request = { (char *const *)argv, call->toolset->directory };
	scoped_enter_result entered = { 0 };

	if (enter(call, &entered, err) < 0)
		return error_result(err);
	entered.timeout_ms =
		MIN(entered.timeout_ms ?: UINT64_MAX, MIN(wanted_s, TIMEOUT_S_MAX) * 1000);

	const uint64_t mark = cli_refusals_mark(entered.session);
	if (api_run(&entered, &request, result, err) < 0)
		return error_result(err);

	json_auto_t *refusals = cli_refusals_since(entered.session, mark);
	keep_what_the_policy_tells(refusals);
	cli_refusals_print(refusals, true);
	for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (result->hit[limit])
			cli_note("the limit '%s' was hit", run_limit_name(limit));
	if (result->left.count > 0)
		cli_note("the processes that the command left running were killed");
	return 0;
}

static int tool_run(const struct tool_call *call, struct error *err)
{
	const char *const argv[] = { access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh", "-c",
				     tool_text(call, "command"), NULL };
	scoped_run_result result = { 0 };

	if (run_in_session(call, argv, &result, err) < 0)
		return error_result(err);
	printf("\n[exit status %d]\n", result.command.status);
	return result.command.status;
}

/* ---- Files ---- */

static int tool_read_file(const struct tool_call *call, struct error *err)
{
	const struct cat_request request = { tool_text(call, "path"),
					     MIN(tool_count(call, "offset"), CAT_OFFSET_MAX),
					     EXCERPT_BYTES,
					     { result_print_content } };
	scoped_session *session = NULL;
	struct cat_result result;

	if (open_session(call, &session, err) < 0 || api_cat(session, &request, &result, err) < 0)
		return error_result(err);
	if (result.end < result.size)
		printf("\n[the file has %" PRIu64 " bytes; go on with offset %" PRIu64 "]\n",
		       result.size, result.end);
	return 0;
}

static int put_on_stdin(const json_t *content, struct error *err)
{
	scoped_fd fd = memfd_create("content", MFD_CLOEXEC);

	int r = fd < 0 ? negative_errno()
		       : io_write(fd, json_string_value(content), json_string_length(content));
	if (r < 0 || lseek(fd, 0, SEEK_SET) < 0 || dup2(fd, STDIN_FILENO) < 0)
		return error_set(err, r < 0 ? r : errno, "hold the file's content: %m");
	return 0;
}

/* By a command inside, so that the policy, the log and the steps treat it as any other write. */
static int tool_write_file(const struct tool_call *call, struct error *err)
{
	const json_t *content = json_object_get(call->arguments, "content");
	scoped_run_result result = { 0 };
	scoped_buffer path = { 0 };

	if (resolve_absolute(tool_text(call, "path"), NULL, &path, err) < 0 ||
	    put_on_stdin(content, err) < 0)
		return error_result(err);

	const char *const argv[] = {
		"/bin/sh",    "-c",	 "mkdir -p \"${1%/*}/\" && cat >\"$1\"",
		"write_file", path.data, NULL
	};
	if (run_in_session(call, argv, &result, err) < 0)
		return error_result(err);
	if (result.command.status == 0)
		cli_say("wrote %zu bytes to '%s'", json_string_length(content), path.data);
	return result.command.status;
}

/* ---- Changes ---- */

/* Borrows `path`. */
static struct selection_options selection_of(const struct tool_call *call, const char **path)
{
	*path = tool_text(call, "path");
	return (struct selection_options){
		.directory = call->toolset->directory,
		.paths = path,
		.path_count = *path ? 1 : 0,
		.from_inside = true,
		.scope = tool_flag(call, "outside") ? SCOPE_OUTSIDE : SCOPE_WORKSPACE,
	};
}

static int tool_status(const struct tool_call *call, struct error *err)
{
	const char *path;
	const struct status_request request = { selection_of(call, &path) };
	scoped_session *session = NULL;
	scoped_status_result result = { 0 };

	if (open_session(call, &session, err) < 0 ||
	    api_status(session, &request, &result, err) < 0)
		return error_result(err);
	return listing_print(&result.review, &result.git, path ? LISTING_EXPANDED : LISTING_FOLDED,
			     err);
}

static int print_patch(const struct diff_result *result, struct error *err)
{
	for (size_t i = 0; i < result->patch.count; i++) {
		scoped_buffer text = { 0 };

		if (diff_format(result, i, &text, &(struct patch_stat){ 0 }, err) < 0 ||
		    result_print_content(NULL, text.data, text.size, err) < 0)
			return error_result(err);
	}
	if (result->patch.count == 0)
		cli_say("no changes");
	if (result->outside > 0)
		cli_note("changes outside the workspace, which 'outside' shows: %zu",
			 result->outside);
	return 0;
}

static int tool_diff(const struct tool_call *call, struct error *err)
{
	const uint64_t number = tool_count(call, "step");
	const char *path;
	const struct diff_request request = { selection_of(call, &path), .has_step = number > 0,
					      .step = number };
	scoped_session *session = NULL;
	scoped_diff_result result = { 0 };

	if (open_session(call, &session, err) < 0 || api_diff(session, &request, &result, err) < 0)
		return error_result(err);
	return print_patch(&result, err);
}

static int tool_steps(const struct tool_call *call, struct error *err)
{
	const struct steps_request request = { .first = tool_count(call, "first") };
	scoped_session *session = NULL;
	scoped_steps_result steps = { 0 };

	if (open_session(call, &session, err) < 0 || api_steps(session, &request, &steps, err) < 0)
		return error_result(err);
	if (steps.count == 0)
		cli_say("no steps");
	for (const struct step_summary *step = steps.items; step < steps.items + steps.count;
	     step++)
		cli_say("%" PRIu64 ": %zu added, %zu modified, %zu deleted: %.200s", step->number,
			step->counts[STEP_ADDED], step->counts[STEP_MODIFIED],
			step->counts[STEP_DELETED], step->command);
	return 0;
}

/* ---- Going back and branching ---- */

static int tool_snapshot(const struct tool_call *call, struct error *err)
{
	const struct snapshot_request request = { tool_text(call, "name") };
	scoped_session *session = NULL;
	struct snapshot_result result;

	if ((request.name && snapshot_check_name(request.name, err) < 0) ||
	    open_session(call, &session, err) < 0 ||
	    api_snapshot(session, &request, &result, err) < 0)
		return error_result(err);
	cli_say("took the snapshot '%s'", result.name.text);
	return 0;
}

static int tool_restore(const struct tool_call *call, struct error *err)
{
	const char *name = tool_text(call, "snapshot");
	struct restore_result result = { 0 };
	scoped_session *session = NULL;

	if (open_session(call, &session, err) < 0 || api_restore(session, name, &result, err) < 0)
		return error_result(err);
	cli_say("restored '%s'; the state before that is the snapshot '%s'", name,
		result.before.text);
	return 0;
}

static int tool_fork(const struct tool_call *call, struct error *err)
{
	const struct fork_request request = { tool_text(call, "name"), tool_text(call, "from") };
	scoped_session *session = NULL;
	scoped_session *fork = NULL;

	if (call->toolset->forks.count >= FORKS_MAX)
		return error_set(err, EDQUOT, "a server makes at most %d forks", FORKS_MAX);
	if (session_check_name(request.name, err) < 0 || open_session(call, &session, err) < 0 ||
	    api_fork(session, &request, &fork, err) < 0)
		return error_result(err);
	cli_say("made the fork '%s'; give that as 'session' to work in it", fork->name);
	return 0;
}

#define PARAMETERS(...) ((const struct parameter[]){ __VA_ARGS__, { 0 } })

const struct tool tools[] = {
	{ "run",
	  "Run a shell command on a private copy of this machine's files. What it changes stays in "
	  "the session until the user commits it. It has no input, and processes that it leaves "
	  "running end with it. Gives its output and exit status.",
	  PARAMETERS({ "command", PARAMETER_TEXT, true, "For bash -c" },
		     { "timeout_seconds", PARAMETER_COUNT, false, "120 by default, 3600 at most" }),
	  .run = tool_run },
	{ "read_file", "Read a file as the session has it, 32 kB at a time.",
	  PARAMETERS({ "path", PARAMETER_TEXT, true, "Absolute, or from where commands start" },
		     { "offset", PARAMETER_COUNT, false, "The byte to start at" }),
	  .only_reads = true, .run = tool_read_file },
	{ "write_file", "Write a whole file in the session, making its directories.",
	  PARAMETERS({ "path", PARAMETER_TEXT, true, "Absolute, or from where commands start" },
		     { "content", PARAMETER_BYTES, true, "The file's text" }),
	  .run = tool_write_file },
	{ "status", "List what the session has changed.",
	  PARAMETERS({ "path", PARAMETER_TEXT, false, "List all changes at or beneath this" }),
	  .only_reads = true, .run = tool_status },
	{ "diff", "Show the session's changes as a patch.",
	  PARAMETERS({ "path", PARAMETER_TEXT, false, "Only at or beneath this" },
		     { "step", PARAMETER_COUNT, false, "Only what this step did" },
		     { "outside", PARAMETER_FLAG, false, "Those outside the workspace too" }),
	  .only_reads = true, .run = tool_diff },
	{ "steps", "List the commands that changed something, numbered from 1.",
	  PARAMETERS({ "first", PARAMETER_COUNT, false, "The lowest number to list" }),
	  .only_reads = true, .run = tool_steps },
	{ "snapshot",
	  "Name the session's present state, so that restore and fork can go back to it.",
	  PARAMETERS({ "name", PARAMETER_TEXT, false, "Letters, digits, '.', '_' and '-'" }),
	  .run = tool_snapshot },
	{ "restore", "Take the session's files back to an earlier state. This can be undone.",
	  PARAMETERS({ "snapshot", PARAMETER_TEXT, true,
		       "A snapshot's name, or step-N for the state before step N" }),
	  .run = tool_restore },
	{ "fork", "Copy the session, to try another approach beside it.",
	  PARAMETERS({ "name", PARAMETER_TEXT, true, "Of the new session" },
		     { "from", PARAMETER_TEXT, false,
		       "A snapshot or step-N, in place of the present" }),
	  .forks = true, .run = tool_fork },
	{ 0 },
};
