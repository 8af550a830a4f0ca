#include "session/api/run/enter.h"

#include <fcntl.h>
#include <sys/file.h>

#include "policy/audit/audit.h"
#include "session/client/launch.h"
#include "session/daemon/guard.h"
#include "session/state/create.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "session/state/names.h"

/* Another process created or removed the session meanwhile. `err` says so, for the last attempt. */
#define LOST_RACE 1
#define ATTEMPTS_MAX 100

static int find_latest(const char *workspace, struct session **ret, struct error *err)
{
	scoped_session_list list = { 0 };

	if (session_list(SESSIONS_LIVE, workspace, &list, err) < 0)
		return error_result(err);
	if (list.count == 0)
		return error_set(err, ENOENT, "there is no session to continue in '%s'", workspace);
	*ret = take_ptr(list.items[0]);
	return 0;
}

/* Gives no session if one is to be made. */
static int find_existing(const struct enter_request *request, struct session **ret,
			 struct error *err)
{
	if (request->choice == ENTER_LATEST)
		return find_latest(request->workspace, ret, err);
	if (!request->name)
		return 0;

	int r = session_open(request->name, ret, err);
	if (r != -ENOENT || request->choice == ENTER_EXISTING || name_is_id(request->name))
		return r;
	*err = (struct error){ 0 };
	return 0;
}

static int ask_for_policy(const struct enter_request *request, const char *workspace,
			  struct enter_result *result, struct error *err)
{
	char *store;

	if (session_home_path(&store, err) < 0)
		return error_result(err);
	result->policy_request = (struct policy_request){ workspace, store, request->options,
							  request->option_count };
	return 0;
}

static int create(const struct enter_request *request, struct enter_result *result,
		  struct error *err)
{
	if (ask_for_policy(request, request->workspace, result, err) < 0 ||
	    policy_create(&result->policy_request, &result->policy, err) < 0)
		return error_result(err);
	if (policy_terms(result->policy)->mode == MODE_OFF)
		return 0;
	if (session_require_outside(err) < 0 ||
	    session_draft(request->name, result->policy, &result->session, err) < 0)
		return error_result(err);
	if (request->storage == STORAGE_MEMORY && memory_adopt(result->session, err) < 0) {
		(void)session_delete(result->session, &(struct error){ 0 });
		return error_result(err);
	}

	const struct daemon_launch launch = { DAEMON_RUNS, result->policy, request->remove };
	int r = session_launch(result->session, &launch, err);
	result->created = r == 0;
	result->removed_at_end = request->remove;
	result->timeout_ms = policy_terms(result->policy)->limits.timeout_ms;
	return r == -EEXIST ? LOST_RACE : r;
}

static int check_storage(const struct session *session, enum enter_storage wanted,
			 struct error *err)
{
	const bool in_memory = session_is_in_memory(session);
	scoped_fd layer_fd = -1;

	if (wanted != STORAGE_ANY && (wanted == STORAGE_MEMORY) != in_memory)
		return error_set(err, EINVAL, "session '%s' is kept %s, and that cannot change",
				 session->name, in_memory ? "in memory" : "on disk");
	return in_memory ? memory_open(session, &layer_fd, err) : 0;
}

static int resume_policy(struct enter_result *result, bool *ret_tightened, struct error *err)
{
	const struct session *session = result->session;
	struct policy_change change = { 0 };
	scoped_settings stored = { 0 };

	policy_free(take_ptr(result->policy));
	if (session_load_settings(session, &stored, err) < 0 ||
	    policy_resume(&stored, &result->policy_request, session->name, &result->policy, &change,
			  err) < 0)
		return error_result(err);
	result->timeout_ms = change.timeout_ms ?: policy_terms(result->policy)->limits.timeout_ms;
	*ret_tightened = change.tightened;
	return 0;
}

/* Leaves the session attached by its lock. */
static int tighten(struct enter_result *result, struct error *err)
{
	struct session *session = result->session;
	bool tightened;

	if (session_has_daemon(session)) {
		session_detach(session);
		if (session_attach(session, SESSION_WRITE, err) < 0 ||
		    resume_policy(result, &tightened, err) < 0)
			return error_result(err);
		if (!tightened)
			return 0;
	}
	if (session_has_daemon(session)) {
		error_because(err, "session_running");
		return error_set(err, EBUSY,
				 "session '%s' is running, so these options cannot tighten it now",
				 session->name);
	}

	if (session_save_policy(session, result->policy, err) < 0)
		return error_result(err);
	(void)audit_note(session->dir_fd,
			 &(struct audit_event){ AUDIT_POLICY, .detail = "tightened on resuming" },
			 &(struct error){ 0 });
	return 0;
}

static int resume(const struct enter_request *request, struct enter_result *result,
		  struct error *err)
{
	struct session *session = result->session;
	bool tightened;

	if (request->remove) {
		error_because(err, "would_remove_existing");
		return error_set(err, EEXIST, "the existing session '%s' would be deleted",
				 session->name);
	}
	if (request->choice == ENTER_NEW)
		return error_set(err, EEXIST, "session '%s' exists already", session->name);

	int r = session_attach_to_run(session, err);
	if (r < 0)
		return r == -ENOENT ? LOST_RACE : r;
	if (check_storage(session, request->storage, err) < 0 ||
	    ask_for_policy(request, session->workspace, result, err) < 0 ||
	    resume_policy(result, &tightened, err) < 0 || (tightened && tighten(result, err) < 0))
		return error_result(err);
	if (session_has_daemon(session))
		return 0;
	return session_launch(session, &(struct daemon_launch){ DAEMON_RUNS }, err);
}

int api_enter(const struct enter_request *request, struct enter_result *result, struct error *err)
{
	for (unsigned attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		*err = (struct error){ 0 };

		int r = find_existing(request, &result->session, err);
		if (r == 0)
			r = result->session ? resume(request, result, err)
					    : create(request, result, err);
		if (r == 0 && result->session && !result->created)
			r = session_follow_toolchains(result->session, result->policy, err);
		if (r == 0 && result->session)
			return session_lend(result->session, result->policy, &result->loan, err);
		if (r != 0) {
			result->removed_at_end = false;
			enter_result_free(result);
		}
		if (r != LOST_RACE)
			return r;
	}
	return error_result(err);
}

int api_start(const struct enter_result *entered, struct error *err)
{
	return session_call(entered->session, "stay", NULL, NULL, err);
}

int api_keep(const struct enter_result *entered, struct error *err)
{
	return session_keep(entered->session, err);
}

/* The lock's file may be gone before the rest, so whichever is left is deleted from here. */
static void await_deletion(const struct session *session)
{
	if (session_check_present(session, &(struct error){ 0 }) == 0)
		return;

	scoped_fd fd = session_open_file(session, LOCK_FILE, O_RDONLY);
	if (fd >= 0)
		(void)TEMP_FAILURE_RETRY(flock(fd, LOCK_SH));
	(void)session_delete(session, &(struct error){ 0 });
}

void enter_leave(struct enter_result *result)
{
	if (!result->session || result->session->attachments == 0)
		return;
	session_detach(result->session);
	if (result->removed_at_end)
		await_deletion(result->session);
}

void enter_result_free(struct enter_result *result)
{
	enter_leave(result);
	session_close(result->session);
	lent_secrets_free(&result->loan);
	policy_free(result->policy);
	free((char *)result->policy_request.store);
	*result = (struct enter_result){ 0 };
}
