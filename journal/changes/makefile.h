/* makefile.h - the words of a project's build files. What cannot be read has none. */
#pragma once

#include "base/string_list.h"
#include "base/tree.h"

/* Whether a file's name is one of these globs, which end with NULL. */
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
bool name_is_one_of(const char *name, const char *const *globs);

bool makefile_is_named(const char *name);

enum makefile_targets {
	TARGETS_ALL,	  /* and what a recipe removes */
	TARGETS_OF_LISTS, /* of rules with computed prerequisites, in a file that has a glob */
};

/* Both return 0 or -ENOMEM. A path counts as a word for each of its names. */
int makefile_add_targets(const struct tree_entry *file, enum makefile_targets which,
			 struct string_list *targets);
int makefile_add_words(int dir_fd, const char *name, struct string_list *words);
