/* The command tables as JSON, for the man pages and the review page's server. */
#include "base/scope.h"
#include "tools/cli/describe/commands.h"
#include "tools/cli/help.h"
#include "tools/cli/helper.h"
#include "tools/cli/json.h"
#include "tools/cli/parse.h"

static json_t *command_json(const struct cli_command *command, const char *group)
{
	const struct cli_flag *flag;
	json_t *flags = json_array();

	for (size_t i = 0; (flag = cli_flag_at(command, i)); i++)
		json_array_append_new(flags, json_pack("{ss ss ss ss si}", "name", flag->name,
						       "letter", (char[]){ flag->letter, '\0' },
						       "value", flag->value ?: "", "help",
						       flag->help, "page", flag->page));
	return json_pack("{ss ss ss ss ss ss so sI sI sI}", "name", command->name, "group", group,
			 "operands", command->operands ?: "", "summary", command->summary,
			 "description", command->description ?: "", "examples", command->examples,
			 "flags", flags, "traits", (json_int_t)command->traits, "operands_min",
			 (json_int_t)command->operands_min, "operands_max",
			 (json_int_t)command->operands_max);
}

static int table_main(maybe_unused const struct cli_args *args, maybe_unused struct error *err)
{
	json_t *table = cli_json_new(), *commands = json_array();
	const char *title = NULL;

	for (const struct cli_group *group = helper_groups; group->commands; group++) {
		title = group->title ?: title;
		for (const struct cli_command *const *each = group->commands; *each; each++)
			if (!((*each)->traits & CLI_INTERNAL))
				json_array_append_new(commands, command_json(*each, title));
	}
	json_object_set_new(table, "description", json_string(HELP_DESCRIPTION));
	json_object_set_new(table, "examples", json_string(HELP_EXAMPLES));
	json_object_set_new(table, "commands", commands);
	cli_json_print(table);
	return STATUS_DONE;
}

const struct cli_command cmd_command_table = {
	.name = "command-table",
	.summary = "Print every command and its flags, as JSON",
	.examples = "scratchfs command-table\n",
	.traits = CLI_NO_SESSION | CLI_INTERNAL,
	.run = table_main,
};
