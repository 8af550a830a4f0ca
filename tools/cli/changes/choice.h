/*
 * choice.h - changes that a program has chosen, for --select.
 *
 * The file is JSON in the form of `status --json`, of which only "changes" and their paths are
 * read. A path is no pattern, so no name can stand for another, and any number of them is cheap.
 */
#pragma once

#include <jansson.h>

#include "journal/changes/selection.h"
#include "tools/cli/cli.h"

/* A zeroed struct is no choice. */
struct choice {
	char **paths; /* in tree order */
	size_t count;
	json_t *hunks; /* by path: the numbers of the hunks, where only some are chosen */
};

/*
 * Reads `file`, or stdin for "-", and makes `options` select what it lists, for as long as the
 * choice lives. A NULL file changes nothing. Free the choice even after a failure.
 */
int choice_read(const struct cli_args *args, const char *file, struct choice *choice,
		struct selection_options *options, struct error *err);
void choice_free(struct choice *choice);
#define scoped_choice scoped(choice_free) struct choice

/* Leaves only the paths that have no hunks, and makes `options` select those. */
void choice_narrow_to_whole(struct choice *choice, struct selection_options *options);

/* -ENOENT if a chosen path has no change. */
int choice_check(const struct choice *choice, const struct change_list *list, struct error *err);
