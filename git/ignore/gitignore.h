/*
 * gitignore.h - matching paths against rules in the form of gitignore(5).
 *
 * libgit2 has a matcher too, but it loses a negation that undoes a rule of another file, which
 * would keep a source file out of a review. Globs are the C library's.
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

enum gitignore_type {
	GITIGNORE_FILE,
	GITIGNORE_DIRECTORY,
};

/* For a canonical path beneath that directory, whose parents are not ignored. Accepts NULL. */
bool gitignore_matches(const struct gitignore *rules, const char *path, enum gitignore_type type);
