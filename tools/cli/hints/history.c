/* Hints for the causes that come from the history. */
#include "tools/cli/hints/hints.h"

const struct cli_hint history_hints[] = {
	{ "no_such_step", "'scratchfs steps' lists them" },
	{ "no_commit",
	  "a commit is kept for seven days, or until it is undone; 'scratchfs history' "
	  "lists what there is" },
	{ "no_such_entry", "'scratchfs history' lists them" },
	{ "no_discard", "a discard can be taken back for a day, unless it had --purge" },
	{ "undo_edited",
	  "nothing was changed; put those paths back as the commit left them, or move "
	  "them away and add --allow-missing" },
	{ "undo_still_edited", "nothing was changed; move edited files away, put back what was "
			       "renamed and any directory that is gone, and undo again" },
	{ "undo_in_use", "nothing was changed; end that program, and undo again" },
	{ "undo_conflict",
	  "nothing was changed; take that work back first, or go back to a snapshot "
	  "with 'scratchfs restore'" },
	{ "undiscard_conflict",
	  "nothing was changed; open that snapshot with 'scratchfs fork --from', "
	  "or go back to it with 'scratchfs restore'" },
	{ "undo_unreviewed", "'scratchfs history' shows what has been committed", STATUS_FAILED,
	  "unreviewed" },
	{ "changed_just_now", "look again with 'scratchfs diff'", STATUS_FAILED, "unreviewed" },
	{ "still_renamed", "name the directory's new place too" },
	{ "too_many_hunks", "discard hunks of fewer files at a time" },
	{ "history_damaged",
	  "'scratchfs fsck --repair' takes it out of the history, and says where "
	  "its files are kept" },
	{ "journal_damaged", "'scratchfs fsck --repair' on that session gives the commit up, and "
			     "keeps the files that it replaced" },
	{ "name_taken", "discard the other, then run 'scratchfs undiscard -s ID'; "
			"'scratchfs fork' can give the other's files a new name first" },

	{ "no_such_snapshot", "'scratchfs snapshots' lists them" },
	{ "snapshot_exists", "choose another name, or 'scratchfs snapshot --delete' that one" },
	{ 0 },
};
