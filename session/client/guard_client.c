/* Changing a session's policy from outside. */
#include "policy/compose/toolchains.h"
#include "session/client/client.h"
#include "session/daemon/guard.h"

static int add_settings(struct fields *fields, const char *key, const struct settings *list,
			struct error *err)
{
	scoped_buffer text = { 0 };

	if (settings_save(list, &text, err) < 0)
		return error_result(err);
	fields_add_bytes(fields, key, text.data, text.size);
	return 0;
}

static int edit_live(struct session *session, const struct policy_edit *edit,
		     enum guard_force force, struct error *err)
{
	scoped_message request = { 0 };

	if (add_settings(&request.fields, "added", &edit->added, err) < 0 ||
	    add_settings(&request.fields, "removed", &edit->removed, err) < 0)
		return error_result(err);
	fields_add_decimal(&request.fields, "force", force == GUARD_FORCED);
	return session_call(session, "edit-policy", &request, NULL, err);
}

static int edit_stored(const struct session *session, const struct policy_edit *edit,
		       struct error *err)
{
	scoped_policy *policy = NULL, *next = NULL;

	if (session_load_policy(session, &policy, err) < 0 ||
	    policy_edit_apply(policy, edit, &next, err) < 0)
		return error_result(err);
	return session_save_policy(session, next, err);
}

int session_edit_policy(struct session *session, const struct policy_edit *edit,
			enum guard_force force, struct error *err)
{
	if (session_attach(session, SESSION_WRITE, err) < 0)
		return error_result(err);

	int r = session_has_daemon(session) ? edit_live(session, edit, force, err)
					    : edit_stored(session, edit, err);
	session_detach(session);
	return r;
}

int session_follow_toolchains(struct session *session, const struct policy *policy,
			      struct error *err)
{
	scoped_policy_edit edit = { 0 };

	if (toolchains_follow(session->workspace, policy_settings(policy), &edit.added, err) < 0)
		return error_result(err);
	return edit.added.count > 0 ? session_edit_policy(session, &edit, GUARD_PATIENT, err) : 0;
}
