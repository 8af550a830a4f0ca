/* Hints for the causes that only doctor's checks give. */
#include "tools/cli/hints/hints.h"

const struct cli_hint doctor_hints[] = {
	{ "few_inotify_watches",
	  "raise the limit: 'sudo sysctl fs.inotify.max_user_watches=524288'" },
	{ "kernel_too_old", "upgrade the kernel; on Windows, use WSL 2 and run 'wsl --update'" },
	{ "no_inotify_instances",
	  "raise the limit: 'sudo sysctl fs.inotify.max_user_instances=1024'" },
	{ "owner_is_another",
	  "take it back with 'sudo chown -R \"$USER:\"' on that path; scratchfs "
	  "itself never needs sudo" },
	{ "owner_is_not_root", "run scratchfs as that user, without sudo" },
	{ "sessions_unreadable", "a newer scratchfs may have made them: upgrade this one" },
	{ "some_daemon_silent", "end it with 'scratchfs stop -s NAME'; its changes are kept" },
	{ "store_in_memory", "set XDG_STATE_HOME to a directory on a disk" },
	{ "store_unreachable", "set XDG_STATE_HOME to a directory of yours" },
	{ "store_unwritable", "make it writable, or set XDG_STATE_HOME to a directory that is" },
	{ "tmpdir_unwritable", "set TMPDIR to a directory that you can write" },
	{ "trial_cannot_write",
	  "trials are made in $TMPDIR: set it to a local directory with space" },
	/* A protection was set up without an error, and does not hold. */
	{ "trial_unconfined",
	  "run nothing untrusted here; try outside any emulator or other sandbox" },
	{ 0 },
};
