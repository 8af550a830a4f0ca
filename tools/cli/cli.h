/*
 * cli.h - commands and their flags, as tables that parsing, help and completion all read.
 *
 * A command is a struct cli_command, listed in commands.c of its folder. The framework parses its
 * flags into a zeroed struct of the command's own, calls it, and prints the error if it fails.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "tools/cli/hints/status.h"

/* What a flag fills in at its offset. */
enum cli_flag_kind {
	CLI_BOOL,    /* a bool */
	CLI_STRING,  /* a const char *; the last one given counts */
	CLI_LIST,    /* a struct cli_list */
	CLI_SETTING, /* nothing: the flag is added to the `settings` of struct cli_args */
};

/* Whether the review page gives a flag. Mark none that runs a program, or never ends. */
enum cli_page_use {
	CLI_PAGE_NEVER,
	CLI_PAGE_MAY,
	CLI_PAGE_MUST,
};

struct cli_flag {
	const char *name;
	char letter; /* or 0 */
	enum cli_flag_kind kind;
	size_t offset;	   /* in the command's options */
	const char *value; /* its name in --help, as in "GLOB"; NULL if the flag takes none */
	const char *help;
	enum cli_page_use page;
};

struct cli_list {
	const char **items;
	size_t count, capacity;
};

struct cli_setting {
	const char *name;  /* the flag's long name */
	const char *value; /* NULL if it takes none */
};

struct cli_args {
	const char *session;	      /* -s, else $SCRATCHFS_SESSION, else NULL */
	const char *workspace;	      /* -C as it was given, or NULL */
	bool session_inherited;	      /* from the variable */
	const char *inside_directory; /* of a command inside that this one answers, or NULL */
	bool json, quiet;
	struct cli_list sessions; /* every -s */
	char **operands;	  /* ends with NULL */
	size_t operand_count;
	struct cli_setting *settings; /* in the order given */
	size_t setting_count;
	const void *options; /* the command's own struct */
};

enum cli_trait {
	CLI_NO_SESSION = 1 << 0,   /* -s is accepted, and means nothing */
	CLI_RUNS_COMMAND = 1 << 1, /* flags end at the first operand, and every failure is 125 */
	CLI_INTERNAL = 1 << 2,	   /* started by another command, and not in --help */
	CLI_ASKS_DAEMON = 1 << 3,  /* inside a session, it is run outside: session/steps/inside.h */
	CLI_PAGE_READS = 1 << 4,   /* the review page may call it: tools/review/call.h */
	CLI_PAGE_ACTS = 1 << 5,	   /* the same, but only on a session that it names */
	CLI_MANY_SESSIONS = 1 << 6, /* it acts on every -s */
};

#define CLI_UNLIMITED UINT_MAX

struct cli_command {
	const char *name;
	const char *operands; /* for --help, as in "[PATH...]", or NULL */
	unsigned operands_min, operands_max;
	const char *summary;	 /* one line, with no full stop */
	const char *description; /* lines of at most 80 columns, each ending in \n; or NULL */
	const char *examples;	 /* whole command lines, each ending in \n */
	unsigned traits;

	/* Each is NULL or ends with an empty entry. -s, -C, --json, -q and -h need no entry. */
	const struct cli_flag *flags, *shared_flags;
	size_t options_size;

	/*
	 * Returns the exit status, or a negative errno with `err` filled. That is printed, as JSON
	 * under --json, and gives STATUS_FAILED unless it came from cli_fail().
	 */
	int (*run)(const struct cli_args *args, struct error *err);
};

/*
 * Gives the filled `err` another exit status and JSON `error.code`, and returns its negative
 * errno. Without this the code is named after the errno, as in "not_found".
 */
int cli_fail(struct error *err, enum cli_status status, const char *code);

#define cli_usage_error(err, ...) \
	(error_format(err, EINVAL, __VA_ARGS__), cli_fail(err, STATUS_USAGE, "usage"))

/* Each folder's commands, ending with NULL. The first four are in both executables. */
extern const struct cli_command *const run_commands[];
extern const struct cli_command *const policy_commands[];
extern const struct cli_command *const net_commands[];
extern const struct cli_command *const history_commands[];
extern const struct cli_command *const changes_commands[];
extern const struct cli_command *const review_commands[];
extern const struct cli_command *const commit_commands[];
extern const struct cli_command *const history_helper_commands[];
extern const struct cli_command *const steps_commands[];
extern const struct cli_command *const exchange_commands[];
extern const struct cli_command *const view_commands[];
extern const struct cli_command *const mcp_commands[];
extern const struct cli_command *const store_commands[];
extern const struct cli_command *const doctor_commands[];
extern const struct cli_command *const describe_commands[];
