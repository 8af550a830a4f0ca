/* Hints for the causes that come from sandbox/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint sandbox_hints[] = {
	{ 0 },
};
