/* working_tree.h - from a repository of the host's to where its files are checked out. */
#pragma once

#include <stdbool.h>

/* `prefix` says which of the repository's checkouts: "" or "worktrees/NAME/". */
bool git_is_tree_of(const char *repository, const char *prefix, const char *tree);

/* Gives its canonical path to be freed, or NULL if it has none. 0 or -ENOMEM. */
int git_find_tree(const char *repository, const char *prefix, char **ret);
