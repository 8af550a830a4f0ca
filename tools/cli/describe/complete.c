/*
 * What can come next on a command line, for the scripts in packaging/completions/.
 *
 * The operands are the line's words after "scratchfs", ending with the one being typed. The first
 * line of the answer says how the shell goes on:
 *
 *   words         with the lines that follow (offers.h)
 *   files         with the lines that follow, or if there are none, with the names of files
 *   directories   with those of directories
 *   command N     as for the command that starts at operand N, counted from 1
 *
 * For a word such as --flag=VALUE, the answer is about the value alone.
 */
#include <string.h>

#include "base/array.h"
#include "tools/cli/describe/commands.h"
#include "tools/cli/describe/offers.h"
#include "tools/cli/helper.h"
#include "tools/cli/output.h"
#include "tools/cli/parse.h"

/* What the finished words say. */
struct line {
	const struct cli_command *command; /* `no_command` until one is named */
	struct cli_args args;		   /* only -s, -C and the count of operands */
	const char *first_operand;
	const struct cli_flag *hungry; /* the flag whose value comes next */
	bool flags_ended;
};

static const struct cli_command no_command = { .name = "" };

static const struct {
	const char *flag;
	const char *values[5];
} choices[] = {
	{ "for", { "once", "session", "always" } },
	{ "format", { "session", "patch", "bundle", "oci" } },
	{ "mode", { "scratch", "direct", "read-only", "off" } },
	{ "net", { "none", "public", "host" } },
	{ "on-conflict", { "stop", "markers", "session", "host" } },
	{ "storage", { "disk", "memory" } },
};

static bool equal(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

/* The flag that takes a value in "--name", "--name=VALUE", "-qs" or "-sVALUE"; or NULL. */
static const struct cli_flag *find_valued_flag(const struct cli_command *command, const char *word,
					       const char **ret_value)
{
	const struct cli_flag *flag;

	for (size_t i = 0; (flag = cli_flag_at(command, i)); i++) {
		if (flag->value && cli_spells_out(word, flag)) {
			*ret_value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
			return flag;
		}
	}
	for (const char *letter = word + 1; *letter && *letter != '-'; letter++) {
		flag = cli_flag_of_letter(command, *letter);
		if (flag && flag->value) {
			*ret_value = letter[1] ? letter + 1 : NULL;
			return flag;
		}
	}
	return NULL;
}

static void take_value(struct line *line, const char *value)
{
	if (equal(line->hungry->name, "session"))
		line->args.session = value;
	else if (equal(line->hungry->name, "workspace"))
		line->args.workspace = value;
	line->hungry = NULL;
}

static bool is_flag(const struct line *line, const char *word)
{
	return !line->flags_ended && word[0] == '-';
}

static void take_word(struct line *line, const char *word)
{
	const struct cli_command *named = cli_find_named(helper_groups, word);
	const char *value = NULL;

	if (line->hungry) {
		take_value(line, word);
	} else if (is_flag(line, word)) {
		line->flags_ended = equal(word, "--");
		line->hungry = find_valued_flag(line->command, word, &value);
		if (line->hungry && value)
			take_value(line, value);
	} else if (named && line->command == &no_command && line->args.operand_count == 0) {
		line->command = named;
	} else if (line->args.operand_count++ == 0) {
		line->first_operand = word;
	}
}

/* Leaves the word to the shell if `usage`, as in "[PATH...]", calls for a file. */
static bool start_answer(const char *usage)
{
	const bool files = strstr(usage, "PATH") || strstr(usage, "FILE") || strstr(usage, "GLOB");
	const bool directories = strstr(usage, "DIR");

	(void)puts(files ? "files" : directories ? "directories" : "words");
	return files || directories;
}

static void offer_each(const char *typed, const char *const *words)
{
	for (; *words; words++)
		offer(typed, *words, "");
}

static void complete_value(const struct line *line, const struct cli_flag *flag, const char *typed)
{
	const bool discarded = equal(line->command->name, "undiscard");

	if (start_answer(flag->value))
		return;
	if (equal(flag->name, "session"))
		offer_sessions(typed, &line->args, discarded ? SESSIONS_DISCARDED : SESSIONS_LIVE);
	else if (equal(flag->name, "profile"))
		offer_profiles(typed);
	else if (equal(flag->value, "SNAPSHOT"))
		offer_snapshots(typed, &line->args);
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (equal(flag->name, choices[i].flag))
			offer_each(typed, choices[i].values);
}

static void complete_flag(const struct line *line, const char *typed)
{
	const char *value = NULL;
	const struct cli_flag *flag = find_valued_flag(line->command, typed, &value);

	if (flag && value && typed[1] == '-') {
		complete_value(line, flag, value);
		return;
	}
	start_answer("");
	offer_flags(typed, line->command);
	if (line->command == &no_command)
		offer(typed, "--version", "Show the version");
}

static void complete_command(const struct line *line, const char *typed)
{
	const size_t count = line->args.operand_count;

	start_answer("");
	if (count == 0)
		offer(typed, "help", "Describe a command");
	if (count == 0 || (count == 1 && equal(line->first_operand, "help")))
		offer_commands(typed);
}

static void complete_check(const struct line *line, const char *typed)
{
	const char *action = line->first_operand;

	start_answer(action && !equal(action, "connect") ? "PATH" : "");
	if (!action)
		offer_each(typed, (const char *[]){ "read", "write", "connect", NULL });
}

static void complete_operand(const struct line *line, const char *typed)
{
	const struct cli_command *command = line->command;

	if (line->args.operand_count >= command->operands_max) {
		start_answer("");
		if (!line->flags_ended)
			offer_flags(typed, command);
	} else if (equal(command->name, "check")) {
		complete_check(line, typed);
	} else if (equal(command->operands, "[PATH...]")) { /* those that choose among changes */
		start_answer(command->operands);
		offer_changes(typed, &line->args);
	} else if (!start_answer(command->operands) &&
		   (equal(command->name, "restore") || equal(command->name, "snapshot"))) {
		offer_snapshots(typed, &line->args);
	}
}

/* Whether `word` starts the command that `run` is to run. */
static bool starts_command(const struct line *line, const char *word)
{
	return (line->command->traits & CLI_RUNS_COMMAND) && line->command->operands_max > 0 &&
	       !line->hungry && !is_flag(line, word);
}

static int complete_main(const struct cli_args *args, maybe_unused struct error *err)
{
	struct line line = { .command = &no_command, .args.session = args->session };
	const char *typed = args->operands[args->operand_count - 1];

	cli_set_quiet(true);
	for (size_t i = 0; i < args->operand_count; i++) {
		if (starts_command(&line, args->operands[i])) {
			printf("command %zu\n", i + 1);
			return STATUS_DONE;
		}
		if (i + 1 < args->operand_count)
			take_word(&line, args->operands[i]);
	}

	if (line.hungry)
		complete_value(&line, line.hungry, typed);
	else if (is_flag(&line, typed))
		complete_flag(&line, typed);
	else if (line.command == &no_command)
		complete_command(&line, typed);
	else
		complete_operand(&line, typed);
	return STATUS_DONE;
}

const struct cli_command cmd_complete = {
	.name = "complete",
	.operands = "-- WORD...",
	.operands_min = 1,
	.operands_max = CLI_UNLIMITED,
	.summary = "Say how a shell can complete the last word",
	.examples = "scratchfs complete -- diff -s br\n",
	.traits = CLI_INTERNAL,
	.run = complete_main,
};
