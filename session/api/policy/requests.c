#include "session/api/policy/requests.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "policy/secrets/real.h"
#include "session/api/policy/access.h"
#include "session/client/client.h"

const char *answer_name(enum answer answer)
{
	static const char *const names[] = { "once", "session", "always", "deny" };

	return names[answer];
}

/* With no daemon nothing waits, and the reply stays empty. */
static int call(struct session *session, const char *name, struct message *request,
		struct message *reply, struct error *err)
{
	if (session_attach(session, SESSION_READ, err) < 0)
		return error_result(err);

	int r = session_is_running(session) ? session_call(session, name, request, reply, err) : 0;
	session_detach(session);
	return r;
}

int api_requests(struct session *session, struct requests_result *result, struct error *err)
{
	static const char *const keys[] = { "id",      "access", "target", "since",
					    "deletes", "step",	 "command" };
	struct field at[ARRAY_SIZE(keys)] = { 0 };

	if (call(session, "requests", NULL, &result->reply, err) < 0)
		return error_result(err);
	for (size_t capacity = 0;;) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			if (!fields_next(&result->reply.fields, keys[i], &at[i]))
				return 0;
		if (array_reserve(result->items, capacity, result->count + 1) < 0)
			return error_no_memory(err);
		result->items[result->count++] = (struct waiting){
			.id = strtoull(at[0].value, NULL, 10),
			.access = at[1].value,
			.target = at[2].value,
			.since_ns = strtoll(at[3].value, NULL, 10),
			.deletes = at[4].value[0] == '1',
			.step = strtoull(at[5].value, NULL, 10),
			.command = at[6].value,
		};
	}
}

/* The rule by which every session of the workspace would be allowed the same. */
static int add_standing_rule(const struct session *session, const struct waiting *waiting,
			     struct settings *list, struct error *err)
{
	const bool writes = strcmp(waiting->access, "write") == 0;
	const struct setting rule = { writes ? KEY_WRITE : KEY_ALLOW, SOURCE_SAVED, waiting->target,
				      .origin = "scratchfs approve --for always" };
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	if (!writes)
		return settings_add(list, &rule, err);

	const struct verdict verdict = policy_judge_own(policy, rule.value);
	if (verdict.rule->key == KEY_MODE && policy_terms(policy)->mode == MODE_DIRECT &&
	    !real_is_kept_out(policy, rule.value))
		return settings_add(list, &rule, err);
	error_because(err, "cannot_stand");
	return error_set(err, EPERM, "no standing grant can lift the rule: %s", verdict.rule->text);
}

static const struct waiting *find_waiting(const struct requests_result *result, const char *id)
{
	for (size_t i = 0; i < result->count; i++) {
		char text[sizeof("18446744073709551615")];

		(void)snprintf(text, sizeof(text), "%" PRIu64, result->items[i].id);
		if (strcmp(text, id) == 0)
			return &result->items[i];
	}
	return NULL;
}

int api_answer(struct session *session, const struct answer_request *request,
	       struct requests_result *result, struct error *err)
{
	const bool always = request->answer == ANSWER_ALWAYS;
	scoped_access_result standing = { 0 };
	scoped_message message = { 0 };

	if (api_requests(session, result, err) < 0)
		return error_result(err);
	result->answered = find_waiting(result, request->id);
	if (!result->answered) {
		error_because(err, "no_such_request");
		return error_set(err, ENOENT, "no request '%s' is waiting in session '%s'",
				 request->id, session->name);
	}
	if (always && add_standing_rule(session, result->answered, &standing.rules, err) < 0)
		return error_result(err);

	fields_add_decimal(&message.fields, "id", result->answered->id);
	fields_add_string(&message.fields, "answer",
			  answer_name(always ? ANSWER_SESSION : request->answer));
	if (call(session, "answer", &message, NULL, err) < 0)
		return error_result(err);
	return always ? access_save(session->workspace, &standing, err) : 0;
}

void requests_result_free(struct requests_result *result)
{
	free(result->items);
	message_free(&result->reply);
}
