/* parse.h - reading a command line by a command's tables. */
#pragma once

#include "tools/cli/cli.h"

struct invocation {
	const struct cli_command *command;
	struct cli_args args;
	bool help;
	size_t setting_capacity;
	void *options;
};

/* The command's flags, then the common ones; NULL past the last. */
const struct cli_flag *cli_flag_at(const struct cli_command *command, size_t index);
const struct cli_flag *cli_flag_of_letter(const struct cli_command *command, char letter);

/* Whether `word` is "--NAME" or "--NAME=VALUE". */
bool cli_spells_out(const char *word, const struct cli_flag *flag);

/* The index of the first word that is not a common flag or its value; argc if there is none. */
int cli_find_command_word(int argc, char **argv);

/*
 * Fills an invocation that has only its command set; argv[0] is not read. After a failure the
 * flags that were understood are still set, so that --json applies to the error.
 */
int cli_parse(struct invocation *call, int argc, char **argv, struct error *err);

void invocation_free(struct invocation *call);
