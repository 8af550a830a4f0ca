/* Hints for the causes that come from git/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint git_hints[] = {
	{ 0 },
};
