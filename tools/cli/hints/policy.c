/* Hints for the causes that come from policy/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint policy_hints[] = {
	{ 0 },
};
