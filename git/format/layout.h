/*
 * layout.h - where git keeps what. See gitrepository-layout(5).
 *
 * A repository is a directory with HEAD, objects/ and refs/, under any name. Each linked worktree
 * has a git directory of its own in the repository's worktrees/, with its HEAD and index. A
 * submodule's directory in modules/ is another repository.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "journal/changes/git_hooks.h"

#define GIT_LOCK_SUFFIX ".lock"

/* Of directories in refs/ and the like. Branch names seldom have more than four parts. */
#define GIT_DEPTH_MAX 64

enum git_role {
	GIT_OTHER,     /* configuration, hooks and all else that is committed as any file is */
	GIT_TRANSIENT, /* locks and temporary files */
	GIT_NOTE,      /* left by the last command, and never missed: ORIG_HEAD, COMMIT_EDITMSG */

	GIT_OBJECT,	  /* objects/, its directories, loose objects and packs */
	GIT_OBJECT_FILE,  /* is only ever added to: alternates, and the content of Git LFS */
	GIT_OBJECT_CACHE, /* derived from the objects: commit graphs, multi-pack indexes */

	GIT_HEAD,
	GIT_INDEX,
	GIT_SHARED_INDEX,
	GIT_REF, /* refs/ and all in it */
	GIT_PACKED_REFS,
	GIT_LOG,       /* logs/ and all in it */
	GIT_OPERATION, /* a merge, rebase or bisection under way */
	GIT_REFTABLE,  /* reftable/ and all in it */
	GIT_SHALLOW,
	GIT_WORKTREE, /* worktrees/, a directory in it, and the files that link one to its tree */
};

/* The role of a path that is relative to a repository. */
enum git_role git_role_of(const char *path);

/* Whether files of this role say what is checked out, staged or referred to. */
static inline bool git_role_is_state(enum git_role role)
{
	return role >= GIT_HEAD;
}

bool git_is_lock(const char *path);

/* As `git init` leaves them in hooks/. Git runs none of these. */
bool git_is_sample_hook(const char *name);

/* Whether a path, of any start, ends as that of a loose object, a pack or a shared index does. */
bool git_is_named_by_content(const char *path);

/* The length of a leading "worktrees/NAME/" in a path relative to a repository, or 0. */
size_t git_worktree_prefix(const char *path);

/* As git-check-ref-format(1) has it, for a whole name such as "refs/heads/main". */
bool git_ref_name_is_valid(const char *name);
