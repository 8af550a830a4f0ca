/*
 * sources.h - what the host's project says that it builds: its files, and its build files' words.
 *
 * The workspace is walked at the first question, without what git ignores. Whatever cannot be read,
 * or lies past a limit, only makes an answer false.
 */
#pragma once

#include "base/string_list.h"
#include "journal/changes/changes.h"
#include "journal/changes/makefile.h"

/* Starts zeroed, but for `list`. */
struct sources {
	const struct change_list *list;
	struct string_list build_dirs; /* whose logs count as build files; fill it before asking */

	bool is_loaded;
	struct project_file *files;
	size_t count, capacity;
	struct string_list words, targets;
};

void sources_free(struct sources *sources);

/* Whether a build file has this word, or the project or one of its commands this name. */
bool sources_mention(struct sources *sources, const char *word);

/* Whether a rule makes or cleans a file of this name, or a build has logged it as an output. */
bool sources_have_target(struct sources *sources, const char *name);

/* Whether a file matches one of the globs, and has `name` up to the first dot. */
bool sources_have_stem(struct sources *sources, const char *name, const char *const *globs);

/* Whether a file has the side's bytes, and `name` up to the first dot or dash. */
bool sources_have_copy(struct sources *sources, const char *name, const struct change_side *side);
