#include "tools/cli/store/fsck.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/path.h"
#include "journal/commit/publish/salvage.h"
#include "overlay/store/fsck/fsck.h"
#include "session/client/layer.h"
#include "session/state/files.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define PROBLEMS_SHOWN 50

struct fsck_options {
	bool repair;
};

/* ---- The layer ---- */

/* Tells damage to the layer, which a repair can mend, from damage to the session's other files. */
static bool rows_are_damaged(const struct session *session)
{
	struct error ignored = { 0 };
	struct store *store = NULL;
	scoped_fd dir_fd = -1;

	if (session_open_layer_dir(session, &dir_fd, &ignored) < 0)
		return false;

	int r = store_open(dir_fd, STORE_READ, &store, &ignored);
	store_close(store);
	return r == -EBADMSG;
}

static int check(struct session *session, struct fsck_report *report, struct error *err)
{
	scoped_layer *layer = NULL;

	int r = layer_open(session, SESSION_READ, &layer, err);
	if (r == 0)
		return fsck_check(layer->store, layer->revision, report, err);
	if (!rows_are_damaged(session))
		return r;
	*err = (struct error){ 0 };
	return fsck_report_unreadable(report) < 0 ? error_no_memory(err) : 0;
}

static int repair(struct session *session, struct fsck_report *report, struct error *err)
{
	scoped_fd dir_fd = -1;

	if (session_has_daemon(session)) {
		err->hint = "end it with 'scratchfs stop', and try again";
		return error_set(err, EBUSY, "session '%s' is running, so it cannot be repaired",
				 session->name);
	}
	if (session_open_layer_dir(session, &dir_fd, err) < 0)
		return error_result(err);
	session_forget_counts(session);
	return fsck_repair(dir_fd, report, err);
}

static int examine(struct session *session, bool may_repair, struct fsck_report *report,
		   struct error *err)
{
	int r = check(session, report, err);

	return r == 0 && may_repair && report->count > 0 ? repair(session, report, err) : r;
}

static bool is_repaired(const struct fsck_report *report)
{
	return report->backup[0] != '\0';
}

static int find_backup(const struct session *session, const struct fsck_report *report,
		       struct buffer *path, struct error *err)
{
	scoped_fd dir_fd = -1;

	if (session_open_layer_dir(session, &dir_fd, err) < 0)
		return error_result(err);

	scoped_free char *dir = realpath(path_of_fd(dir_fd).text, NULL);
	if (buffer_printf(path, "%s/%s", dir ? dir : "layer", report->backup) < 0)
		return error_no_memory(err);
	return 0;
}

/* ---- An interrupted commit that cannot be ended ---- */

static struct commit_session commits_of(const struct session *session)
{
	return (struct commit_session){ session->home_fd, session->dir_fd, session->id };
}

static int give_up_commit(const struct session *session, struct buffer *kept, struct error *err)
{
	const struct commit_session commits = commits_of(session);
	scoped_free char *dir = realpath(path_of_fd(session->dir_fd).text, NULL);

	if (buffer_printf(kept, "%s/", dir ?: session->name) < 0)
		return error_no_memory(err);
	if (salvage_commit(&commits, kept, err) < 0)
		return error_result(err);
	cli_warn("gave up an interrupted commit or undo of session '%s', whose journal is damaged; "
		 "the host may have part of it",
		 session->name);
	cli_warn("the files that it replaced are kept in %s", kept->data);
	return 0;
}

/* Fills `kept` if it gives one up. */
static int examine_commit(const struct session *session, bool may_repair, struct buffer *kept,
			  struct error *err)
{
	const struct commit_session commits = commits_of(session);

	int r = salvage_is_needed(&commits, err);
	if (r <= 0)
		return r;
	if (may_repair)
		return give_up_commit(session, kept, err);
	err->hint = "--repair gives the commit up, and keeps the files that it replaced";
	return error_set(err, EBADMSG,
			 "the journal of an interrupted commit of session '%s' is damaged",
			 session->name);
}

/* ---- Reporting ---- */

static void print_json(const struct session *session, const struct fsck_report *report,
		       const char *backup, const char *kept)
{
	json_t *object = cli_json_new(), *problems = json_array();

	for (size_t i = 0; i < report->kept; i++) {
		const struct fsck_problem *problem = &report->problems[i];
		json_t *item =
			json_pack("{ssss}", "problem", problem->what, "repair", problem->remedy);

		if (problem->path)
			cli_json_set_path(item, "path", problem->path);
		json_array_append_new(problems, item);
	}
	json_object_update_new(object,
			       json_pack("{sssbsbsIsIsIso}", "session", session->name, "clean",
					 report->count == 0, "repaired", is_repaired(report),
					 "nodes", (json_int_t)report->nodes, "entries",
					 (json_int_t)report->entries, "problem_count",
					 (json_int_t)report->count, "problems", problems));
	if (backup)
		cli_json_set_path(object, "backup", backup);
	if (kept)
		cli_json_set_path(object, "kept", kept);
	cli_json_print(object);
}

static void print_text(const struct session *session, const struct fsck_report *report,
		       const char *backup)
{
	for (size_t i = 0; i < report->kept && i < PROBLEMS_SHOWN; i++) {
		const struct fsck_problem *problem = &report->problems[i];

		cli_print(stdout, "%s%s%s (repair: %s)\n", problem->path ? problem->path : "",
			  problem->path ? ": " : "", problem->what, problem->remedy);
	}
	if (report->count > PROBLEMS_SHOWN)
		cli_print(stdout, "and %zu more\n", report->count - PROBLEMS_SHOWN);

	if (report->count == 0)
		cli_print(stdout, "%s: clean, %" PRIu64 " nodes and %" PRIu64 " entries\n",
			  session->name, report->nodes, report->entries);
	else if (backup)
		cli_print(
			stdout,
			"%s: %zu problem%s repaired; review it before committing. The store as it "
			"was is in %s\n",
			session->name, report->count, plural(report->count), backup);
	else
		cli_print(stdout,
			  "%s: %zu problem%s; 'scratchfs fsck -s %s --repair' saves the rest\n",
			  session->name, report->count, plural(report->count), session->name);
}

static int fsck_run(const struct cli_args *args, struct error *err)
{
	const struct fsck_options *options = args->options;
	enum session_access access = options->repair ? SESSION_WRITE : SESSION_READ;
	scoped_fsck_report report = { 0 };
	scoped_session *session = NULL;
	scoped_buffer backup = { 0 }, kept = { 0 };

	/* Finishing an interrupted commit may need this repair first. */
	int r = cli_find_session(args, access, &session, err);
	if (r == 0)
		r = session_attach(session, access, err);
	if (r < 0)
		return r;

	r = examine_commit(session, options->repair, &kept, err);
	if (r == 0)
		r = examine(session, options->repair, &report, err);
	if (r == 0 && is_repaired(&report))
		r = find_backup(session, &report, &backup, err);
	session_detach(session);
	if (r < 0)
		return r;

	if (args->json)
		print_json(session, &report, backup.data, kept.data);
	else if (report.count > 0 || !args->quiet)
		print_text(session, &report, backup.data);
	return report.count == 0 || is_repaired(&report) ? STATUS_DONE : STATUS_FAILED;
}

const struct cli_command cmd_fsck = {
	.name = "fsck",
	.summary = "Check a session's store, or repair it",
	.description =
		"Reads every row and small body, and checks their checksums and that they make a\n"
		"tree. Exits with 1 if it finds damage that it has not repaired.\n"
		"\n"
		"A repair keeps all that is intact, and a copy of the store as it was. A change\n"
		"that is lost gives way to the host's version. Files that lost only their names\n"
		"turn up in the session, in /" FSCK_RECOVERED_DIR ".\n",
	.examples = "scratchfs fsck -s upgrade\n"
		    "scratchfs fsck -s upgrade --repair\n",
	.flags =
		(const struct cli_flag[]){
			{ "repair", 0, CLI_BOOL, offsetof(struct fsck_options, repair), NULL,
			  "Rebuild a damaged store from what can be saved" },
			{ 0 },
		},
	.options_size = sizeof(struct fsck_options),
	.run = fsck_run,
};
