/* dispatch.h - from a command line to a command, and from its result to an exit status. */
#pragma once

#include "tools/cli/cli.h"

/* Arrays of these end with an empty entry. */
struct cli_group {
	const struct cli_command *const *commands;
	const char *title; /* in --help; NULL goes on under the last */
};

const struct cli_command *cli_find_named(const struct cli_group *groups, const char *name);

/* The command that the line names, or NULL. */
const struct cli_command *cli_find_command(const struct cli_group *groups, int argc, char **argv);

/* These return the exit status. cli_main() also answers lines that name no command. */
int cli_run_command(const struct cli_command *command, int argc, char **argv);
int cli_main(const struct cli_group *groups, int argc, char **argv);

/* Prints a failure that ends the process, and gives `status` unless cli_fail() chose another. */
int cli_report(const struct error *err, bool json, enum cli_status status);

/* The JSON `error.code` of a failure. */
const char *cli_error_code(const struct error *err);

/* For failures from before the flags are parsed. */
bool cli_mentions_json(int argc, char **argv);
