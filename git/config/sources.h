/* sources.h - the files from which the host's git takes settings, and those that it runs. */
#pragma once

#include "journal/changes/changes.h"

enum git_source_kind {
	GIT_SOURCE_CONFIG,
	GIT_SOURCE_HOOKS,   /* a directory of them */
	GIT_SOURCE_HOOK,    /* one of those, or what it is a symlink to */
	GIT_SOURCE_PROGRAM, /* a file that a setting, a hook or another of these names */
};

struct git_sources {
	struct git_source {
		enum git_source_kind kind;
		char *path;   /* canonical as far as it exists */
		bool is_link; /* only a symlink on the way to one */
	} * items;
	size_t count, capacity;
};

/*
 * Fills a zeroed struct from the host's files: the system's and the user's configuration, that of
 * the workspace's repository, all that these include whatever the condition, the hooks that they
 * point to, and the programs that either names. Returns 0 or -ENOMEM.
 */
int git_sources_find(const struct change_list *list, struct git_sources *sources);
void git_sources_free(struct git_sources *sources);
