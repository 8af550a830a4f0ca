#include "session/state/create.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/path.h"
#include "policy/policy.h"
#include "session/state/files.h"
#include "session/state/names.h"

static int choose_name(struct session *session, const char *name, struct error *err)
{
	if (name) {
		session->named = true;
		(void)snprintf(session->name, sizeof(session->name), "%s", name);
		return session_check_name(name, err);
	}
	for (unsigned attempt = 0;; attempt++) {
		int r = name_choose_memorable(session, attempt, err);

		if (r < 0 || faccessat(session->home_fd, place_of(session).text, F_OK, 0) < 0)
			return r;
	}
}

/* The lock on tmp/ keeps home_sweep() from a directory that is not locked yet. */
static int make_locked_directory(struct session *session, struct error *err)
{
	scoped_fd tmp_fd = path_open(session->home_fd, TMP_DIR, O_RDONLY | O_DIRECTORY, 0);

	if (tmp_fd < 0 || TEMP_FAILURE_RETRY(flock(tmp_fd, LOCK_SH)) < 0 ||
	    mkdirat(tmp_fd, session->id, 0700) < 0)
		return error_set(err, errno, "make a directory in the store: %m");

	session->dir_fd = path_open(tmp_fd, session->id, O_RDONLY | O_DIRECTORY, 0);
	if (session->dir_fd < 0)
		return error_set(err, session->dir_fd, "open a directory in the store: %m");
	session->lock_fd = session_open_lock(session, err);
	if (session->lock_fd < 0)
		return session->lock_fd;
	if (flock(session->lock_fd, LOCK_EX | LOCK_NB) < 0)
		return error_set(err, errno, "lock a file in the store: %m");

	session->attachments = 1;
	session->access = SESSION_WRITE;
	return 0;
}

static int write_metadata(const struct session *session, struct error *err)
{
	scoped_fields fields = { 0 };

	fields_add_decimal(&fields, "format", METADATA_FORMAT);
	fields_add_string(&fields, "id", session->id);
	fields_add_string(&fields, "name", session->name);
	fields_add_decimal(&fields, "named", session->named);
	fields_add_decimal(&fields, "created", (uint64_t)session->created_ns);
	fields_add_string(&fields, "workspace", session->workspace);
	fields_add_checksum(&fields);
	if (fields.incomplete)
		return error_no_memory(err);
	return session_write_file(session, METADATA_FILE, &fields.bytes, err);
}

static int fill_directory(const struct session *session, const struct policy *policy,
			  struct error *err)
{
	scoped_buffer text = { 0 };

	if (write_metadata(session, err) < 0 || policy_save(policy, &text, err) < 0 ||
	    session_write_file(session, POLICY_FILE, &text, err) < 0 ||
	    session_write_file(session, SPARE_POLICY_FILE, &text, err) < 0)
		return error_result(err);
	if (fault_point("session.draft") < 0 || mkdirat(session->dir_fd, LAYER_DIR, 0700) < 0)
		return error_set(err, errno, "make the layer of session '%s': %m", session->name);
	return 0;
}

int session_draft(const char *name, const struct policy *policy, struct session **ret,
		  struct error *err)
{
	scoped_session *session = session_new();

	if (!session || !(session->workspace = strdup(policy_terms(policy)->workspace)))
		return error_no_memory(err);
	session->created_ns = session->used_ns = clock_ns(CLOCK_REALTIME);
	if (home_open(HOME_CREATE, &session->home_fd, err) < 0 ||
	    choose_name(session, name, err) < 0 || name_choose_id(session, err) < 0)
		return error_result(err);

	if (make_locked_directory(session, err) < 0 || fill_directory(session, policy, err) < 0) {
		(void)session_delete(session, &(struct error){ 0 });
		return error_result(err);
	}
	*ret = take_ptr(session);
	return 0;
}

static int name_taken(const struct session *draft, struct error *err)
{
	return error_set(err, EEXIST, "session '%s' exists already", draft->name);
}

int session_check_name_free(const struct session *draft, struct error *err)
{
	return faccessat(draft->home_fd, place_of(draft).text, F_OK, 0) == 0
		       ? name_taken(draft, err)
		       : 0;
}

int session_publish(const struct session *draft, struct error *err)
{
	if (fault_point("session.publish") == 0 &&
	    renameat2(draft->home_fd, place_in(TMP_DIR, draft).text, draft->home_fd,
		      place_of(draft).text, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno == EEXIST)
		return name_taken(draft, err);
	if (errno == EINVAL)
		error_because(err, "store_unusable");
	return error_set(err, errno, "create session '%s': %m", draft->name);
}

static int sync_files(const struct session *session, struct error *err)
{
	if (sync_path(session->dir_fd, METADATA_FILE, err) < 0 ||
	    sync_path(session->dir_fd, POLICY_FILE, err) < 0)
		return error_result(err);
	return sync_path(session->dir_fd, ".", err);
}

static int sync_name(const struct session *session, struct error *err)
{
	if (fault_point("session.sync") < 0)
		return error_set(err, errno, "sync session '%s': %m", session->name);
	return sync_path(session->home_fd, LIVE_DIR, err) ?: sync_path(session->home_fd, ".", err);
}

int session_publish_durably(const struct session *draft, struct error *err)
{
	return sync_files(draft, err) ?: session_publish(draft, err) ?: sync_name(draft, err);
}

int session_sync(const struct session *session, struct error *err)
{
	return sync_files(session, err) ?: sync_name(session, err);
}
