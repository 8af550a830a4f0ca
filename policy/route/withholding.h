/*
 * withholding.h - the lists' part in judging a path. Private to route/.
 *
 * Places on the path are lengths of its start, and 0 is none. An entry of a list is lifted by a
 * rule that names it or something beneath it:
 *
 *	               show     workspace         grant or toolchain
 *	unknown        anywhere yes               yes
 *	secret name    yes      anywhere          a grant anywhere
 *	secret         yes      only beneath it   no
 *	settings       yes      only beneath them no
 *
 * "Anywhere" takes in rules above it, though a workspace or a grant must lie beneath the home.
 */
#pragma once

#include "policy/load/setting.h"
#include "policy/route/route.h"

struct listed_place {
	enum home_kind kind;
	size_t at;
	const struct setting *home; /* NULL while nothing has been found */
};

/* A zeroed struct, but for the path, begins a walk. */
struct withholding {
	const char *path;
	size_t shown_at, workspace_at, granted_at, toolchain_at, home_at;
	size_t transcripts_at,
		user_shown_at; /* only the user shows other workspaces' transcripts */
	struct listed_place deepest, secret, settings;
	const struct list_entry *entry; /* that the whole path is */
};

/* Takes in a rule that matched the first `at` bytes of the path. */
void withholding_note(struct withholding *walk, const struct setting *rule, size_t at);

/* Sets the verdict's lengths, kind and screened. Returns the rule for them, or NULL. */
const struct setting *withholding_decide(const struct withholding *walk, struct verdict *verdict);
