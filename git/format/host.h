/* host.h - reading a repository of the host's. Repositories are named by their canonical paths. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "git/format/layout.h"
#include "overlay/store/rows.h"

#define GITFILE_PREFIX "gitdir: "

bool git_host_is_repository(const char *path);

/*
 * Fills an empty buffer with the canonical path of the workspace's repository, wherever its .git
 * leads. Returns 1 if there is one, 0 if not, or -ENOMEM.
 */
int git_workspace_repository(const char *workspace, struct buffer *path);

/* The same for the directory with its HEAD and index, which in a linked worktree is another. */
int git_workspace_git_dir(const char *workspace, struct buffer *path);

/*
 * As git_workspace_repository(), but only if it lies outside the workspace, which is then a linked
 * worktree or a submodule, or has a separate git directory.
 */
int git_outside_repository(const char *workspace, struct buffer *path);

/* The version of what is at `path`, with mode 0 for nothing. No symlink is followed. */
int git_host_stat(int dir_fd, const char *path, struct fingerprint *ret);

/* Adds a regular file's content to the buffer. -ENOENT for anything else, or nothing. */
int git_host_read(int dir_fd, const char *path, struct buffer *content);

/* git_host_read() as the `read` of a struct git_reader, whose context points at a descriptor. */
int git_host_read_in(void *dir_fd, const char *name, struct buffer *content);

/*
 * Visits each file of the repository's state, in no order. `path` is relative to the repository,
 * and `dir_fd` holds `name`. A negative result ends the walk and is returned.
 */
struct git_host_file {
	const char *path, *name;
	int dir_fd;
	enum git_role role;
};
int git_host_walk(int repository_fd, int (*visit)(const struct git_host_file *file, void *context),
		  void *context);
