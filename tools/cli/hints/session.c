/* Hints for the causes that come from session/. */
#include <stddef.h>

#include "tools/cli/hints/hints.h"

const struct cli_hint session_hints[] = {
	{ "commands_running", "wait for them, or end them with 'scratchfs stop'" },
	{ "daemon_silent", "'scratchfs stop' ends it, and keeps its changes" },
	{ "daemon_slow", "'scratchfs stop --force' kills it, which loses what it has not saved" },
	{ "daemon_stuck", "it is stuck in the kernel; look for a mount that hangs" },
	{ "daemon_suspended",
	  "'kill -CONT' lets it go on; 'scratchfs stop' ends it, and keeps its changes" },
	{ "daemon_version",
	  "use the scratchfs that started it, or end it with 'scratchfs stop'; its changes stay" },
	{ "daemon_died", "the session keeps what was synced, and all but the last five seconds" },

	{ "bad_session_name", NULL, STATUS_USAGE, "usage" },
	{ "inside_session",
	  "the user can run it in another terminal, or after leaving the session; "
	  "'status', 'diff', 'steps', 'snapshot', 'check' and 'policy' work here" },
	{ "no_inherited_session",
	  "SCRATCHFS_SESSION names it; unset that, or choose another with -s" },
	{ "no_session_here",
	  "'scratchfs run' makes one, and 'scratchfs list --all' shows those of other workspaces" },
	{ "no_such_session", "'scratchfs list --all' shows all" },
	{ "session_running", "'scratchfs stop' ends it, and keeps its changes" },
	{ "would_remove_existing", "--rm is for a new session; choose another name" },

	{ "no_such_command", "'scratchfs ps' lists those that are running" },
	{ "not_detached", "'scratchfs run --detach' starts one" },
	{ "status_lost", NULL, STATUS_REFUSED, "lost" },

	{ "kernel_path", "read it inside, with 'scratchfs run'" },
	{ "mount_refused", "it takes fusermount3, from the package fuse3, and a directory of your "
			   "own; 'scratchfs cat' needs neither" },
	{ "mounted_already", "'scratchfs unmount' frees it" },
	{ "never_mounted", "no mount has .git, /proc, /dev or /sys; try 'scratchfs cat'" },
	{ "not_mounted", "make one with 'scratchfs mount DIR'" },
	{ "outside_not_mounted", "make one with 'scratchfs mount --outside DIR'" },
	{ 0 },
};
