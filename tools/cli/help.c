#include "tools/cli/help.h"

#include <stdio.h>
#include <string.h>

#include "tools/cli/output.h"
#include "tools/cli/parse.h"

#define COMMAND_COLUMNS 11
#define FLAG_COLUMNS 28

static void print_heading(const char *title)
{
	printf("\n%s%s:%s\n", cli_colour(stdout, COLOUR_BOLD), title,
	       cli_colour(stdout, COLOUR_RESET));
}

static void print_examples(const char *lines)
{
	print_heading("Examples");
	while (*lines) {
		int length = (int)strcspn(lines, "\n");

		printf("  %.*s\n", length, lines);
		lines += length + (lines[length] == '\n');
	}
}

void help_print_commands(const struct cli_group *groups)
{
	printf("Usage: scratchfs COMMAND [OPTIONS]\n\n" HELP_DESCRIPTION);

	for (const struct cli_group *group = groups; group->commands; group++) {
		if (group->title)
			print_heading(group->title);
		for (const struct cli_command *const *each = group->commands; *each; each++)
			if (!((*each)->traits & CLI_INTERNAL))
				printf("  %-*s %s\n", COMMAND_COLUMNS, (*each)->name,
				       (*each)->summary);
	}

	print_examples(HELP_EXAMPLES);
	printf("\n'scratchfs COMMAND --help' describes a command. --version gives the version.\n");
}

static void print_flag(const struct cli_flag *flag)
{
	int used = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

	used += printf("--%s", flag->name);
	if (flag->value)
		used += printf(" %s", flag->value);
	if (used + 2 > FLAG_COLUMNS) {
		printf("\n");
		used = 0;
	}
	printf("%*s%s\n", FLAG_COLUMNS - used, "", flag->help);
}

void help_print_command(const struct cli_command *command)
{
	const struct cli_flag *flag;

	printf("Usage: scratchfs %s [OPTIONS]", command->name);
	if (command->operands)
		printf(" %s", command->operands);
	printf("\n\n%s.\n", command->summary);
	if (command->description)
		printf("\n%s", command->description);

	print_heading("Options");
	for (size_t i = 0; (flag = cli_flag_at(command, i)); i++)
		print_flag(flag);
	if (command->examples)
		print_examples(command->examples);
}
