/* Hints for the causes that come from the change list, commits and exports. */
#include "tools/cli/hints/hints.h"

const struct cli_hint commit_hints[] = {
	{ 0 },
};
