/* sources.h - where the host's git takes configuration and hooks from, besides a .git itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum git_source_kind {
	GIT_SOURCE_CONFIG,
	GIT_SOURCE_HOOKS,   /* a directory of them */
	GIT_SOURCE_SCRIPTS, /* a directory whose files, named as hooks, a hook hands to a shell */
	GIT_SOURCE_HOOK,    /* a file that a hook is a symlink to */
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
 * the workspace's repository, all that these include whatever the condition, and the hooks that
 * they point to. Returns 0 or -ENOMEM.
 */
int git_sources_find(const char *workspace, struct git_sources *sources);
void git_sources_free(struct git_sources *sources);

/* Whether git runs a hook of this name. See githooks(5). */
bool git_is_hook_name(const char *name);
