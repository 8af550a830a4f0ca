#include "tools/cli/run/enter.h"

#include <string.h>

#include "base/path.h"
#include "policy/audit/audit.h"
#include "sandbox/sandbox.h"
#include "session/client/job.h"
#include "session/client/launch.h"
#include "session/state/create.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "session/state/names.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

/* Another process created or removed the session meanwhile. `err` says so, for the last attempt. */
#define LOST_RACE 1
#define ATTEMPTS_MAX 100

static const char *wanted_name(const struct entry *entry)
{
	return entry->options->latest ? NULL : entry->args->session;
}

static bool wants_memory(const struct run_options *options)
{
	return options->storage && strcmp(options->storage, "memory") == 0;
}

static int check_options(const struct entry *entry, struct error *err)
{
	const struct run_options *options = entry->options;
	const char *fresh = options->must_be_new ? "--new" : options->remove ? "--rm" : NULL;
	const char *old = options->must_exist ? "--existing" : options->latest ? "-c" : NULL;

	if (options->storage && !wants_memory(options) && strcmp(options->storage, "disk") != 0)
		return cli_usage_error(err, "--storage takes 'disk' or 'memory', not '%s'",
				       options->storage);
	if (fresh && old)
		return cli_usage_error(err, "%s needs a new session and %s an existing one", fresh,
				       old);
	if (options->latest && entry->args->session && !entry->args->session_inherited)
		return cli_usage_error(err, "-c and -s both choose the session; give one of them");
	if (options->must_exist && !options->latest && !entry->args->session)
		return cli_usage_error(err, "--existing needs -s NAME or -c");
	return 0;
}

static int find_latest(struct entry *entry, struct error *err)
{
	scoped_session_list list = { 0 };

	int r = session_list(SESSIONS_LIVE, entry->workspace, &list, err);
	if (r < 0)
		return r;
	if (list.count == 0)
		return error_set(err, ENOENT, "there is no session to continue in '%s'",
				 entry->workspace);
	entry->session = take_ptr(list.items[0]);
	return 0;
}

/* Leaves the session NULL if one is to be made. */
static int find_existing(struct entry *entry, struct error *err)
{
	const char *name = wanted_name(entry);

	if (entry->options->latest)
		return find_latest(entry, err);
	if (!name)
		return 0;

	int r = session_open(name, &entry->session, err);
	if (r == -EINVAL)
		return cli_fail(err, STATUS_USAGE, "usage");
	if (r == -ENOENT && !entry->options->must_exist && !name_is_id(name))
		return 0;
	return r;
}

static void mention_others(const struct entry *entry)
{
	scoped_session_list list = { 0 };
	scoped_buffer names = { 0 };

	if (session_list(SESSIONS_LIVE, entry->workspace, &list, &(struct error){ 0 }) < 0)
		return;
	session_list_keep_pending(&list);
	if (list.count > 0 && session_list_describe(&list, &names) == 0)
		cli_note("starting a new session; work is pending in %s (-c continues the latest)",
			 names.data);
}

static int create(struct entry *entry, struct error *err)
{
	const char *name = wanted_name(entry);

	if (cli_policy_request(entry->args, entry->workspace, &entry->request, err) < 0 ||
	    policy_create(&entry->request, &entry->policy, err) < 0)
		return error_result(err);
	if (policy_terms(entry->policy)->mode == MODE_OFF)
		return 0;
	if (cli_require_outside(err) < 0)
		return error_result(err);

	if (!name && !entry->args->quiet && !entry->args->json && !entry->options->remove)
		mention_others(entry);
	int r = session_draft(name, entry->policy, &entry->session, err);
	if (r < 0)
		return r;
	if (wants_memory(entry->options) && memory_adopt(entry->session, err) < 0) {
		(void)session_delete(entry->session, &(struct error){ 0 });
		return error_result(err);
	}

	const struct launch launch = { DAEMON_RUNS, .draft_policy = entry->policy,
				       .remove_at_end = entry->options->remove };
	r = session_launch(entry->session, &launch, err);
	entry->created = r == 0;
	return r == -EEXIST ? LOST_RACE : r;
}

static int save_tightened(const struct entry *entry, struct error *err)
{
	const struct session *session = entry->session;

	if (session_has_daemon(session)) {
		err->hint = "'scratchfs stop' ends it, and keeps its changes";
		return error_set(err, EBUSY,
				 "session '%s' is running, so these options cannot tighten it now",
				 session->name);
	}

	int r = session_save_policy(session, entry->policy, err);
	if (r == 0)
		(void)audit_note(session->dir_fd,
				 &(struct audit_event){ .kind = AUDIT_POLICY,
							.detail = "tightened on resuming" },
				 &(struct error){ 0 });
	return r;
}

static int settle_policy(struct entry *entry, struct error *err)
{
	const struct session *session = entry->session;
	scoped_settings stored = { 0 };

	if (cli_policy_request(entry->args, session->workspace, &entry->request, err) < 0 ||
	    session_load_settings(session, &stored, err) < 0 ||
	    policy_resume(&stored, &entry->request, session->name, &entry->policy, &entry->change,
			  err) < 0)
		return error_result(err);
	return entry->change.tightened ? save_tightened(entry, err) : 0;
}

static int check_storage(const struct entry *entry, struct error *err)
{
	const struct session *session = entry->session;
	scoped_fd layer_fd = -1;

	const bool in_memory = session_is_in_memory(session);
	if (entry->options->storage && wants_memory(entry->options) != in_memory)
		return error_set(err, EINVAL, "session '%s' is kept %s, and that cannot change",
				 session->name, in_memory ? "in memory" : "on disk");
	return in_memory ? memory_open(session, &layer_fd, err) : 0;
}

static int resume(struct entry *entry, struct error *err)
{
	struct session *session = entry->session;

	if (entry->options->must_be_new)
		return error_set(err, EEXIST, "session '%s' exists already", session->name);
	if (entry->options->remove)
		return error_set(err, EEXIST,
				 "--rm would delete the existing session '%s'; choose another name",
				 session->name);

	int r = session_attach_to_run(session, err);
	if (r < 0)
		return r == -ENOENT ? LOST_RACE : r;
	r = check_storage(entry, err) ?: settle_policy(entry, err);
	if (r < 0 || session_has_daemon(session))
		return r;
	return session_launch(session, &(struct launch){ DAEMON_RUNS }, err);
}

static void forget_attempt(struct entry *entry)
{
	if (entry->session)
		session_detach(entry->session);
	session_close(take_ptr(entry->session));
	policy_free(take_ptr(entry->policy));
	cli_policy_request_free(&entry->request);
	entry->request = (struct policy_request){ 0 };
	entry->change = (struct policy_change){ 0 };
}

static int enter(struct entry *entry, struct error *err)
{
	for (unsigned attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		*err = (struct error){ 0 };

		int r = find_existing(entry, err);
		if (r == 0)
			r = entry->session ? resume(entry, err) : create(entry, err);
		if (r != 0)
			forget_attempt(entry);
		if (r != LOST_RACE)
			return r;
	}
	return error_result(err);
}

static void mention_surprises(const struct entry *entry)
{
	const struct session *session = entry->session;

	if (!path_is_within(entry->workspace, session->workspace) &&
	    !path_is_within(session->workspace, entry->workspace))
		cli_note("the workspace of session '%s' is '%s'; changes here are outside it",
			 session->name, session->workspace);
	if (policy_terms(entry->policy)->net.mode == NET_HOST && !sandbox_blocks_abstract_sockets())
		cli_note("with --net host on a kernel before 6.12, the session can reach the "
			 "host's abstract sockets");
}

int entry_open(struct entry *entry, const struct cli_args *args, struct error *err)
{
	entry->args = args;
	entry->options = args->options;
	if (check_options(entry, err) < 0 || cli_workspace(args, &entry->workspace, err) < 0 ||
	    (!cli_is_inside() && cli_recover(err) < 0) || enter(entry, err) < 0)
		return error_result(err);
	if (entry->session)
		mention_surprises(entry);
	return 0;
}

void entry_leave(struct entry *entry)
{
	if (!entry->session || entry->session->attachments == 0)
		return;
	session_detach(entry->session);
	if (entry->options->remove)
		session_await_deletion(entry->session);
}

void entry_free(struct entry *entry)
{
	entry_leave(entry);
	forget_attempt(entry);
	free(entry->workspace);
}
