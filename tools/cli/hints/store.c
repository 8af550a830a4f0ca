/* Hints for the causes that come from the store and the overlay. */
#include "tools/cli/hints/hints.h"

const struct cli_hint store_hints[] = {
	{ 0 },
};
