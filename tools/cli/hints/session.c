/* Hints for the causes that come from session/. */
#include <stddef.h>

#include "tools/cli/hints/hints.h"

#define ELSEWHERE "set XDG_STATE_HOME to a directory of your own on a local filesystem"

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

	{ "session_damaged", "'scratchfs fsck --repair' may mend it; or restore it from a backup, "
			     "or remove its directory from sessions/ in the store" },
	{ "session_too_new", "upgrade scratchfs; if no newer one has been used here, "
			     "'scratchfs fsck' looks for damage" },
	{ "store_not_private", "check what it holds, and then run 'chmod 700' on it" },
	{ "store_of_another",
	  "if sudo left it so, take it back with 'sudo chown -R $USER' on it; or " ELSEWHERE },
	{ "store_of_sudoer", "run scratchfs without sudo, or " ELSEWHERE },
	{ "store_unusable", ELSEWHERE },

	{ "no_such_command", "'scratchfs ps' lists those that are running" },
	{ "not_detached", "'scratchfs run --detach' starts one" },
	{ "status_lost", NULL, STATUS_REFUSED, "lost" },

	{ "kernel_path", "read it inside, with 'scratchfs run'" },
	{ "mount_in_grant", "choose a directory outside its grants" },
	{ "no_fusermount", "install the package fuse3" },
	{ "mount_refused", "it takes fusermount3, from the package fuse3, and a directory of your "
			   "own; 'scratchfs cat' needs neither" },
	{ "mounted_already", "'scratchfs unmount' frees it" },
	{ "never_mounted", "no mount has .git, /proc, /dev or /sys; try 'scratchfs cat'" },
	{ "not_mounted", "make one with 'scratchfs mount DIR'" },
	{ "outside_not_mounted", "make one with 'scratchfs mount --outside DIR'" },
	{ 0 },
};
