#include "tools/cli/policy/change.h"

#include "policy/audit/audit.h"
#include "policy/compose/saved_grants.h"
#include "policy/compose/statement.h"
#include "session/daemon/guard.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/covered.h"
#include "tools/cli/policy/flags.h"
#include "tools/cli/select.h"

struct job {
	struct cli_change change;
	const struct settings *list;
	json_t *sessions; /* the names of those that were changed */
	size_t covered;
};

static enum audit_kind kind_of(const struct cli_change *change)
{
	if (change->key == KEY_WRITE)
		return change->action == CLI_CHANGE_ADD ? AUDIT_GRANT : AUDIT_REVOKE;
	return change->action == CLI_CHANGE_ADD ? AUDIT_ALLOW : AUDIT_DISALLOW;
}

/* What was approved for the session is revoked as a grant is. */
static int make_edit(const struct job *job, struct policy_edit *edit, struct error *err)
{
	if (job->change.action == CLI_CHANGE_ADD)
		return settings_copy(&edit->added, job->list, err);

	settings_each(job->list, setting) {
		struct setting approval = *setting;

		approval.key = KEY_APPROVED;
		if (setting->key == KEY_WRITE && settings_add(&edit->removed, &approval, err) < 0)
			return error_result(err);
	}
	return settings_copy(&edit->removed, job->list, err);
}

/* The rule by which `next` still allows what `setting` did, or NULL. */
static const char *still_allowed(const struct policy *next, const struct setting *setting)
{
	if (setting->key == KEY_WRITE) {
		struct verdict verdict = policy_judge(next, setting->value);

		return verdict.route == ROUTE_HOST ? verdict.rule->text : NULL;
	}
	if (policy_terms(next)->net.mode == NET_HOST)
		return settings_get(policy_settings(next), KEY_NET)->text;

	const struct setting *other = settings_find_allow(policy_settings(next), setting->value);
	return other ? other->text : NULL;
}

/* Taking a rule away must not seem to work while another goes on allowing the same. */
static int check_removal(const struct job *job, const struct session *session,
			 const struct policy_edit *edit, struct error *err)
{
	scoped_policy *policy = NULL, *next = NULL;

	if (session_load_policy(session, &policy, err) < 0 ||
	    policy_edit_apply(policy, edit, &next, err) < 0)
		return error_result(err);

	settings_each(job->list, setting) {
		const char *rule = still_allowed(next, setting);
		const struct settings *held = policy_settings(policy);
		const struct setting *present = settings_find(held, setting);
		struct setting approval = { KEY_APPROVED, .value = setting->value };

		if (rule) {
			err->hint = "take that rule away too; or, for a path, use 'scratchfs "
				    "policy --layer'";
			return error_set(err, EPERM,
					 "'%s' would stay open to session '%s' by the rule: %s",
					 setting->operand, session->name, rule);
		}
		if (job->change.always)
			continue;
		if (!present && !settings_find(held, &approval)) {
			err->hint = "'scratchfs policy' lists its rules";
			return error_set(err, ENOENT, "session '%s' has no rule '%s %s'",
					 session->name, setting_key_name(setting->key),
					 setting->operand);
		}
		if (present && present->source == SOURCE_SAVED)
			cli_note("new sessions will still get '%s'; --always ends that",
				 setting->operand);
	}
	return 0;
}

static int warn_if_inert(const struct job *job, const struct session *session, struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	settings_each(job->list, setting) {
		struct verdict verdict = policy_judge(policy, setting->value);

		if (verdict.route != ROUTE_HOST &&
		    (!setting->glob || policy_terms(policy)->mode == MODE_READ_ONLY))
			cli_warn("the grant of '%s' is inert in session '%s', by the rule: %s",
				 setting->operand, session->name, verdict.rule->text);
	}
	return 0;
}

static int change_session(struct job *job, struct session *session, struct error *err)
{
	enum audit_kind kind = kind_of(&job->change);
	scoped_policy_edit edit = { 0 };

	if (make_edit(job, &edit, err) < 0 ||
	    (job->change.action == CLI_CHANGE_REMOVE &&
	     check_removal(job, session, &edit, err) < 0) ||
	    session_edit_policy(session, &edit, job->change.force ? GUARD_FORCED : GUARD_PATIENT,
				err) < 0)
		return error_result(err);

	settings_each(job->list, setting) {
		struct audit_event event = { kind, setting->operand,
					     job->change.always ? "always" : NULL };

		if (audit_note(session->dir_fd, &event, err) < 0)
			return error_result(err);
	}
	json_array_append_new(job->sessions, cli_json_text(session->name));
	if (kind != AUDIT_GRANT)
		return 0;
	job->covered += cli_warn_of_covered_changes(session);
	return warn_if_inert(job, session, err);
}

/* One session's failure does not keep the change from the others. */
static int change_workspace(struct job *job, const char *workspace, struct error *err)
{
	scoped_session_list sessions = { 0 };
	bool failed = false;

	settings_each(job->list, setting) {
		int r = job->change.action == CLI_CHANGE_ADD
				? saved_grants_add(workspace, setting, err)
				: saved_grants_remove(workspace, setting, err);
		if (r < 0)
			return r;
		if (r == 0 && job->change.action == CLI_CHANGE_REMOVE)
			cli_warn("--always had not made '%s' stand; if config.ini names it, edit "
				 "that file",
				 setting->operand);
	}
	if (session_list(SESSIONS_LIVE, workspace, &sessions, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < sessions.count; i++) {
		struct error failure = { 0 };

		if (change_session(job, sessions.items[i], &failure) == 0)
			continue;
		if (failed)
			cli_print_error(err);
		*err = failure;
		error_prefix(err, "session '%s'", sessions.items[i]->name);
		failed = true;
	}
	return failed ? error_result(err) : 0;
}

int cli_save_grants(const char *workspace, const struct settings *list, struct error *err)
{
	struct job job = { { CLI_CHANGE_ADD, list->items[0]->key, true }, list, json_array() };
	int r = change_workspace(&job, workspace, err);

	json_decref(job.sessions);
	return r;
}

/* The operands are made canonical as a flag's are, and then marked as what they are. */
static int interpret(const struct cli_args *args, const struct cli_change *change,
		     struct settings *list, struct error *err)
{
	scoped_free char *workspace = NULL;
	scoped_buffer origin = { 0 };
	scoped_settings said = { 0 };

	if (change->action == CLI_CHANGE_ADD && cli_workspace(args, &workspace, err) < 0)
		return error_result(err);
	if (buffer_printf(&origin, "scratchfs %s%s", audit_kind_name(kind_of(change)),
			  change->always ? " --always" : "") < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < args->operand_count; i++) {
		struct statement statement = { change->key, args->operands[i], SOURCE_FLAG,
					       origin.data, workspace };

		if (statement_interpret(&statement, &said, err) < 0)
			return err->code == EINVAL ? cli_fail(err, STATUS_USAGE, "usage")
						   : error_result(err);
	}
	settings_each(&said, setting) {
		struct setting draft = *setting;

		draft.source = change->always ? SOURCE_SAVED : SOURCE_FLAG;
		if (settings_add(list, &draft, err) < 0)
			return error_result(err);
	}
	return 0;
}

/* A standing grant is refused where the same flag would be. */
static int check_for_new_session(const struct cli_args *args, const struct job *job,
				 const char *workspace, struct error *err)
{
	scoped_policy_request request = { 0 };
	scoped_policy *policy = NULL, *next = NULL;
	scoped_policy_edit edit = { 0 };
	struct cli_change as_flag = { job->change.action, job->change.key };

	if (cli_policy_request(args, workspace, &request, err) < 0 ||
	    policy_create(&request, &policy, err) < 0 ||
	    interpret(args, &as_flag, &edit.added, err) < 0)
		return error_result(err);
	return policy_edit_apply(policy, &edit, &next, err);
}

static int run_job(const struct cli_args *args, struct job *job, struct error *err)
{
	scoped_session *session = NULL;
	scoped_free char *found = NULL;

	if (job->change.always && !args->session
		    ? cli_workspace(args, &found, err) < 0
		    : cli_open_session(args, SESSION_WRITE, &session, err) < 0)
		return error_result(err);
	if (!job->change.always)
		return change_session(job, session, err);

	const char *workspace = session ? session->workspace : found;
	if (job->change.action == CLI_CHANGE_ADD &&
	    check_for_new_session(args, job, workspace, err) < 0)
		return error_result(err);
	return change_workspace(job, workspace, err);
}

static void report(const struct cli_args *args, const struct job *job)
{
	static const char *const verbs[AUDIT_KINDS] = {
		[AUDIT_GRANT] = "granted",
		[AUDIT_REVOKE] = "revoked",
		[AUDIT_ALLOW] = "allowed",
		[AUDIT_DISALLOW] = "disallowed",
	};
	const char *verb = verbs[kind_of(&job->change)];
	const char *name = json_string_value(json_array_get(job->sessions, 0));

	if (!args->json) {
		settings_each(job->list, setting)
			cli_say("%s: %s %s", job->change.always ? "always" : name, verb,
				setting->operand);
		return;
	}

	json_t *object = cli_json_new(), *targets = json_array();
	settings_each(job->list, setting)
		json_array_append_new(targets, cli_json_text(setting->operand));
	json_object_set_new(object, verb, targets);
	json_object_set_new(object, "always", json_boolean(job->change.always));
	json_object_set(object, "sessions", job->sessions);
	if (kind_of(&job->change) == AUDIT_GRANT)
		json_object_set_new(object, "changes_in_layer",
				    json_integer((json_int_t)job->covered));
	cli_json_print(object);
}

int cli_change_policy(const struct cli_args *args, const struct cli_change *change,
		      struct error *err)
{
	scoped_settings list = { 0 };

	if (cli_require_outside(err) < 0 || interpret(args, change, &list, err) < 0)
		return error_result(err);

	struct job job = { *change, &list, json_array() };
	int r = run_job(args, &job, err);
	if (r == 0)
		report(args, &job);
	json_decref(job.sessions);
	return r;
}
