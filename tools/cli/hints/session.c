/* Hints for the causes that come from session/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint session_hints[] = {
	{ 0 },
};
