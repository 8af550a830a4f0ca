#include "tools/review/call.h"

#include <string.h>

#include "base/array.h"
#include "tools/cli/json.h"
#include "tools/review/child.h"

#define FLAGS_MAX 9

struct rule {
	const char *command;
	const char *flags[FLAGS_MAX];
	size_t required; /* how many of the first flags */
	bool has_operand;
};

/* Whatever touches changes must say which revision the user saw. */
static const struct rule rules[] = {
	{ "status", { "session", "details", "poll", "expect" }, 1 },
	{ "diff", { "session", "expect", "select", "contents" }, 2 },
	{ "list" },
	{ "commit",
	  { "session", "expect", "select", "outside", "dry-run", "allow-risky", "on-conflict",
	    "ignored", "contents" },
	  2 },
	{ "discard", { "session", "expect", "select" }, 2 },
	{ "undo", { "session", "expect" }, 2 },
	{ "undiscard", { "session" }, 1 },
	{ "log", { "session", "denied" }, 1 },
	{ "requests", { "session" }, 1 },
	{ "approve", { "session", "for" }, 1, true },
	{ "deny", { "session" }, 1, true },
	{ "grants", { "session" }, 1 },
	{ "grant", { "session", "always" }, 1, true },
	{ "revoke", { "session", "always" }, 1, true },
};

/* The words that come before the flags, and at most two after them. */
#define WORDS_BEFORE 5
#define WORDS_AFTER 2

struct command_line {
	const char *words[WORDS_BEFORE + FLAGS_MAX + WORDS_AFTER + 1];
	size_t count;
	struct buffer flags[FLAGS_MAX], operand; /* what `words` points into */
};

static void command_line_free(struct command_line *line)
{
	for (size_t i = 0; i < FLAGS_MAX; i++)
		buffer_free(&line->flags[i]);
	buffer_free(&line->operand);
}

static const struct rule *find_rule(const char *command)
{
	for (size_t i = 0; command && i < ARRAY_SIZE(rules); i++)
		if (strcmp(rules[i].command, command) == 0)
			return &rules[i];
	return NULL;
}

static void add_word(struct command_line *line, const char *word)
{
	line->words[line->count++] = word;
}

/* A flag and its value are one word, so that no value is ever taken for a flag or an operand. */
static int add_flags(struct command_line *line, const struct rule *rule, const json_t *flags,
		     struct error *err)
{
	size_t taken = 0;

	for (size_t i = 0; i < FLAGS_MAX && rule->flags[i]; i++) {
		const json_t *value = json_object_get(flags, rule->flags[i]);
		struct buffer *word = &line->flags[i];

		if (!json_is_string(value) && i < rule->required)
			return error_set(err, EINVAL, "%s needs '%s'", rule->command,
					 rule->flags[i]);
		if (!json_is_string(value) && !json_is_true(value))
			continue;
		if (buffer_printf(word, "--%s%s%s", rule->flags[i],
				  json_is_string(value) ? "=" : "",
				  json_string_value(value) ?: "") < 0)
			return error_no_memory(err);
		add_word(line, word->data);
		taken++;
	}
	if (taken < json_object_size(flags))
		return error_set(err, EINVAL, "the page may not give %s these flags",
				 rule->command);
	return 0;
}

static int add_outcome(struct buffer *answer, const struct child_result *result)
{
	json_auto_t *outcome = json_pack("{si so}", "status", result->status, "messages",
					 cli_json_text(result->messages.data ?: ""));
	scoped_free char *text = json_dumps(outcome, JSON_ENSURE_ASCII);

	return text ? buffer_printf(answer, "\n%s\n", text) : -ENOMEM;
}

int call_run(const char *workspace, const struct buffer *request, struct buffer *answer,
	     struct error *err)
{
	json_auto_t *call = json_loadb(request->data ?: "", request->size, 0, NULL);
	const struct rule *rule = find_rule(json_string_value(json_object_get(call, "command")));
	scoped_child_result result = { 0 };

	if (!rule)
		return error_set(err, EINVAL, "that is no call that the page may make");

	scoped(command_line_free) struct command_line line = {
		.words = { "scratchfs", rule->command, "--json", "--workspace", workspace },
		.count = WORDS_BEFORE,
	};
	if (add_flags(&line, rule, json_object_get(call, "flags"), err) < 0)
		return error_result(err);
	if (rule->has_operand) {
		if (cli_json_get_path(call, "operand", &line.operand) < 0)
			return error_set(err, EINVAL, "%s needs an operand", rule->command);
		add_word(&line, "--");
		add_word(&line, line.operand.data);
	}

	scoped_free char *input = json_dumps(json_object_get(call, "input"), JSON_COMPACT);
	if (child_run_command(line.words, input ?: "", &result, err) < 0)
		return error_result(err);
	*answer = result.out;
	result.out = (struct buffer){ 0 };
	return add_outcome(answer, &result) < 0 ? error_no_memory(err) : 0;
}
