#include "tools/mcp/toolset.h"

#include <string.h>

static const struct parameter session_parameter = {
	"session", PARAMETER_TEXT, false, "The name of a fork, in place of the main session"
};

static const struct {
	const char *schema, *words;
} types[] = {
	[PARAMETER_TEXT] = { "string", "a string without NUL" },
	[PARAMETER_BYTES] = { "string", "a string" },
	[PARAMETER_COUNT] = { "integer", "a whole number from 0" },
	[PARAMETER_FLAG] = { "boolean", "true or false" },
};

const struct tool *toolset_find(const char *name)
{
	for (const struct tool *tool = tools; name && tool->name; tool++)
		if (strcmp(tool->name, name) == 0)
			return tool;
	return NULL;
}

static void describe_parameter(const struct parameter *parameter, json_t *schema)
{
	json_object_set_new(json_object_get(schema, "properties"), parameter->name,
			    json_pack("{ss ss}", "type", types[parameter->type].schema,
				      "description", parameter->description));
	if (parameter->required)
		json_array_append_new(json_object_get(schema, "required"),
				      json_string(parameter->name));
}

json_t *toolset_describe(void)
{
	json_t *list = json_array();

	for (const struct tool *tool = tools; tool->name; tool++) {
		json_t *schema = json_pack("{ss s{} s[] sb}", "type", "object", "properties",
					   "required", "additionalProperties", false);

		for (const struct parameter *parameter = tool->parameters; parameter->name;
		     parameter++)
			describe_parameter(parameter, schema);
		describe_parameter(&session_parameter, schema);
		json_array_append_new(list, json_pack("{ss ss so s{sb}}", "name", tool->name,
						      "description", tool->description,
						      "inputSchema", schema, "annotations",
						      "readOnlyHint", tool->only_reads));
	}
	return json_pack("{so}", "tools", list);
}

static const struct parameter *find_parameter(const struct tool *tool, const char *name)
{
	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
		if (strcmp(parameter->name, name) == 0)
			return parameter;
	return strcmp(name, session_parameter.name) == 0 ? &session_parameter : NULL;
}

static bool has_type(const json_t *value, enum parameter_type type)
{
	if (type == PARAMETER_COUNT)
		return json_is_integer(value) && json_integer_value(value) >= 0;
	if (type == PARAMETER_FLAG)
		return json_is_boolean(value);
	return json_is_string(value) &&
	       (type == PARAMETER_BYTES ||
		strlen(json_string_value(value)) == json_string_length(value));
}

/* Some models give null for what they leave out. */
static int check_arguments(const struct tool *tool, const json_t *arguments, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)arguments, name, value) {
		const struct parameter *parameter = find_parameter(tool, name);

		if (!parameter)
			return error_set(err, EINVAL, "%s has no argument '%s'", tool->name, name);
		if (!json_is_null(value) && !has_type(value, parameter->type))
			return error_set(err, EINVAL, "'%s' must be %s", name,
					 types[parameter->type].words);
	}
	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
		if (parameter->required &&
		    !has_type(json_object_get(arguments, parameter->name), parameter->type))
			return error_set(err, EINVAL, "%s needs '%s'", tool->name, parameter->name);
	return 0;
}

static int choose_session(struct tool_call *call, struct error *err)
{
	const struct string_list *forks = &call->toolset->forks;
	const char *name = tool_text(call, session_parameter.name);

	if (!name || strcmp(name, call->enter.name) == 0)
		return 0;
	for (size_t i = 0; i < forks->count; i++) {
		if (strcmp(forks->items[i], name) == 0) {
			call->enter.name = name;
			call->enter.choice = ENTER_EXISTING;
			return 0;
		}
	}
	return error_set(err, EPERM, "'%s' is not a fork that this server has made", name);
}

int toolset_run(const struct toolset *toolset, const struct tool *tool, const json_t *arguments,
		struct error *err)
{
	struct tool_call call = { toolset, toolset->enter, arguments };

	if (check_arguments(tool, arguments, err) < 0 || choose_session(&call, err) < 0)
		return error_result(err);
	return tool->run(&call, err);
}

const char *tool_text(const struct tool_call *call, const char *name)
{
	return json_string_value(json_object_get(call->arguments, name));
}

uint64_t tool_count(const struct tool_call *call, const char *name)
{
	return (uint64_t)json_integer_value(json_object_get(call->arguments, name));
}

bool tool_flag(const struct tool_call *call, const char *name)
{
	return json_is_true(json_object_get(call->arguments, name));
}
