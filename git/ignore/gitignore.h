/*
 * gitignore.h - matching paths against rules in the form of gitignore(5).
 *
 * `git check-ignore` cannot stand in for this. It has to find a directory on the host to know it
 * for one, and the rules must hold outside a repository, and without git, too.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The rules of one file. */
struct gitignore;

/*
 * Takes `text`, leaving it empty. The rules hold in the directory whose path has `dir_length`
 * bytes, and come before those of `outer`, which is borrowed and may be NULL. 0 or -ENOMEM.
 */
int gitignore_parse(struct buffer *text, size_t dir_length, const struct gitignore *outer,
		    struct gitignore **ret);
void gitignore_free(struct gitignore *rules);

enum gitignore_case {
	GITIGNORE_EXACT,
	GITIGNORE_FOLDED,
};

/* For these rules, and all that are later put before them. */
void gitignore_set_case(struct gitignore *rules, enum gitignore_case how);

enum gitignore_type {
	GITIGNORE_FILE,
	GITIGNORE_DIRECTORY,
};

/* For a canonical path beneath that directory, whose parents are not ignored. Accepts NULL. */
bool gitignore_matches(const struct gitignore *rules, const char *path, enum gitignore_type type);
