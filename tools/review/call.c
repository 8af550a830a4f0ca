#include "tools/review/call.h"

#include <string.h>

#include "base/array.h"
#include "base/string_list.h"
#include "tools/cli/cli.h"
#include "tools/cli/json.h"
#include "tools/review/child.h"

int call_load_commands(json_t **ret, struct error *err)
{
	scoped_child_result result = { 0 };

	if (child_run_command((const char *[]){ "scratchfs", "command-table", NULL }, "", &result,
			      err) < 0)
		return error_result(err);

	json_auto_t *table = json_loads(result.out.data ?: "", 0, NULL);
	*ret = json_incref(json_object_get(table, "commands"));
	return *ret ? 0 : error_set(err, EPROTO, "the helper did not list its commands");
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static json_int_t number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const json_t *find_command(const json_t *commands, const char *name)
{
	const json_t *command;
	size_t i;

	json_array_foreach(commands, i, command)
		if (strcmp(text_of(command, "name"), name) == 0 &&
		    (number_of(command, "traits") & (CLI_PAGE_READS | CLI_PAGE_ACTS)))
			return command;
	return NULL;
}

static enum cli_page_use use_of(const json_t *command, const json_t *flag)
{
	if (strcmp(text_of(flag, "name"), "session") != 0)
		return (enum cli_page_use)number_of(flag, "page");
	return number_of(command, "traits") & CLI_PAGE_ACTS ? CLI_PAGE_MUST : CLI_PAGE_MAY;
}

static bool fits(const json_t *flag, const json_t *value)
{
	const char *meaning = text_of(flag, "value"), *text = json_string_value(value);

	if (!*meaning)
		return json_is_true(value);
	return text && (strcmp(meaning, "FILE") != 0 || strcmp(text, "-") == 0);
}

/* A flag and its value are one word, so that no value is ever taken for a flag or an operand. */
static int add_flag(struct string_list *words, const char *name, const char *value)
{
	scoped_buffer word = { 0 };

	if (buffer_printf(&word, "--%s%s%s", name, value ? "=" : "", value ?: "") < 0)
		return -ENOMEM;
	return string_list_add(words, word.data) ? 0 : -ENOMEM;
}

static int add_flags(struct string_list *words, const json_t *command, const json_t *given,
		     struct error *err)
{
	const json_t *flag;
	size_t i, taken = 0;

	json_array_foreach(json_object_get(command, "flags"), i, flag) {
		const char *name = text_of(flag, "name");
		const json_t *value = json_object_get(given, name);
		const enum cli_page_use use = use_of(command, flag);

		if (use == CLI_PAGE_MUST && !fits(flag, value))
			return error_set(err, EINVAL, "%s needs '%s'", text_of(command, "name"),
					 name);
		if (use == CLI_PAGE_NEVER || !fits(flag, value))
			continue;
		if (add_flag(words, name, json_string_value(value)) < 0)
			return error_no_memory(err);
		taken++;
	}
	if (taken < json_object_size(given))
		return error_set(err, EINVAL, "the page may not give %s these flags",
				 text_of(command, "name"));
	return 0;
}

static int add_operands(struct string_list *words, const json_t *command, const json_t *given,
			struct error *err)
{
	const bool has_list = number_of(command, "operands_max") == CLI_UNLIMITED;
	const size_t count = (size_t)number_of(command, has_list ? "operands_min" : "operands_max");

	if (json_array_size(given) != count)
		return error_set(err, EINVAL, "the page gives %s %zu operands",
				 text_of(command, "name"), count);
	if (!string_list_add(words, "--"))
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		scoped_buffer operand = { 0 };

		if (cli_json_get_path(json_array_get(given, i), "path", &operand) < 0)
			return error_set(err, EINVAL, "an operand needs a \"path\"");
		if (!string_list_add(words, operand.data))
			return error_no_memory(err);
	}
	return 0;
}

static int spell_out(const json_t *commands, const char *workspace, const json_t *call,
		     struct string_list *words, struct error *err)
{
	const json_t *command = find_command(commands, text_of(call, "command"));

	if (!command)
		return error_set(err, EINVAL, "that is no call that the page may make");
	if (!string_list_add(words, "scratchfs") ||
	    !string_list_add(words, text_of(command, "name")) ||
	    add_flag(words, "json", NULL) < 0 || add_flag(words, "workspace", workspace) < 0)
		return error_no_memory(err);
	if (add_flags(words, command, json_object_get(call, "flags"), err) < 0 ||
	    add_operands(words, command, json_object_get(call, "operands"), err) < 0)
		return error_result(err);
	if (array_reserve(words->items, words->capacity, words->count + 1) < 0)
		return error_no_memory(err);
	words->items[words->count] = NULL;
	return 0;
}

static int add_outcome(struct buffer *answer, const struct child_result *result)
{
	json_auto_t *outcome = json_pack("{si so}", "status", result->status, "messages",
					 cli_json_text(result->messages.data ?: ""));
	scoped_free char *text = json_dumps(outcome, JSON_ENSURE_ASCII);

	return text ? buffer_printf(answer, "\n%s\n", text) : -ENOMEM;
}

int call_run(const json_t *commands, const char *workspace, const struct buffer *request,
	     struct buffer *answer, struct error *err)
{
	json_auto_t *call = json_loadb(request->data ?: "", request->size, 0, NULL);
	scoped_string_list words = { 0 };
	scoped_child_result result = { 0 };

	if (spell_out(commands, workspace, call, &words, err) < 0)
		return error_result(err);

	scoped_free char *input = json_dumps(json_object_get(call, "input"), JSON_COMPACT);
	if (child_run_command((const char *const *)words.items, input ?: "", &result, err) < 0)
		return error_result(err);
	*answer = result.out;
	result.out = (struct buffer){ 0 };
	return add_outcome(answer, &result) < 0 ? error_no_memory(err) : 0;
}
