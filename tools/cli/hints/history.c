/* Hints for the causes that come from the history. */
#include "tools/cli/hints/hints.h"

const struct cli_hint history_hints[] = {
	{ "no_such_step", "'scratchfs steps' lists them" },
	{ 0 },
};
