/*
 * export.h - a session's objects as they may be handed to others.
 *
 * Its files under objects/ may hold anything: a secret that was staged and reset, or after a
 * `git gc`, all that the host ever had. So git packs just what the session's work refers to.
 */
#pragma once

#include "git/run/scratch.h"
#include "git/transfer/git.h"

/* A zeroed struct is empty. */
struct git_export {
	struct scratch scratch;
	struct string_list paths, sources; /* files to add: where each belongs, and where it is */
};

/*
 * Unselects the object files of each repository that the host has too, and gives their replacement.
 * Refuses if the new commits, stashes or indexes hold ignored files.
 */
int git_pack_for_export(const struct change_list *list, const struct git_options *options,
			struct git_export *export, struct error *err);
void git_export_free(struct git_export *export);
#define scoped_git_export scoped(git_export_free) struct git_export
