#include "tools/cli/policy/advice.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "base/text.h"
#include "policy/quote.h"
#include "session/api/policy/host_writes.h"
#include "session/api/policy/log.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

/* The log has the rest. */
#define REFUSALS_KEPT_MAX 1000
#define REFUSALS_PRINTED_MAX 5

/* Each agent's profile, which is also its command, and its package. */
static const char *const agents[][2] = {
	{ "claude", "@anthropic-ai/claude-code" },
	{ "codex", "@openai/codex" },
	{ "gemini", "@google/gemini-cli" },
	{ "copilot", "@github/copilot" },
	{ "opencode", "opencode-ai" },
	{ "aider", "aider-chat" },
};

static const char *agent_of(char *const *argv)
{
	const char *command = basename(argv[0]);
	bool runs_package = strcmp(command, "npx") == 0 || strcmp(command, "bunx") == 0 ||
			    strcmp(command, "uvx") == 0;

	for (size_t i = 0; i < ARRAY_SIZE(agents); i++) {
		if (strcmp(command, agents[i][0]) == 0)
			return agents[i][0];
		for (char *const *word = argv + 1; runs_package && *word; word++)
			if (starts_with(*word, agents[i][1]))
				return agents[i][0];
	}
	return NULL;
}

void cli_advise_profile(const struct policy *policy, char *const *argv)
{
	const char *agent = argv[0] ? agent_of(argv) : NULL;

	if (agent && policy_terms(policy)->mode != MODE_OFF &&
	    !settings_find(policy_settings(policy),
			   &(struct setting){ KEY_PROFILE, .value = agent }))
		cli_note("add --profile %s, or %s will find neither its login nor its API", agent,
			 agent);
}

/* A rule for a loopback address does serve an allowed name that leads there. */
static bool may_serve_a_name(const struct net_policy *net, const struct net_rule *rule)
{
	for (size_t i = 0; rule->kind == NET_RULE_RANGE && i < net->rule_count; i++) {
		const struct net_rule *other = &net->rules[i];

		if (other->kind != NET_RULE_RANGE && !net_rule_is_loopback(other) &&
		    other->port == rule->port)
			return true;
	}
	return false;
}

void cli_advise_host_port(const struct policy *policy)
{
	const struct net_policy *net = &policy_terms(policy)->net;

	for (size_t i = 0; net->mode != NET_HOST && i < net->rule_count; i++) {
		const struct net_rule *rule = &net->rules[i];
		const uint16_t port = rule->port ?: 80;

		if (net_rule_is_loopback(rule) && !net_policy_has_host_port(net, port) &&
		    !may_serve_a_name(net, rule))
			cli_note("allowing %s does not reach the host's loopback; --host-port %u "
				 "does",
				 net_rule_format(rule).text, port);
	}
}

void cli_json_set_step(json_t *object, uint64_t step, const char *command)
{
	if (step)
		json_object_set_new(object, "step", json_integer((json_int_t)step));
	if (*command)
		json_object_set_new(object, "command", cli_json_text(command));
}

void cli_print_step(uint64_t step, const char *command)
{
	if (step)
		printf("  step %ju:", (uintmax_t)step);
	if (*command)
		cli_print(stdout, "%s %.160s", step ? "" : "  for:", command);
}

/* The option of `run` that is the remedy, and the command that does the same to a session. */
static int set_commands(json_t *object, const char *session, const struct remedy *remedy)
{
	const bool has_command = remedy->kind == REMEDY_WRITE || remedy->kind == REMEDY_HOST;
	const char *name = remedy->kind == REMEDY_HOST ? "allow" : remedy_name(remedy->kind);
	scoped_buffer option = { 0 }, command = { 0 };

	if (name && (buffer_printf(&option, "--%s", name) < 0 ||
		     (remedy->target.data && quote_word(&option, remedy->target.data) < 0)))
		return -ENOMEM;
	if (has_command && buffer_printf(&command, "scratchfs %s -s %s%s",
					 remedy->kind == REMEDY_HOST ? "allow" : "grant", session,
					 strchr(option.data, ' ')) < 0)
		return -ENOMEM;
	if (name && !has_command &&
	    buffer_printf(&command, "scratchfs policy -s %s %s", session, option.data) < 0)
		return -ENOMEM;
	json_object_set_new(object, "option", cli_json_text(option.data));
	json_object_set_new(object, "command", cli_json_text(command.data));
	return 0;
}

int cli_json_set_remedy(json_t *event, const struct session *session, const struct remedy *remedy)
{
	json_t *object = remedy->kind && !remedy->changed_nothing ? json_object() : json_null();

	json_object_set_new(event, "remedy", object);
	if (json_is_null(object))
		return 0;
	json_object_set_new(object, "kind", cli_json_text(remedy_name(remedy->kind)));
	if (remedy->target.data)
		cli_json_set_path(object, "target", remedy->target.data);
	json_object_set_new(object, "secret", json_boolean(remedy->shows_secret));
	return set_commands(object, session->name, remedy);
}

uint64_t cli_refusals_mark(const struct session *session)
{
	return log_end(session);
}

struct collection {
	const struct session *session;
	json_t *refusals;
	int64_t until_ns;
};

/* The log repeats a refusal once it has forgotten it, and for each command that starts. */
static bool is_listed(const json_t *refusals, const json_t *refusal)
{
	for (size_t i = 0; i < json_array_size(refusals); i++)
		if (json_equal(json_array_get(refusals, i), refusal))
			return true;
	return false;
}

static int collect(void *context, const struct log_entry *entry, struct error *err)
{
	struct collection *collection = context;

	if (!entry->remedy || entry->remedy->changed_nothing ||
	    entry->time_ns > collection->until_ns ||
	    json_array_size(collection->refusals) >= REFUSALS_KEPT_MAX)
		return 0;

	json_auto_t *refusal = json_object();
	json_object_set_new(refusal, "access", cli_json_text(entry->event->detail));
	cli_json_set_path(refusal, "target", entry->event->target);
	json_object_set_new(refusal, "rule", cli_json_text(entry->event->rule));
	if (set_commands(refusal, collection->session->name, entry->remedy) < 0)
		return error_no_memory(err);
	if (!is_listed(collection->refusals, refusal))
		json_array_append(collection->refusals, refusal);
	return 0;
}

json_t *cli_refusals_between(const struct session *session, uint64_t mark, int64_t until_ns)
{
	struct error err = { 0 };
	struct collection collection = { session, json_array(), until_ns };

	if (api_log(session, &(struct log_request){ LOG_DENIED, collect, &collection }, &mark,
		    &err) < 0)
		cli_warn("could not sum up the refusals: %s", err.message);
	return collection.refusals;
}

json_t *cli_refusals_since(const struct session *session, uint64_t mark)
{
	return cli_refusals_between(session, mark, INT64_MAX);
}

static const char *field(const json_t *refusal, const char *key)
{
	return json_string_value(json_object_get(refusal, key));
}

/* A program that enters a hidden directory for a file wants more than one that tries a dotfile. */
static bool is_harmless(const json_t *refusal, enum command_outcome outcome)
{
	const char *rule = field(refusal, "rule"), *target = field(refusal, "target");

	if (strcmp(field(refusal, "access"), "read") != 0 ||
	    fnmatch("hide * (default)", rule, 0) != 0)
		return false;
	if (outcome == COMMAND_SUCCEEDED ||
	    fnmatch("*@(history|histfile)", target, FNM_EXTMATCH) == 0)
		return true;
	return strlen(rule) == strlen("hide  (default)") + strlen(target);
}

void cli_refusals_drop_harmless(json_t *refusals, enum command_outcome outcome)
{
	for (size_t i = json_array_size(refusals); i-- > 0;)
		if (is_harmless(json_array_get(refusals, i), outcome))
			json_array_remove(refusals, i);
}

/* The program may have asked for a name, which only the rule then tells. */
static bool is_of_an_address(const json_t *refusal)
{
	const char *target = field(refusal, "target");

	return isdigit((unsigned char)target[0]) || target[0] == '[';
}

static bool has_option(const json_t *refusal, const char *name)
{
	return starts_with(field(refusal, "option") ?: "", name);
}

static bool would_show_a_secret(const json_t *refusal)
{
	return has_option(refusal, "--show ") &&
	       fnmatch("* (default)", field(refusal, "rule") ?: "", 0) == 0;
}

static bool repeats_grant(const json_t *refusals, size_t index)
{
	const json_t *refusal = json_array_get(refusals, index);

	for (size_t i = 0; has_option(refusal, "--write ") && i < index; i++)
		if (json_equal(json_object_get(refusal, "option"),
			       json_object_get(json_array_get(refusals, i), "option")))
			return true;
	return false;
}

void cli_refusals_print(const json_t *refusals, bool session_stays)
{
	size_t count = json_array_size(refusals), printed = 0;

	for (size_t i = 0; i < count && printed < REFUSALS_PRINTED_MAX; i++) {
		const json_t *refusal = json_array_get(refusals, i);
		const char *remedy = field(refusal, session_stays ? "command" : "option");
		const char *access = field(refusal, "access"), *target = field(refusal, "target");
		const char *rule = field(refusal, "rule");

		if (repeats_grant(refusals, i))
			continue;
		printed++;
		if (!remedy)
			cli_say("refused: %s %s; by the rule: %s", access, target, rule);
		else if (would_show_a_secret(refusal))
			cli_say("refused: %s %s, which may hold secrets; to allow it: %s", access,
				target, remedy);
		else if (is_of_an_address(refusal))
			cli_say("refused: %s %s (%s); to allow it: %s", access, target, rule,
				remedy);
		else
			cli_say("refused: %s %s; to allow it: %s", access, target, remedy);
	}
	if (count > printed)
		cli_say("refused: %s%zu more%s", count == REFUSALS_KEPT_MAX ? "at least " : "",
			count - printed, session_stays ? "; see 'scratchfs log --denied'" : "");
}

bool cli_tell_host_writes(const struct session *session, FILE *stream)
{
	scoped_host_writes writes = { 0 };

	if (api_host_writes(session, &writes, &(struct error){ 0 }) < 0 ||
	    (writes.count == 0 && !writes.is_partial))
		return false;
	if (!stream)
		return true;

	const bool has_others = writes.count > writes.of_agents;
	if (writes.count > 0)
		cli_print(stream, "%s: %zu path%s written straight to the host (%s%s)\n",
			  session->name, writes.count, plural(writes.count),
			  has_others ? writes.first.data : "the agent's transcripts and login",
			  has_others && writes.count > 1 ? ", ..." : "");
	if (writes.is_partial)
		cli_print(stream, "%s: %s is too large to count all that was written there\n",
			  session->name, has_others ? "a grant" : writes.first.data);
	return true;
}

json_t *cli_host_writes_json(const struct session *session)
{
	scoped_host_writes writes = { 0 };

	if (api_host_writes(session, &writes, &(struct error){ 0 }) < 0)
		return json_null();
	return json_pack("{sIsb}", "count", (json_int_t)writes.count, "partial", writes.is_partial);
}
