/* The verbs, by the same calls as the API makes. */
#include <string.h>

#include "journal/changes/selection.h"
#include "journal/commit/commit.h"
#include "journal/commit/plan/conflict.h"
#include "journal/commit/plan/resolve.h"
#include "journal/history/discard.h"
#include "tests/unit/history/world.h"

struct listing {
	struct change_list *changes;
};

static void listing_close(struct listing *listing)
{
	store_thaw(listing->changes->source.store, listing->changes->source.revision);
	changes_free(listing->changes);
}
#define scoped_listing scoped(listing_close) struct listing

static struct listing listing_open(struct world *world)
{
	struct change_source source = { world->store, .workspace = world->workspace };
	struct error err = { 0 };
	struct listing listing;

	must(overlay_freeze(world->overlay, &source.revision, &err) == 0);
	must(changes_load(&source, &listing.changes, &err) == 0);
	return listing;
}

/* Whether any change is selected. */
static bool select_changes(struct change_list *changes, unsigned choice,
			   enum selection_closure closure)
{
	const struct change *chosen =
		changes->count ? changes->records[choice % changes->count] : NULL;
	const bool takes_one = choice != ALL_CHANGES && chosen && chosen->kind != CHANGE_NONE;
	const struct selection_options options = { changes->source.workspace,
						   takes_one ? &chosen->path : NULL, takes_one,
						   .closure = closure };
	scoped_selection *selection = NULL;
	struct error err = { 0 };

	must(selection_new(&options, &selection, &err) == 0);
	must(selection_apply(selection, changes, &err) == 0);
	return changes_count_chosen(changes) > 0;
}

struct commit_outcome verb_commit(struct world *world, unsigned choice, int resolution)
{
	scoped_listing listing = listing_open(world);
	struct commit_outcome outcome = { .is_plain = true };
	struct error warning = { 0 }, err = { 0 };
	scoped_plan *plan = NULL;

	if (!select_changes(listing.changes, choice, SELECT_PREREQUISITES))
		return outcome;
	must(plan_new(listing.changes, PLAN_SELECTED, &plan, &err) == 0);
	plan_recall(plan, world->session.dir_fd, 0);
	must(plan_check(plan, &err) == 0);
	outcome.is_plain = plan_count_conflicts(plan) == 0;
	must(plan_resolve(plan, (enum resolution)resolution, NULL, &err) == 0);
	outcome.is_done = plan_count_conflicts(plan) == 0;
	for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
		outcome.is_plain &= !step->conflict && !step->host_edited && !step->overrides &&
				    step->fate == FATE_APPLY;
	if (outcome.is_done &&
	    commit_run(&world->session, plan, &(struct progress){ 0 }, &warning, &err) < 0)
		world_fail(err.message, __FILE__, __LINE__);
	if (warning.code)
		world_fail(warning.message, __FILE__, __LINE__);
	return outcome;
}

bool verb_discard(struct world *world, unsigned choice)
{
	scoped_listing listing = listing_open(world);
	const struct discard discard = { listing.changes, &(struct remainders){ 0 } };
	struct error err = { 0 };
	uint64_t count;

	if (!select_changes(listing.changes, choice, SELECT_DEPENDENTS))
		return false;
	if (discard_changes(&world->session, &discard, &count, &err) < 0)
		world_fail(err.message, __FILE__, __LINE__);
	return true;
}

void verb_status(struct world *world, struct buffer *list)
{
	scoped_listing listing = listing_open(world);

	buffer_truncate(list, 0);
	must(buffer_add_string(list, "") == 0);
	for (size_t i = 0; i < listing.changes->count; i++) {
		const struct change *change = listing.changes->records[i];

		if (change->kind != CHANGE_NONE)
			must(buffer_printf(list, "%s %s\n", change_kind_name(change->kind),
					   change->path + strlen(world->workspace) + 1) == 0);
	}
}
