/* Hints for the causes that come from the store and the overlay. */
#include "tools/cli/hints/hints.h"

const struct cli_hint store_hints[] = {
	{ "layer_damaged",
	  "'scratchfs fsck' says what is wrong, and with --repair saves the rest" },
	{ "repair_while_running", "end it with 'scratchfs stop', and try again" },
	{ "commit_can_be_given_up",
	  "--repair gives the commit up, and keeps the files that it replaced" },
	{ "policy_lost", "restore the file 'policy' in the session's directory from a backup, or "
			 "end the session with 'scratchfs discard'" },
	{ "no_stats", "'scratchfs start' keeps a session running between commands" },
	{ "no_memory_filesystem", "mount one there, or use --storage disk" },
	{ "memory_lost", "'scratchfs discard' frees its name" },
	{ 0 },
};
