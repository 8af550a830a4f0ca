#include "tools/cli/select.h"

#include <string.h>

#include "policy/policy.h"
#include "session/state/names.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

bool cli_is_inside(void)
{
	return session_is_inside();
}

int cli_require_outside(struct error *err)
{
	return session_require_outside(err);
}

int cli_workspace(const struct cli_args *args, char **ret, struct error *err)
{
	return session_find_workspace(args->workspace, ret, err);
}

static void say_waiting(const char *reason)
{
	cli_note("%s; waiting", reason);
}

void cli_print_recovered(const struct recovered *recovered)
{
	const struct recovery *recovery = &recovered->recovery;

	if (recovery->outcome != RECOVERY_NONE)
		cli_warn("%s of session '%s'", recovery_describe(recovery->outcome),
			 recovered->session);
	if (recovery->warning.code)
		cli_print_error(&recovery->warning);
}

int cli_recover(struct error *err)
{
	struct recovered recovered = { 0 };

	if (cli_require_outside(err) < 0)
		return error_result(err);
	session_on_long_wait(say_waiting);
	if (hold_recover(&recovered, err) < 0)
		return error_result(err);
	cli_print_recovered(&recovered);
	return 0;
}

int cli_recover_if_room(struct error *err)
{
	if (cli_recover(err) == 0)
		return 0;
	if (!hold_lacks_room(err))
		return error_result(err);
	cli_warn("%s", err->message);
	*err = (struct error){ 0 };
	return 0;
}

int cli_open_session(const struct cli_args *args, enum session_access access, struct session **ret,
		     struct error *err)
{
	if (!args->inside_directory && cli_recover(err) < 0)
		return error_result(err);
	return cli_find_session(args, access, ret, err);
}

void cli_mention_direct_mode(const struct cli_args *args, const struct session *session)
{
	scoped_policy *policy = NULL;

	if (!args->json && session_load_policy(session, &policy, &(struct error){ 0 }) == 0 &&
	    policy_terms(policy)->mode == MODE_DIRECT)
		cli_note("this does not cover what '%s' writes to the workspace in direct mode",
			 session->name);
}

int cli_find_session(const struct cli_args *args, enum session_access access, struct session **ret,
		     struct error *err)
{
	scoped_free char *workspace = NULL;
	bool guessed = false;

	if (cli_require_outside(err) < 0)
		return error_result(err);
	session_on_long_wait(say_waiting);
	if (args->session) {
		int r = session_open(args->session, ret, err);
		if (r == -ENOENT && args->session_inherited)
			error_because(err, "no_inherited_session");
		return r;
	}

	if (cli_workspace(args, &workspace, err) < 0 ||
	    session_select(workspace, access, ret, &guessed, err) < 0)
		return error_result(err);
	if (guessed)
		cli_note("taking the latest session, '%s'; -s chooses another", (*ret)->name);
	return 0;
}

static bool was_discarded(const char *name)
{
	scoped_session_list list = { 0 };

	(void)session_list(SESSIONS_DISCARDED, NULL, &list, &(struct error){ 0 });
	for (size_t i = 0; i < list.count; i++)
		if (strcmp(list.items[i]->name, name) == 0)
			return true;
	return false;
}

int cli_accept_gone(const struct cli_args *args, int result)
{
	if (result != -ENOENT || !args->session ||
	    !(name_is_id(args->session) || was_discarded(args->session)))
		return result;
	if (!args->json) {
		cli_say("%s: is gone already", args->session);
		return STATUS_DONE;
	}

	json_t *report = cli_json_about(args->session);
	json_object_set_new(report, "gone", json_true());
	cli_json_print(report);
	return STATUS_DONE;
}

const char *cli_session_filter(const struct cli_args *args)
{
	return args->session_inherited ? NULL : args->session;
}

bool cli_session_matches(const struct session *session, const char *filter)
{
	return session_matches(session, filter);
}
