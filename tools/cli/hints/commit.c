/* Hints for the causes that come from the change list, commits and exports. */
#include "tools/cli/hints/hints.h"

const struct cli_hint commit_hints[] = {
	{ "empty_path", "'.' stands for the current directory", STATUS_USAGE, "usage" },
	{ "path_unchanged", "'scratchfs status --expand' lists the changed paths" },
	{ "chosen_unchanged", "'scratchfs status --json' lists the changed paths" },
	{ "reaches_outside", "add --outside or name that path to allow it, or --exclude it" },
	{ "changes_damaged", "'scratchfs fsck' says what is damaged" },
	{ "not_for_a_patch",
	  "name the other paths; 'scratchfs diff' without --binary only says that it differs" },

	{ "never_shown", "look with 'scratchfs status' or 'scratchfs diff' first, or add --latest",
	  STATUS_FAILED, "unreviewed" },
	{ "changed_since_shown",
	  "look again with 'scratchfs diff', or take what is there now with --latest",
	  STATUS_FAILED, "unreviewed" },
	{ "revision_not_shown", "'scratchfs status' shows the present revision", STATUS_FAILED,
	  "unreviewed" },
	{ "discard_unreviewed", "look again with 'scratchfs status'", STATUS_FAILED, "unreviewed" },
	{ "risky",
	  "name such a path to commit it, leave it out with --exclude, or add --allow-risky" },

	{ "conflict_undecided",
	  "choose with 'scratchfs commit PATH --on-conflict markers|session|host', or leave it out "
	  "with --exclude" },
	{ "conflict_ignored_tree",
	  "keep the host's with '--on-conflict host' and build again, or leave them in the session "
	  "with --skip-ignored" },
	{ "conflict_in_use",
	  "end that process and commit again, or leave the path out with --exclude" },
	{ "conflict_not_shown", "look again with 'scratchfs status', and then choose" },
	{ "conflict_not_text",
	  "markers need text on both sides; for these choose with 'scratchfs commit PATH "
	  "--on-conflict session|host', or leave them out with --exclude" },
	{ "conflict_unresolvable",
	  "these cannot be resolved in that way; use '--on-conflict host', or leave them out with "
	  "--exclude" },

	{ "export_stale", "leave it out with --exclude" },
	{ "export_reserved_name", "rename it, or leave it out with --exclude" },
	{ "import_damaged",
	  "copy it again, or make it again with 'scratchfs export --format session'" },
	{ "import_outside", "add --outside to take such changes into the session too" },
	{ "import_off_limits", "export it again with --exclude" },
	{ "export_too_many", "leave some out with --exclude" },
	{ "export_repository", "export the files alone with '--exclude .git'" },
	{ "import_direct_mode", "set SCRATCHFS_MODE=scratch for this command" },
	{ "import_name_taken", "give it another name with -s" },
	{ "no_right_to_write",
	  "nothing was changed; get the right to write there, or leave it out with --exclude" },
	{ 0 },
};
