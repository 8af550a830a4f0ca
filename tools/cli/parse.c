#include "tools/cli/parse.h"

#include <getopt.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "tools/cli/suggest.h"

/* getopt_long() gives a long flag as this plus its index, above every letter. */
#define LONG_FLAG_BASE 256

/* Their offsets are in struct invocation. */
static const struct cli_flag common_flags[] = {
	{ "session", 's', CLI_LIST, offsetof(struct invocation, args.sessions), "NAME",
	  "The session, by name or id" },
	{ "workspace", 'C', CLI_STRING, offsetof(struct invocation, args.workspace), "DIR",
	  "The project; by default the git top level, or else here" },
	{ "json", 0, CLI_BOOL, offsetof(struct invocation, args.json), NULL, "Report as JSON" },
	{ "quiet", 'q', CLI_BOOL, offsetof(struct invocation, args.quiet), NULL,
	  "Print no messages but errors and warnings" },
	{ "help", 'h', CLI_BOOL, offsetof(struct invocation, help), NULL, "Show this help" },
	{ 0 },
};

const struct cli_flag *cli_flag_at(const struct cli_command *command, size_t index)
{
	const struct cli_flag *tables[] = {
		command->flags,
		command->shared_flags,
		common_flags,
	};

	for (size_t t = 0; t < ARRAY_SIZE(tables); t++)
		for (const struct cli_flag *flag = tables[t]; flag && flag->name; flag++)
			if (index-- == 0)
				return flag;
	return NULL;
}

const struct cli_flag *cli_flag_of_letter(const struct cli_command *command, char letter)
{
	const struct cli_flag *flag;

	for (size_t i = 0; letter && (flag = cli_flag_at(command, i)); i++)
		if (flag->letter == letter)
			return flag;
	return NULL;
}

static bool is_common(const struct cli_flag *flag)
{
	for (const struct cli_flag *common = common_flags; common->name; common++)
		if (flag == common)
			return true;
	return false;
}

bool cli_spells_out(const char *word, const struct cli_flag *flag)
{
	size_t length = strlen(flag->name);

	return strncmp(word, "--", 2) == 0 && strncmp(word + 2, flag->name, length) == 0 &&
	       (word[2 + length] == '\0' || word[2 + length] == '=');
}

/* How many words the common flag that starts with `word` takes up; 0 if it is none. */
static int common_flag_words(const char *word)
{
	for (const struct cli_flag *flag = common_flags; flag->name; flag++) {
		if (cli_spells_out(word, flag))
			return flag->value && !strchr(word, '=') ? 2 : 1;
		if (flag->letter && word[0] == '-' && word[1] == flag->letter)
			return flag->value && !word[2] ? 2 : 1;
	}
	return 0;
}

int cli_find_command_word(int argc, char **argv)
{
	int index = 1;

	while (index < argc && common_flag_words(argv[index]))
		index += common_flag_words(argv[index]);
	return index < argc ? index : argc;
}

static void *flag_target(struct invocation *call, const struct cli_flag *flag)
{
	return (char *)(is_common(flag) ? call : call->options) + flag->offset;
}

static int add_to_list(struct cli_list *list, const char *value, struct error *err)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return error_no_memory(err);
	list->items[list->count++] = value;
	return 0;
}

static int add_setting(struct invocation *call, struct cli_setting setting, struct error *err)
{
	struct cli_args *args = &call->args;

	if (array_reserve(args->settings, call->setting_capacity, args->setting_count + 1) < 0)
		return error_no_memory(err);
	args->settings[args->setting_count++] = setting;
	return 0;
}

/* 'commit -s a -s b' must not quietly act on one of the two. */
static int set_string(const struct cli_flag *flag, const char **target, const char *value,
		      struct error *err)
{
	if (is_common(flag) && *target && value && strcmp(*target, value) != 0)
		return cli_usage_error(err, "--%s takes one value, but got '%s' and '%s'",
				       flag->name, *target, value);
	*target = value;
	return 0;
}

static int set_flag(struct invocation *call, const struct cli_flag *flag, const char *value,
		    struct error *err)
{
	/* Usually an unset variable in a script, which must not fall back to a default. */
	if (value && !*value)
		return cli_usage_error(err, "--%s needs a value that is not empty", flag->name);

	switch (flag->kind) {
	case CLI_BOOL:
		*(bool *)flag_target(call, flag) = true;
		break;
	case CLI_STRING:
		return set_string(flag, flag_target(call, flag), value, err);
	case CLI_LIST:
		return add_to_list(flag_target(call, flag), value, err);
	case CLI_SETTING:
		return add_setting(call, (struct cli_setting){ flag->name, value }, err);
	}
	return 0;
}

/* The flag that getopt_long() means by `code`, or NULL. */
static const struct cli_flag *flag_of_code(const struct cli_command *command, int code)
{
	if (code >= LONG_FLAG_BASE)
		return cli_flag_at(command, (size_t)(code - LONG_FLAG_BASE));
	return cli_flag_of_letter(command, (char)code);
}

static int refuse_long_flag(const struct cli_command *command, const char *word, struct error *err)
{
	struct suggestion suggestion = { .typed = word + 2, .length = strcspn(word + 2, "=") };
	const int length = (int)suggestion.length;
	const struct cli_flag *flag;

	for (size_t i = 0; (flag = cli_flag_at(command, i)); i++)
		suggestion_consider(&suggestion, flag->name);
	if (suggestion.best)
		return cli_usage_error(err, "%s has no option '--%.*s'; did you mean '--%s'?",
				       command->name, length, word + 2, suggestion.best);
	return cli_usage_error(err, "%s has no option '--%.*s'; see 'scratchfs %s --help'",
			       command->name, length, word + 2, command->name);
}

static int refuse_flag(const struct cli_command *command, const char *word, struct error *err)
{
	const struct cli_flag *flag = flag_of_code(command, optopt);

	if (flag && flag->value)
		return cli_usage_error(err, "--%s needs a value: %s", flag->name, flag->value);
	if (flag)
		return cli_usage_error(err, "--%s takes no value", flag->name);
	if (!optopt)
		return refuse_long_flag(command, word, err);
	return cli_usage_error(err, "%s has no option '-%c'; see 'scratchfs %s --help'",
			       command->name, optopt, command->name);
}

static int take_flag(struct invocation *call, int code, const char *word, struct error *err)
{
	const struct cli_flag *flag = flag_of_code(call->command, code);

	if (!flag)
		return refuse_flag(call->command, word, err);

	/* An abbreviation would change its meaning, or stop working, when a flag is added. */
	if (code >= LONG_FLAG_BASE && !cli_spells_out(word, flag))
		return refuse_long_flag(call->command, word, err);
	return set_flag(call, flag, flag->value ? optarg : NULL, err);
}

struct getopt_tables {
	struct option *longs;
	char *shorts;
};

static void getopt_tables_free(struct getopt_tables *tables)
{
	free(tables->longs);
	free(tables->shorts);
}

static int getopt_tables_build(const struct cli_command *command, struct getopt_tables *tables)
{
	size_t count = 0, used = 0;

	while (cli_flag_at(command, count))
		count++;
	tables->longs = calloc(count + 1, sizeof(*tables->longs));
	tables->shorts = calloc(count + 1, 2);
	if (!tables->longs || !tables->shorts)
		return -ENOMEM;

	if (command->traits & CLI_RUNS_COMMAND)
		tables->shorts[used++] = '+';
	for (size_t i = 0; i < count; i++) {
		const struct cli_flag *flag = cli_flag_at(command, i);

		tables->longs[i] =
			(struct option){ flag->name, flag->value ? required_argument : no_argument,
					 NULL, LONG_FLAG_BASE + (int)i };
		if (flag->letter)
			tables->shorts[used++] = flag->letter;
		if (flag->letter && flag->value)
			tables->shorts[used++] = ':';
	}
	return 0;
}

/* As letters, "-detach" makes no sense, and "-stat" would mean the session "tat". */
static int refuse_single_dash(const struct cli_command *command, const char *word,
			      struct error *err)
{
	const struct cli_flag *flag;

	for (size_t i = 0; word[0] == '-' && (flag = cli_flag_at(command, i)); i++)
		if (strcmp(word + 1, flag->name) == 0)
			return cli_usage_error(err, "%s has no option '%s'; did you mean '-%s'?",
					       command->name, word, word);
	return 0;
}

/* The word that getopt_long() takes its next flag from, given that it has one. */
static const char *next_flag_word(int argc, char **argv)
{
	for (int i = optind ?: 1; i < argc; i++)
		if (argv[i][0] == '-' && argv[i][1])
			return argv[i];
	return "";
}

static int parse_flags(struct invocation *call, int argc, char **argv, struct error *err)
{
	scoped(getopt_tables_free) struct getopt_tables tables = { 0 };
	int first = 0;

	if (getopt_tables_build(call->command, &tables) < 0)
		return error_no_memory(err);

	opterr = 0;
	optind = 0;
	for (;;) {
		const char *word = next_flag_word(argc, argv);
		const int code = getopt_long(argc, argv, tables.shorts, tables.longs, NULL);
		struct error later = { 0 }, *report = first ? &later : err;

		if (code == -1)
			return first;

		int r = refuse_single_dash(call->command, word, report);
		if (r == 0)
			r = take_flag(call, code, word, report);
		if (!first)
			first = r;
	}
}

static int check_operands(const struct cli_command *command, const struct cli_args *args,
			  struct error *err)
{
	if (args->operand_count < command->operands_min)
		return cli_usage_error(err, "%s needs %s; see 'scratchfs %s --help'", command->name,
				       command->operands, command->name);
	if (args->operand_count > command->operands_max)
		return cli_usage_error(err, "%s does not expect '%s'; %s", command->name,
				       args->operands[command->operands_max],
				       command->traits & CLI_NO_SESSION
					       ? "--help shows what it takes"
					       : "a session is chosen with -s NAME");
	return 0;
}

int cli_parse(struct invocation *call, int argc, char **argv, struct error *err)
{
	const char *inherited = getenv("SCRATCHFS_SESSION");

	call->args.options = call->options = calloc(1, call->command->options_size + 1);
	if (!call->options)
		return error_no_memory(err);

	int r = parse_flags(call, argc, argv, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < call->args.sessions.count; i++) {
		if (call->command->traits & CLI_MANY_SESSIONS)
			call->args.session = NULL;
		r = set_string(&common_flags[0], &call->args.session, call->args.sessions.items[i],
			       err);
		if (r < 0)
			return r;
	}
	call->args.session_inherited = !call->args.session && inherited && *inherited;
	if (call->args.session_inherited)
		call->args.session = inherited;
	call->args.operands = argv + optind;
	call->args.operand_count = (size_t)(argc - optind);
	return call->help ? 0 : check_operands(call->command, &call->args, err);
}

void invocation_free(struct invocation *call)
{
	const struct cli_flag *flag;

	for (size_t i = 0; call->options && (flag = cli_flag_at(call->command, i)); i++)
		if (flag->kind == CLI_LIST)
			free((void *)((struct cli_list *)flag_target(call, flag))->items);
	free(call->args.settings);
	free(call->options);
}
