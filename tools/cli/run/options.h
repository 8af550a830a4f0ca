/* options.h - the session that the flags of `run` and `start` mean. */
#pragma once

#include "session/api/run/enter.h"
#include "tools/cli/cli.h"
#include "tools/cli/net/announce.h"

struct run_options {
	bool latest, must_be_new, must_exist, remove, no_prompt, detach, frozen;
	const char *result, *storage, *at;
};

extern const struct cli_flag run_flags[];

/* A zeroed struct is empty. */
struct run_entry {
	char *workspace; /* of the command line */
	struct policy_request settings;
	struct enter_result entered;
	struct ports_result published;
};

/* Calls api_enter(), and mentions what may surprise the user. */
int entry_open(struct run_entry *entry, const struct cli_args *args, struct error *err);
void entry_free(struct run_entry *entry);
#define scoped_entry scoped(entry_free) struct run_entry

/* A command's number as it is typed. */
int parse_command_number(const char *text, unsigned *ret, struct error *err);
