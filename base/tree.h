/*
 * tree.h - walking and removing directory trees of any depth, following no symlink.
 *
 * All hold two descriptors at most, and return 0 or a negative errno.
 */
#pragma once

#include <sys/stat.h>

struct tree_entry {
	int dir_fd;
	const char *name;
	const char *path; /* the walk's own path, and the names down to this one */
	struct stat st;
};

/* From a visitor: go on, but not into this directory. */
#define TREE_SKIP 1

/*
 * Visits all that lies beneath the directory `path`, a directory before what it holds. A visitor's
 * result other than 0 and TREE_SKIP ends the walk and is returned. What vanishes meanwhile is
 * skipped.
 */
int tree_walk(int dir_fd, const char *path,
	      int (*visit)(const struct tree_entry *entry, void *context), void *context);

/* A result for a visitor of tree_walk(), which passes over what the user cannot list. */
int tree_skip_unreadable(const struct tree_entry *entry);

/*
 * Removes a file or a tree, the user's read-only directories too. It need not exist. It stops with
 * -EXDEV at another filesystem.
 */
int tree_remove(int dir_fd, const char *name);
