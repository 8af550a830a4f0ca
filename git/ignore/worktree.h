/* worktree.h - what a repository on the host says about the files that it ignores. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "git/ignore/gitignore.h"

struct worktree;

/* Whether the host's directory is the top of a working tree. */
bool worktree_is_top(const char *dir);

/* Borrows `top`, which need not be a working tree: then it tracks nothing. NULL for no memory. */
struct worktree *worktree_open(const char *top);
void worktree_close(struct worktree *worktree);

enum gitignore_case worktree_case(const struct worktree *worktree);

/* Adds the text of core.excludesFile and of info/exclude. Returns 0 or -ENOMEM. */
int worktree_read_excludes(const struct worktree *worktree, struct buffer *text);

/* Adds the text of a .gitignore, if there is one that git would read. 0 or -ENOMEM. */
int worktree_read_gitignore(const char *path, struct buffer *text);

/* Whether the index has this canonical path, or any beneath it. False if it cannot be read. */
bool worktree_tracks(struct worktree *worktree, const char *path);
