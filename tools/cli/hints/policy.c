/* Hints for the causes that come from policy/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint policy_hints[] = {
	{ "mode_off_preset", "give --mode off on the command line each time" },
	{ "policy_damaged", "'scratchfs fsck --repair' restores it from its spare copy" },
	{ "path_in_store", "choose another path, or move the store with XDG_STATE_HOME" },
	{ "path_hidden", "add --show with that path, if it is meant to be seen" },
	{ 0 },
};
