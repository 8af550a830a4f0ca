/* Hints for the causes that come from the history. */
#include "tools/cli/hints/hints.h"

const struct cli_hint history_hints[] = {
	{ 0 },
};
