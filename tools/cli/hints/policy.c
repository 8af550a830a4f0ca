/* Hints for the causes that come from policy/. */
#include "tools/cli/hints/hints.h"

const struct cli_hint policy_hints[] = {
	{ "mode_off_preset", "give --mode off on the command line each time" },
	{ "policy_damaged", "'scratchfs fsck --repair' restores it from its spare copy" },
	{ "path_in_store", "choose another path, or move the store with XDG_STATE_HOME" },
	{ "path_hidden", "add --show with that path, if it is meant to be seen" },
	{ "unknown_key", "keys are the options of 'scratchfs policy --help', without the dashes" },
	{ "rule_is_list",
	  "give one path to each option or line; in a file, quotes keep a path as it stands" },
	{ "rule_negates", "make an exception with --show, or 'show =' in a file" },
	{ "secret_on_host_network",
	  "use --allow or --net public, or pass the real value with --env NAME" },
	{ "needs_stopped_session", "end it with 'scratchfs stop' first; its changes are kept" },
	{ "no_such_request",
	  "it was answered or timed out; 'scratchfs requests' lists those that wait" },
	{ "access_stays_open",
	  "take that rule away too; or, for a path, use 'scratchfs policy --layer'" },
	{ "no_such_access", "'scratchfs grants' lists what it has" },
	{ "cannot_stand", "use --for session, and leave that rule out of later sessions" },
	{ "value_is_not_stored", "give --env NAME=VALUE to 'scratchfs run' each time" },
	{ "session_mode_off", "use 'scratchfs run --mode off', which makes no session" },
	{ "grant_of_workspace", "use --mode direct to write to the workspace itself" },
	{ "cannot_be_saved", "leave out --always, or choose names without line ends and quotes" },
	{ 0 },
};
