/* Hints for the causes that come from the store and the overlay. */
#include "tools/cli/hints/hints.h"

const struct cli_hint store_hints[] = {
	{ "layer_damaged",
	  "'scratchfs fsck' says what is wrong, and with --repair saves the rest" },
	{ 0 },
};
