#include "session/api/policy/access.h"

#include <stdarg.h>

#include "policy/compose/saved_grants.h"
#include "policy/compose/statement.h"
#include "session/client/client.h"
#include "session/daemon/guard.h"

static bool adds(enum audit_kind action)
{
	return action == AUDIT_GRANT || action == AUDIT_ALLOW;
}

static void __attribute__((format(printf, 2, 3)))
warn(struct access_result *result, const char *format, ...)
{
	scoped_free char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	if (text)
		(void)string_list_add(&result->warnings, text);
}

static int record(const struct session *session, enum audit_kind action,
		  struct access_result *result, struct error *err)
{
	settings_each(&result->rules, rule) {
		const struct audit_event event = { action, rule->operand,
						   result->always ? "always" : NULL };

		if (audit_note(session->dir_fd, &event, err) < 0)
			return error_result(err);
	}
	return string_list_add(&result->sessions, session->name) ? 0 : error_no_memory(err);
}

/* ---- Adding ---- */

static int warn_if_inert(const struct session *session, struct access_result *result,
			 struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	settings_each(&result->rules, rule) {
		const struct verdict verdict = policy_judge(policy, rule->value);
		scoped_buffer text = { 0 };

		if (verdict.route != ROUTE_HOST &&
		    (!rule->glob || policy_terms(policy)->mode == MODE_READ_ONLY))
			warn(result, "the grant of '%s' is inert in session '%s', by the rule: %s",
			     rule->operand, session->name,
			     verdict_rule(&verdict, rule->value, &text));
	}
	return 0;
}

static int add_to(struct session *session, struct access_result *result, struct error *err)
{
	const bool grants = result->rules.items[0]->key == KEY_WRITE;

	if (session_edit_policy(session, &(struct policy_edit){ result->rules }, GUARD_PATIENT,
				err) < 0 ||
	    record(session, grants ? AUDIT_GRANT : AUDIT_ALLOW, result, err) < 0)
		return error_result(err);
	if (!grants)
		return 0;
	covered_count(session, &result->covered);
	return warn_if_inert(session, result, err);
}

int access_save(const char *workspace, struct access_result *result, struct error *err)
{
	scoped_session_list sessions = { 0 };
	int r = 0;

	result->always = true;
	settings_each(&result->rules, rule)
		if (saved_grants_add(workspace, rule, err) < 0)
			return error_result(err);
	if (session_list(SESSIONS_LIVE, workspace, &sessions, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < sessions.count; i++) {
		struct error failure = { 0 };

		if (add_to(sessions.items[i], result, &failure) == 0)
			continue;
		if (r < 0)
			warn(result, "%s", err->message);
		*err = failure;
		r = error_wrap(err, "session '%s'", sessions.items[i]->name);
	}
	return r;
}

/* A saved grant is refused where the same flag would be. */
static int check_for_new_session(const struct policy_request *place,
				 const struct settings *as_flags, struct error *err)
{
	scoped_policy *policy = NULL, *next = NULL;

	return policy_create(place, &policy, err)
		       ?: policy_edit_apply(policy, &(struct policy_edit){ *as_flags }, &next, err);
}

/* ---- Taking back ---- */

/* One session's part. The edit removes the session's own settings, so adding those undoes it. */
struct access_removal {
	struct session *session;
	struct policy_edit edit;
};

struct removals {
	struct access_removal *items;
	size_t count;
};

static void removals_free(struct removals *removals)
{
	for (size_t i = 0; i < removals->count; i++)
		policy_edit_free(&removals->items[i].edit);
	free(removals->items);
}

/* What was approved for the session is revoked as a grant is. */
static bool is_meant(const struct settings *rules, const struct setting *setting)
{
	struct setting like = *setting;

	like.key = setting->key == KEY_APPROVED ? KEY_WRITE : setting->key;
	return !setting->derived && settings_find(rules, &like);
}

/* The rule by which `next` still allows what `rule` did, or NULL. */
static const char *still_allowed(const struct policy *next, const struct setting *rule)
{
	if (rule->key == KEY_WRITE) {
		const struct verdict verdict = policy_judge(next, rule->value);

		return verdict.route == ROUTE_HOST ? verdict.rule->text : NULL;
	}
	if (policy_terms(next)->net.mode == NET_HOST)
		return settings_get(policy_settings(next), KEY_NET)->text;

	const struct setting *other = settings_find_allow(policy_settings(next), rule->value);
	return other ? other->text : NULL;
}

static int check_removed(const struct access_removal *removal, const struct policy *next,
			 const struct setting *rule, bool always, struct error *err)
{
	const struct setting approval = { KEY_APPROVED, .value = rule->value };
	const char *name = removal->session->name, *other = still_allowed(next, rule);

	if (other) {
		error_because(err, "access_stays_open");
		return error_set(err, EPERM, "'%s' would stay open to session '%s' by the rule: %s",
				 rule->operand, name, other);
	}
	if (always || settings_find(&removal->edit.removed, rule) ||
	    settings_find(&removal->edit.removed, &approval))
		return 0;
	error_because(err, "no_such_access");
	return error_set(err, ENOENT, "session '%s' has no rule '%s %s'", name,
			 setting_key_name(rule->key), rule->operand);
}

/* `rules` are those of the result's that this session is to lose. */
static int plan_removal(struct access_removal *removal, const struct settings *rules,
			struct access_result *result, struct error *err)
{
	scoped_policy *policy = NULL, *next = NULL;

	if (session_load_policy(removal->session, &policy, err) < 0)
		return error_result(err);
	settings_each(policy_settings(policy), setting)
		if (is_meant(rules, setting) &&
		    settings_add(&removal->edit.removed, setting, err) < 0)
			return error_result(err);
	if (policy_edit_apply(policy, &removal->edit, &next, err) < 0)
		return error_result(err);
	settings_each(rules, rule)
		if (check_removed(removal, next, rule, result->always, err) < 0)
			return error_result(err);
	settings_each(&removal->edit.removed, setting)
		if (setting->source < SOURCE_SAVED && result->warnings.count == 0)
			warn(result, "new sessions will still get '%s', from %s", setting->operand,
			     setting->origin);
	return 0;
}

/* AC2 */
static void put_back(const struct removals *removals, size_t count, struct access_result *result)
{
	for (const struct access_removal *at = removals->items; at < removals->items + count;
	     at++) {
		struct error err = { 0 };

		if (session_edit_policy(at->session, &(struct policy_edit){ at->edit.removed },
					GUARD_PATIENT, &err) < 0)
			warn(result, "session '%s' lost it all the same: %s", at->session->name,
			     err.message);
	}
}

static int unsave(const char *workspace, const struct settings *rules, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < rules->count; i++)
		r = saved_grants_remove(workspace, rules->items[i], err);
	for (size_t i = 0; r < 0 && i < rules->count; i++)
		(void)saved_grants_add(workspace, rules->items[i], &(struct error){ 0 });
	return r;
}

static int carry_out(const struct removals *removals, const struct access_request *request,
		     const struct settings *saved, struct access_result *result, struct error *err)
{
	const enum guard_force force = request->force ? GUARD_FORCED : GUARD_PATIENT;
	size_t done = 0;

	while (done < removals->count &&
	       session_edit_policy(removals->items[done].session, &removals->items[done].edit,
				   force, err) == 0)
		done++;
	if (done < removals->count && removals->count > 1)
		error_prefix(err, "session '%s'", removals->items[done].session->name);
	if (done < removals->count || unsave(request->place.workspace, saved, err) < 0) {
		put_back(removals, done, result);
		return error_result(err);
	}
	for (size_t i = 0; i < removals->count; i++)
		if (removals->items[i].edit.removed.count > 0 &&
		    record(removals->items[i].session, request->action, result, err) < 0)
			return error_result(err);
	return 0;
}

static int find_saved(const char *workspace, const struct settings *rules, struct settings *found,
		      struct error *err)
{
	scoped_settings saved = { 0 };

	if (saved_grants_read(workspace, &saved, err) < 0)
		return error_result(err);
	settings_each(&saved, setting)
		if (settings_find(rules, setting) && settings_add(found, setting, err) < 0)
			return error_result(err);
	return 0;
}

static int take_back(struct session *session, const struct access_request *request,
		     struct access_result *result, struct error *err)
{
	scoped_settings saved = { 0 };
	scoped_session_list sessions = { 0 };
	scoped(removals_free) struct removals removals = { 0 };

	if (find_saved(request->place.workspace, &result->rules, &saved, err) < 0)
		return error_result(err);
	result->always |= saved.count > 0;
	if (result->always &&
	    session_list(SESSIONS_LIVE, request->place.workspace, &sessions, err) < 0)
		return error_result(err);

	const size_t count = result->always ? sessions.count : 1;
	removals.items = calloc(count + 1, sizeof(*removals.items));
	if (!removals.items)
		return error_no_memory(err);
	while (removals.count < count) {
		struct access_removal *removal = &removals.items[removals.count];

		removal->session = result->always ? sessions.items[removals.count] : session;
		removals.count++;

		const bool loses_all =
			request->always || session_matches(removal->session, session->id);
		if (plan_removal(removal, loses_all ? &result->rules : &saved, result, err) < 0)
			return error_result(err);
	}
	if (carry_out(&removals, request, &saved, result, err) < 0)
		return error_result(err);
	if (saved.count == 0 && result->sessions.count == 0)
		warn(result, "no session had it, and it was not saved");
	return 0;
}

/* ---- The verb ---- */

/* Targets are made canonical as a flag's are. Fills both lists, the second with what they are. */
static int interpret(const struct access_request *request, struct settings *as_flags,
		     struct settings *rules, struct error *err)
{
	const bool is_path = request->action == AUDIT_GRANT || request->action == AUDIT_REVOKE;
	scoped_buffer origin = { 0 };

	if (buffer_printf(&origin, "scratchfs %s%s", audit_kind_name(request->action),
			  request->always ? " --always" : "") < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < request->target_count; i++) {
		const struct statement statement = {
			is_path ? KEY_WRITE : KEY_ALLOW,
			request->targets[i],
			SOURCE_FLAG,
			origin.data,
			adds(request->action) ? request->place.workspace : NULL,
			.is_quoted = !adds(request->action),
		};

		if (statement_interpret(&statement, as_flags, err) < 0)
			return error_result(err);
	}
	settings_each(as_flags, setting) {
		struct setting draft = *setting;

		draft.source = request->always ? SOURCE_SAVED : SOURCE_FLAG;
		if (setting->key == (is_path ? KEY_WRITE : KEY_ALLOW) &&
		    settings_add(rules, &draft, err) < 0)
			return error_result(err);
	}
	return rules->count > 0 ? 0 : error_set(err, EINVAL, "no path or host was given");
}

int api_access(struct session *session, const struct access_request *request,
	       struct access_result *result, struct error *err)
{
	struct access_request placed = *request;
	scoped_settings as_flags = { 0 };

	if (session)
		placed.place.workspace = session->workspace;
	result->always = placed.always;
	if (session_require_outside(err) < 0 ||
	    interpret(&placed, &as_flags, &result->rules, err) < 0)
		return error_result(err);
	if (!session && !placed.always)
		return error_set(err, EINVAL, "a change for one session needs that session");
	if (!adds(placed.action))
		return take_back(session, &placed, result, err);
	if (!placed.always)
		return add_to(session, result, err);
	return check_for_new_session(&placed.place, &as_flags, err)
		       ?: access_save(placed.place.workspace, result, err);
}

void access_result_free(struct access_result *result)
{
	settings_free(&result->rules);
	string_list_free(&result->sessions);
	string_list_free(&result->warnings);
	buffer_free(&result->covered.first);
}
