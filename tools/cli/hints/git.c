/* Hints for the causes that come from git/. */
#include "tools/cli/hints/hints.h"

#define ONLY_FILES "commit only the files with --exclude .git"

const struct cli_hint git_hints[] = {
	{ "git_missing", "install git, or " ONLY_FILES },
	{ "git_failed", ONLY_FILES },
	{ "git_damaged", "repair it inside the session, where 'git fsck' helps, or " ONLY_FILES },
	{ "git_broken",
	  "run 'git fsck' inside the session; if that came from another clone, fetch what it "
	  "started from; or " ONLY_FILES },
	{ "git_moved", "move it back inside the session, or discard that change" },
	{ "git_name_taken", "rename the host's ref that is in the way of that name" },
	{ "repository_part",
	  "a part of a repository would not be one: take in or exclude the whole git directory" },
	{ "repository_lost", "name that path to commit its loss, or leave it out with --exclude" },
	{ "base_lacking",
	  "switch back on the host, move the work there with 'scratchfs sync', or deliver it with "
	  "'scratchfs commit --branch NAME'" },
	{ "base_pruned",
	  "fetch that commit again, or move the work with 'scratchfs sync'; if that stops too, "
	  "first 'scratchfs discard .git', which drops the session's commits and keeps its files" },
	{ "base_taken", "start a new session for that, or move this one with 'scratchfs sync'" },
	{ "branch_name", "'git check-ref-format --help' has the rules", STATUS_USAGE, "usage" },
	{ "branch_taken", "choose another name, or delete that branch first", STATUS_CONFLICT,
	  "conflict" },
	{ "commits_ignored", "see 'scratchfs diff --commits --stat'; add --ignored to let them go, "
			     "or leave the commits behind with --exclude .git" },
	{ "bundle_incomplete",
	  "deliver it with 'scratchfs commit --branch NAME' and push that, "
	  "export the session itself, or leave those paths out with --exclude" },
	{ "submodule_stranded",
	  "bring it first, with 'scratchfs commit PATH .git/modules', or leave it out with "
	  "--exclude",
	  STATUS_CONFLICT, "conflict" },
	{ "git_identity", "set user.name and user.email with 'git config'" },
	{ "git_at_work", "try again when it has finished" },
	{ "sync_conflict", "leave them for the session to resolve with --on-conflict markers",
	  STATUS_CONFLICT, "conflict" },
	{ "sync_not_text",
	  "the two versions cannot be left side by side; undo those changes inside, or drop "
	  "them with "
	  "'scratchfs discard PATH'",
	  STATUS_CONFLICT, "conflict" },
	{ "sync_other_branch", "switch back, on the host or inside, and sync again",
	  STATUS_CONFLICT, "conflict" },
	{ "git_unfinished", "finish or abort that inside first", STATUS_CONFLICT, "conflict" },
	{ 0 },
};
