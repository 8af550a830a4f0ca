#include "session/api/policy/grants.h"

#include "base/path.h"
#include "policy/compose/saved_grants.h"
#include "session/client/client.h"

const char *grant_scope_name(enum grant_scope scope)
{
	static const char *const names[] = { "session", "always", "configured" };

	return names[scope];
}

static bool is_bound(const struct fields *binds, const char *path)
{
	for (struct field field = { 0 }; fields_next(binds, "path", &field);)
		if (path_is_within(path, field.value))
			return true;
	return false;
}

/* A running daemon may be routing a directory that a new one would bind. */
static int correct_kinds(struct session *session, struct grants_result *result, struct error *err)
{
	scoped_message reply = { 0 };

	if (session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	const bool running = session_is_running(session);
	int r = running ? session_call(session, "binds", NULL, &reply, err) : 0;
	session_detach(session);
	for (struct grant_row *row = result->paths;
	     running && row < result->paths + result->path_count; row++)
		if (row->kind == GRANT_BIND && !is_bound(&reply.fields, row->rule->operand))
			row->kind = GRANT_ROUTED;
	return r;
}

/* What is saved now decides, not how this session came by the rule. */
static struct grant_row row_for(const struct policy *policy, const struct settings *saved,
				const struct setting *rule)
{
	struct setting like = *rule;

	like.key = rule->key == KEY_APPROVED ? KEY_WRITE : rule->key;

	const struct setting *standing = settings_find(saved, &like);
	if (standing)
		return (struct grant_row){ rule, SCOPE_ALWAYS, standing->origin };
	settings_each(policy_settings(policy), setting)
		if (setting_equal(setting, &like) && setting->source < SOURCE_SAVED)
			return (struct grant_row){ rule, SCOPE_CONFIGURED, setting->origin };
	return (struct grant_row){ rule, SCOPE_SESSION, rule->origin };
}

int api_grants(struct session *session, const struct policy *policy, struct grants_result *result,
	       struct error *err)
{
	const struct settings *list = policy_settings(policy);
	scoped_free struct grant *grants = NULL;

	/* Inside, the file may be hidden; and one that cannot be read gives no session anything. */
	(void)saved_grants_read(policy_terms(policy)->workspace, &result->saved,
				&(struct error){ 0 });
	if (policy_grants(policy, &grants, &result->path_count, err) < 0)
		return error_result(err);
	result->paths = calloc(list->count, sizeof(*result->paths));
	result->hosts = calloc(list->count, sizeof(*result->hosts));
	if (!result->paths || !result->hosts)
		return error_no_memory(err);

	for (size_t i = 0; i < result->path_count; i++) {
		result->paths[i] = row_for(policy, &result->saved, grants[i].rule);
		result->paths[i].kind = grants[i].kind;
	}
	settings_each(list, setting)
		if (setting->key == KEY_ALLOW && settings_find(list, setting) == setting)
			result->hosts[result->host_count++] =
				row_for(policy, &result->saved, setting);
	return session ? correct_kinds(session, result, err) : 0;
}

void grants_result_free(struct grants_result *result)
{
	free(result->paths);
	free(result->hosts);
	settings_free(&result->saved);
}
