/* options.h - the flags that `run` and `start` have beside the policy's. */
#pragma once

#include "tools/cli/cli.h"

struct run_options {
	bool latest, must_be_new, must_exist, remove, no_prompt, detach;
	const char *result, *storage;
};

extern const struct cli_flag run_flags[];
