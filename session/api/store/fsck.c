#include "session/api/store/fsck.h"

#include "base/array.h"
#include "base/path.h"
#include "base/replace.h"
#include "git/base/base.h"
#include "journal/changes/shown.h"
#include "journal/commit/host/spans.h"
#include "journal/commit/publish/salvage.h"
#include "journal/history/check.h"
#include "overlay/store/fsck/report.h"
#include "policy/audit/reader.h"
#include "policy/policy.h"
#include "session/api/store/records.h"
#include "session/client/counts.h"
#include "session/client/layer.h"
#include "session/daemon/guard.h"
#include "session/state/files.h"
#include "session/steps/timeline.h"

struct fsck {
	struct session *session;
	bool may_repair;
	struct fsck_result *result;
	bool has_policy;
};

static int add_problem(struct fsck_report *report, const char *what, const char *remedy,
		       struct error *err)
{
	return fsck_report_add(report, NULL, what, remedy) < 0 ? error_no_memory(err) : 0;
}

static int check_may_write(const struct session *session, struct error *err)
{
	if (!session_has_daemon(session))
		return 0;
	error_format(err, EBUSY, "session '%s' is running, so it cannot be repaired",
		     session->name);
	error_because(err, "repair_while_running");
	return error_result(err);
}

/* A place in a directory, as the user can type it. */
static int name_path(int dir_fd, const char *name, char **ret, struct error *err)
{
	scoped_free char *dir = realpath(path_of_fd(dir_fd).text, NULL);

	if (asprintf(ret, "%s/%s", dir ?: ".", name) >= 0)
		return 0;
	*ret = NULL;
	return error_no_memory(err);
}

/* ---- The policy ---- */

static int read_policy(const struct session *session, const char *name, struct buffer *text,
		       struct error *err)
{
	scoped_settings list = { 0 };

	return session_read_file(session, name, text, err)
		       ?: settings_load(text->data, text->size, &list, err);
}

static int restore_policy(struct fsck *fsck, const char *name, const struct buffer *text,
			  const char *problem, struct error *err)
{
	const struct session *session = fsck->session;

	int r = add_problem(&fsck->result->report, problem, "it is restored from the other copy",
			    err);
	if (r < 0 || !fsck->may_repair)
		return r;
	if (check_may_write(session, err) < 0)
		return error_result(err);
	r = replace_file(session->dir_fd, name, text->data, text->size);
	if (r < 0)
		return error_set(err, r, "restore the policy of session '%s': %m", session->name);
	fsck->has_policy = true;
	return 0;
}

/* The spare is not synced, so one that is missing or empty is no damage. */
static int examine_policy(struct fsck *fsck, struct error *err)
{
	scoped_buffer policy = { 0 }, spare = { 0 };
	struct error failure = { 0 };

	const int r = read_policy(fsck->session, POLICY_FILE, &policy, &failure);
	const bool has_spare =
		read_policy(fsck->session, SPARE_POLICY_FILE, &spare, &(struct error){ 0 }) == 0;

	fsck->has_policy = r == 0;
	if (r == 0 && (has_spare || spare.size == 0))
		return 0;
	if (r == 0)
		return restore_policy(fsck, SPARE_POLICY_FILE, &policy,
				      "the spare copy of the policy is damaged", err);
	if (r == -EBADMSG && has_spare)
		return restore_policy(fsck, POLICY_FILE, &spare, "the policy is damaged", err);

	*err = failure;
	if (r == -EBADMSG)
		error_because(err, "policy_lost");
	return error_wrap(err, "session '%s' cannot be checked", fsck->session->name);
}

/* ---- An interrupted commit that cannot be ended ---- */

static int examine_commit(struct fsck *fsck, struct error *err)
{
	const struct session *session = fsck->session;
	const struct commit_session commits = { session->home_fd, session->dir_fd, session->id,
						session->name, session->workspace };
	scoped_buffer kept = { 0 };

	int r = salvage_is_needed(&commits, err);
	if (r <= 0)
		return r;
	if (fsck->may_repair)
		return salvage_commit(&commits, &kept, err)
			       ?: name_path(session->home_fd, kept.data, &fsck->result->kept, err);
	error_format(err, EBADMSG,
		     "the journal of an interrupted commit of session '%s' is damaged",
		     session->name);
	error_because(err, "commit_can_be_given_up");
	return error_result(err);
}

/* ---- The layer ---- */

static int try_to_open(int dir_fd, enum store_access access)
{
	struct store *store = NULL;
	int r = store_open(dir_fd, access, &store, &(struct error){ 0 });

	store_close(store);
	return r;
}

/* Opening has failed: tells damage to the layer, which a repair can mend, from other trouble. */
static int report_unopened(struct fsck *fsck, int dir_fd, struct error *err)
{
	struct fsck_report *report = &fsck->result->report;
	const bool rows_are_damaged = try_to_open(dir_fd, STORE_READ) == -EBADMSG;
	const bool is_unrecovered = err->code == EBADMSG && !session_has_daemon(fsck->session) &&
				    store_needs_recovery(dir_fd);

	if (!rows_are_damaged && !is_unrecovered)
		return error_result(err);
	*err = (struct error){ 0 };

	int r = rows_are_damaged
			? add_problem(report, "the database of rows is damaged",
				      "the intact rows are kept, and what the others held is lost",
				      err)
			: 0;
	if (r < 0 || !is_unrecovered)
		return r;
	return add_problem(report, "what was saved just before a crash cannot be read back",
			   "the changes of those last seconds are lost", err);
}

static int check_layer(struct fsck *fsck, int dir_fd, struct error *err)
{
	scoped_layer *layer = NULL;

	/* With the lock alone, no daemon can start to do this. */
	if (fsck->may_repair && !session_has_daemon(fsck->session) && store_needs_recovery(dir_fd))
		(void)try_to_open(dir_fd, STORE_WRITE);
	if (layer_open(fsck->session, SESSION_READ, &layer, err) < 0)
		return report_unopened(fsck, dir_fd, err);
	return fsck_check(layer->store, layer->revision, &fsck->result->report, err);
}

static int examine_layer(struct fsck *fsck, struct error *err)
{
	struct fsck_report *report = &fsck->result->report;
	const size_t earlier = report->count;
	scoped_fd dir_fd = -1;

	if (session_open_layer_dir(fsck->session, &dir_fd, err) < 0 ||
	    check_layer(fsck, dir_fd, err) < 0)
		return error_result(err);
	if (!fsck->may_repair || report->count == earlier)
		return 0;

	if (check_may_write(fsck->session, err) < 0)
		return error_result(err);
	session_forget_counts(fsck->session);
	return fsck_repair(dir_fd, report, err)
		       ?: name_path(dir_fd, report->backup, &fsck->result->backup, err);
}

/* ---- The steps ---- */

static int ignore_step(maybe_unused const struct timeline_step *step, maybe_unused void *context)
{
	return 0;
}

static int examine_steps(struct fsck *fsck, struct error *err)
{
	const int dir_fd = fsck->session->dir_fd;

	int r = timeline_read(dir_fd, 0, ignore_step, NULL, err);
	if (r != -EBADMSG)
		return r;
	*err = (struct error){ 0 };
	r = add_problem(&fsck->result->report, "the record of a step is damaged",
			"that step is no longer listed, and its changes stay", err);
	if (r < 0 || !fsck->may_repair)
		return r;
	return check_may_write(fsck->session, err) ?: timeline_repair(dir_fd, err);
}

/* ---- The log and caches ---- */

/* A check gives more than 0 for damage, or a negative errno. Each file has one of the two. */
struct minor_file {
	const char *problem, *remedy;
	int (*check_directory)(int dir_fd, bool repairs);
	int (*check_session)(const struct session *session, bool repairs);
};

static const struct minor_file minor_files[] = {
	{ "a cached file of the base is damaged", "it is made again when it is needed",
	  git_base_check_cache },
	{ "a record of what was shown is damaged", "those changes count as not shown",
	  shown_check },
	{ "the count of changes is damaged", "they are counted again", counts_check },
	{ "the times of earlier commits are damaged", "those commits may pass for your own edits",
	  spans_check },
	{ "a line of the audit log is damaged", "its event counts as dropped", audit_check },
	{ "a byte in the claim to a conversation has changed", "it is changed back",
	  .check_session = guard_check_claims },
	{ "the answers kept for an agent are damaged", "it asks again",
	  .check_session = guard_check_answers },
};

static int check_minor_file(const struct session *session, const struct minor_file *file,
			    bool repairs)
{
	return file->check_session ? file->check_session(session, repairs)
				   : file->check_directory(session->dir_fd, repairs);
}

static int examine_minor_files(struct fsck *fsck, struct error *err)
{
	const struct session *session = fsck->session;

	for (size_t i = 0; i < ARRAY_SIZE(minor_files); i++) {
		const struct minor_file *file = &minor_files[i];

		int r = check_minor_file(session, file, false);
		if (r > 0 &&
		    (add_problem(&fsck->result->report, file->problem, file->remedy, err) < 0 ||
		     (fsck->may_repair && check_may_write(session, err) < 0)))
			return error_result(err);
		if (r > 0 && fsck->may_repair)
			r = check_minor_file(session, file, true);
		if (r < 0)
			return error_set(err, r, "check the log and caches of session '%s': %m",
					 session->name);
	}
	return 0;
}

static int examine(struct fsck *fsck, struct error *err)
{
	if (examine_policy(fsck, err) < 0 || examine_commit(fsck, err) < 0 ||
	    (fsck->has_policy && examine_layer(fsck, err) < 0) || examine_steps(fsck, err) < 0 ||
	    examine_minor_files(fsck, err) < 0)
		return error_result(err);
	return 0;
}

/* ---- The history ---- */

struct history_damage {
	int home_fd;
	struct fsck_report *report;
};

static int add_history_problem(void *context, const char *place, struct error *err)
{
	const struct history_damage *damage = context;
	scoped_free char *path = NULL;

	if (name_path(damage->home_fd, place, &path, err) < 0)
		return error_result(err);
	if (fsck_report_add(damage->report, path, "this entry of the history is damaged",
			    "it can no longer be undone, and its files are kept") < 0)
		return error_no_memory(err);
	return 0;
}

/* Returns the number of entries. */
static int examine_history(int home_fd, const char *workspace, bool repair,
			   struct fsck_result *result, struct error *err)
{
	int r = history_check(home_fd, workspace, repair, add_history_problem,
			      &(struct history_damage){ home_fd, &result->report }, err);

	result->is_repaired = repair && result->report.count > 0;
	return r;
}

/* ---- The calls ---- */

int api_fsck_records(const char *workspace, const char *name, const struct fsck_request *request,
		     struct fsck_result *result, struct error *err)
{
	scoped_fd home_fd = -1;

	int r = session_open_home(&home_fd, err);
	if (r < 0 || home_fd < 0)
		return r;
	r = records_examine(home_fd, workspace, name, request->repair, err);
	if (r <= 0)
		return r;
	result->is_repaired = request->repair;
	return add_problem(&result->report, "a byte in the record of a session has changed",
			   "it is changed back", err);
}

int api_fsck_history(const char *workspace, const struct fsck_request *request,
		     struct fsck_result *result, struct error *err)
{
	scoped_fd home_fd = -1;

	int r = session_open_home(&home_fd, err);
	if (r == 0 && home_fd >= 0)
		r = examine_history(home_fd, workspace, request->repair, result, err);
	if (r != 0)
		return r < 0 ? r : 0;
	error_because(err, "no_session_here");
	return error_set(err, ENOENT, "there is no session in '%s'", workspace);
}

int api_fsck(struct session *session, const struct fsck_request *request,
	     struct fsck_result *result, struct error *err)
{
	struct fsck fsck = { session, request->repair, result };

	int r = session_attach(session, request->repair ? SESSION_WRITE : SESSION_READ, err);
	if (r < 0)
		return r;
	r = examine(&fsck, err);
	session_detach(session);
	if (r == 0)
		r = examine_history(session->home_fd, session->workspace, request->repair, result,
				    err);
	return r < 0 ? r : 0;
}

void fsck_result_free(struct fsck_result *result)
{
	fsck_report_free(&result->report);
	free(result->backup);
	free(result->kept);
}
