#include "tools/cli/policy/advice.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "base/relative.h"
#include "policy/audit/reader.h"
#include "policy/load/resolve.h"
#include "policy/quote.h"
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
			if (strncmp(*word, agents[i][1], strlen(agents[i][1])) == 0)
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

uint64_t cli_refusals_mark(const struct session *session)
{
	return audit_end(session->dir_fd);
}

struct collection {
	const struct session *session;
	struct policy *policy; /* loaded at the first refusal: most commands have none */
	json_t *refusals;
};

/* The option that would allow it, and the command that does the same; NULL where there is none. */
struct remedy {
	const char *option, *command, *operand;
};

/* A time, a hash or a temporary name, which the next run will not use again. */
static bool is_made_up(const char *name)
{
	static const char *const shapes[] = {
		"*[0-9]*[0-9]*[0-9]*[0-9]*[0-9]*[0-9]*",
		"sed??????",
		"?(.)tmp??????*",
		"*.tmp.*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		if (fnmatch(shapes[i], name, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

/* Cuts a path in one program's cache, which is full of such names, down to that cache. */
static bool cut_to_cache(struct buffer *path, const char *home)
{
	const char *rest = path_is_within(path->data, home) ? path_beneath(path->data, home) : "";

	if (path_is_within(rest, ".cache") && strchr(rest, '/'))
		rest = strchr(rest, '/') + 1;
	else if (!path_is_within(rest, ".npm"))
		return false;
	buffer_truncate(path, (size_t)(strchrnul(rest, '/') - path->data));
	return true;
}

/* What to grant so that the next run can write too. It lasts as long as `room`. */
static const char *place_to_grant(const struct policy *policy, const char *path,
				  struct buffer *room)
{
	scoped_buffer home = { 0 };

	if (resolve_path(resolve_home() ?: "/", RESOLVE_ALL, &home) < 0 ||
	    buffer_add_string(room, path) < 0)
		return path;
	if (!cut_to_cache(room, home.data) && is_made_up(basename(path)))
		path_go_up(room);

	bool is_too_wide = path_is_within(home.data, room->data) ||
			   path_is_within(policy_terms(policy)->workspace, room->data);
	return is_too_wide ? path : room->data;
}

static struct remedy remedy_for(const struct policy *policy, const struct audit_event *event,
				struct buffer *room)
{
	if (strcmp(event->detail, "connect") == 0)
		return (struct remedy){ "--allow", "allow", event->target };

	struct verdict verdict = policy_judge(policy, event->target);
	if (verdict.withheld_length && strcmp(event->detail, "write") == 0)
		verdict = policy_judge_own(policy, event->target);
	if (verdict.rule->key == KEY_HIDE || verdict.withheld_length)
		return (struct remedy){ "--show", NULL, event->target };
	if (verdict.rule->key == KEY_MODE && policy_terms(policy)->mode == MODE_READ_ONLY)
		return (struct remedy){ "--mode", NULL, "scratch" };
	if (verdict.rule->key == KEY_MODE)
		return (struct remedy){ "--write", "grant",
					place_to_grant(policy, event->target, room) };
	if (verdict.rule->key == KEY_PROTECT && verdict.route != ROUTE_ASK)
		return (struct remedy){ "--ask" };
	return (struct remedy){ 0 };
}

static int set_remedy(json_t *refusal, const char *session, struct remedy remedy)
{
	scoped_buffer option = { 0 }, command = { 0 };

	if (remedy.option &&
	    (quote_word(&option, remedy.option) < 0 ||
	     (remedy.operand && quote_word(&option, remedy.operand) < 0) ||
	     buffer_printf(&command, "scratchfs %s -s %s%s%s", remedy.command ?: "policy", session,
			   remedy.command ? "" : " ",
			   option.data + (remedy.command ? strlen(remedy.option) : 0)) < 0))
		return -ENOMEM;
	json_object_set_new(refusal, "option", cli_json_text(option.data));
	json_object_set_new(refusal, "command", cli_json_text(command.data));
	return 0;
}

/* Many programs look for credentials that the user does not have. */
static bool changed_nothing(const struct audit_event *event)
{
	struct stat st;

	return strcmp(event->detail, "read") == 0 && lstat(event->target, &st) < 0;
}

/* The log repeats a refusal once it has forgotten it, and for each command that starts. */
static bool is_listed(const json_t *refusals, const json_t *refusal)
{
	for (size_t i = 0; i < json_array_size(refusals); i++)
		if (json_equal(json_array_get(refusals, i), refusal))
			return true;
	return false;
}

static int collect(void *context, maybe_unused int64_t time_ns, const struct audit_event *event,
		   struct error *err)
{
	struct collection *collection = context;

	if (event->kind != AUDIT_REFUSAL || changed_nothing(event) ||
	    json_array_size(collection->refusals) >= REFUSALS_KEPT_MAX)
		return 0;

	if (!collection->policy &&
	    session_load_policy(collection->session, &collection->policy, err) < 0)
		return error_result(err);

	json_auto_t *refusal = json_object();
	json_object_set_new(refusal, "access", cli_json_text(event->detail));
	cli_json_set_path(refusal, "target", event->target);
	json_object_set_new(refusal, "rule", cli_json_text(event->rule));

	scoped_buffer room = { 0 };
	struct remedy remedy = remedy_for(collection->policy, event, &room);
	if (set_remedy(refusal, collection->session->name, remedy) < 0)
		return error_no_memory(err);
	if (!is_listed(collection->refusals, refusal))
		json_array_append(collection->refusals, refusal);
	return 0;
}

json_t *cli_refusals_since(const struct session *session, uint64_t mark)
{
	struct error err = { 0 };
	struct collection collection = { session, .refusals = json_array() };

	if (audit_read(session->dir_fd, &mark, collect, &collection, &err) < 0)
		cli_warn("could not sum up the refusals: %s", err.message);
	policy_free(collection.policy);
	return collection.refusals;
}

static const char *field(const json_t *refusal, const char *key)
{
	return json_string_value(json_object_get(refusal, key));
}

void cli_refusals_drop_histories(json_t *refusals)
{
	for (size_t i = json_array_size(refusals); i-- > 0;) {
		const char *rule = field(json_array_get(refusals, i), "rule") ?: "";

		if (fnmatch("hide *@(_history|/.histfile) (default)", rule, FNM_EXTMATCH) == 0)
			json_array_remove(refusals, i);
	}
}

/* The program may have asked for a name, which only the rule then tells. */
static bool is_of_an_address(const json_t *refusal)
{
	const char *target = field(refusal, "target");

	return isdigit((unsigned char)target[0]) || target[0] == '[';
}

static bool has_option(const json_t *refusal, const char *name)
{
	return strncmp(field(refusal, "option") ?: "", name, strlen(name)) == 0;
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
