#include "session/api/changes/import.h"

#include "base/path.h"
#include "git/format/host.h"
#include "journal/archive/parcel.h"
#include "policy/policy.h"
#include "session/state/create.h"
#include "session/state/files.h"

/* That of any new session here: the file has no say in it. */
static int create_policy(const char *workspace, struct policy **ret, struct error *err)
{
	scoped_free char *store = NULL;

	if (session_home_path(&store, err) < 0 ||
	    policy_create(&(struct policy_request){ workspace, store }, ret, err) < 0)
		return error_result(err);
	if (policy_terms(*ret)->mode == MODE_SCRATCH)
		return 0;
	error_because(err, "import_direct_mode");
	return error_set(err, EINVAL, "the configured mode keeps no changes to the workspace");
}

static int fill_layer(const struct import_request *request, const struct session *draft,
		      const struct policy *policy, struct parcel *parcel, struct error *err)
{
	const char *variable = getenv("HOME");
	scoped_free char *home = variable && variable[0] == '/' ? realpath(variable, NULL) : NULL;
	struct parcel_target target = { NULL, policy, draft->workspace, home, request->outside };
	scoped_fd dir_fd = -1;

	if (session_open_layer_dir(draft, &dir_fd, err) < 0 ||
	    store_open(dir_fd, STORE_WRITE, &target.store, err) < 0)
		return error_result(err);
	store_set_quota(target.store, policy_terms(policy)->limits.disk_bytes);

	int r = parcel_unpack(parcel, &target, err);
	store_close(target.store);
	return r;
}

/* As in a plain directory or a linked worktree, where each of git's files would be a conflict. */
static bool commits_have_no_repository(const struct change_list *list)
{
	scoped_buffer path = { 0 };

	if (buffer_add_string(&path, list->source.workspace) < 0 || path_append(&path, ".git") < 0)
		return false;

	const struct change *record = changes_find(list, path.data);
	return record && record->kind == CHANGE_NONE && !git_host_is_repository(path.data);
}

int api_import(const char *workspace, const struct import_request *request,
	       struct import_result *result, struct error *err)
{
	scoped_parcel *parcel = NULL;
	scoped_policy *policy = NULL;

	if (parcel_open(request->fd, &parcel, err) < 0 ||
	    create_policy(workspace, &policy, err) < 0 ||
	    session_draft(request->name ?: parcel_session_name(parcel), policy, &result->session,
			  err) < 0)
		return error_result(err);

	struct session *draft = result->session;
	if (session_check_name_free(draft, err) < 0 ||
	    fill_layer(request, draft, policy, parcel, err) < 0 ||
	    review_open(draft, SESSION_READ, &result->review, err) < 0 ||
	    session_keep(draft, err) < 0 || session_publish_durably(draft, err) < 0) {
		if (err->code == EEXIST && !err->cause[0])
			error_because(err, "import_name_taken");
		review_close(&result->review);
		(void)session_delete(draft, &(struct error){ 0 });
		return error_result(err);
	}
	(void)audit_note(draft->dir_fd, &(struct audit_event){ AUDIT_IMPORT, request->source },
			 &(struct error){ 0 });
	result->lacks_repository = commits_have_no_repository(result->review.list);
	return 0;
}

void import_result_free(struct import_result *result)
{
	review_close(&result->review);
	session_close(result->session);
}
