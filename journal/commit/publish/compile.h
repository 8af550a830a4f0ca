/* compile.h - writing the script of a commit. */
#pragma once

#include "journal/commit/layout/layout.h"
#include "journal/commit/publish/script.h"
#include "journal/commit/publish/stash.h"

/*
 * Adds the operations of a staged layout, whose lists it reorders. Slots from `slots` up are free.
 * The order suits any rearrangement of a tree, swaps and nested renames included:
 *
 *	locks are taken, read-only directories opened up, and hard links made
 *	what is moved or in the way leaves, deepest first, by its host path
 *	everything arrives, from the top down, by its final path
 *	what is simply deleted leaves
 *	attributes are set, deepest first, and locks released
 */
int compile_ops(struct script *script, struct layout *layout, struct stashes *stashes,
		uint32_t slots, struct error *err);

/* Adds what becomes of each step's entries in the layer, once the script has its operations. */
int compile_settlements(struct script *script, const struct plan *plan, struct error *err);

/* Adds the settlements that drop the selected records, by an action that drops. */
int compile_discard(struct script *script, const struct change_list *changes,
		    enum amend_action action, struct error *err);
