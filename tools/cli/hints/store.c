/* Hints for the causes that come from the store and the overlay. */
#include "tools/cli/hints/hints.h"

const struct cli_hint store_hints[] = {
	{ "layer_damaged",
	  "'scratchfs fsck' says what is wrong, and with --repair saves the rest" },
	{ "newer_layer", "upgrade scratchfs; the session has not been touched" },
	{ "store_on_network", "set XDG_STATE_HOME to a directory on a local disk" },
	{ "store_disk_full", "free some space on the disk that holds the store" },
	{ "wrong_lmdb", "install LMDB 0.9, or put its directory in LD_LIBRARY_PATH" },
	{ "too_many_own_snapshots", "the user can delete some from outside" },
	{ "output_too_long_inside", "name the paths that you want" },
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
