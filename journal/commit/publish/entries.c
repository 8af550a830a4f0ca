/* What becomes of the layer's entries when their changes are committed or discarded. */
#include <string.h>

#include "base/array.h"
#include "journal/commit/plan/sides.h"
#include "journal/commit/publish/compile.h"
#include "journal/commit/publish/times.h"

#define OWNS_ANYTHING \
	(NODE_OWNS_CONTENT | NODE_OWNS_MODE | NODE_OWNS_OWNER | NODE_OWNS_TIMES | NODE_OWNS_XATTRS)

/* An entry can be the `before` of one record and the `after` of another, and is listed once. */
struct listed {
	uint64_t dir;
	const char *name;
	size_t number; /* of its settlement, from 1; 0 while it has none */
};

struct entry_lister {
	struct script *script;
	const struct change_list *changes;
	bool leaves_products;  /* an ignored change stays in the session */
	struct listed *listed; /* each entry that is a `before`, sorted */
	size_t listed_count;
	const struct op **arrivals; /* by a record's index */
};

static int compare_listed(const void *a, const void *b)
{
	const struct listed *x = a, *y = b;

	if (x->dir != y->dir)
		return x->dir < y->dir ? -1 : 1;
	return strcmp(x->name, y->name);
}

static bool has_entry(const struct change_side *side)
{
	return side->mode != 0 && side->dir != 0;
}

static int list_befores(struct entry_lister *lister)
{
	const struct change_list *changes = lister->changes;
	size_t capacity = 0;

	for (size_t i = 0; i < changes->count; i++) {
		const struct change_side *side = changes->records[i]->before;

		if (!has_entry(side))
			continue;
		if (array_reserve(lister->listed, capacity, lister->listed_count + 1) < 0)
			return -ENOMEM;
		lister->listed[lister->listed_count++] = (struct listed){ side->dir, side->name };
	}
	if (lister->listed)
		qsort(lister->listed, lister->listed_count, sizeof(struct listed), compare_listed);
	return 0;
}

static void lister_free(struct entry_lister *lister)
{
	free(lister->listed);
	free(lister->arrivals);
}

/* Finds the settlement of a side's entry, or adds it with this action. NULL if memory ran out. */
static struct settlement *settlement_of(struct entry_lister *lister, const struct change_side *side,
					enum amend_action action)
{
	const struct listed key = { side->dir, side->name };
	struct script *script = lister->script;
	struct listed *found = lister->listed ? bsearch(&key, lister->listed, lister->listed_count,
							sizeof(key), compare_listed)
					      : NULL;

	if (found && found->number)
		return &script->settlements[found->number - 1];
	if (found)
		found->number = script->settlement_count + 1;
	return script_add_settlement(script, action, side->dir, side->name);
}

/* A directory that has a record only because it lies above a change. */
static bool is_bystander(const struct change *change)
{
	return change->kind == CHANGE_NONE && S_ISDIR(change->after.mode) &&
	       change->before->node == change->after.node && !(change->after.flags & OWNS_ANYTHING);
}

static int list_entries(struct entry_lister *lister, const struct change *change,
			enum amend_action action)
{
	if (is_bystander(change))
		return 0;
	if (has_entry(change->before)) {
		struct settlement *entry = settlement_of(lister, change->before, action);

		if (!entry)
			return -ENOMEM;
		entry->touch = change->kind != CHANGE_NONE && change->kind != CHANGE_METADATA &&
			       times_is_source(lister->changes, change);
	}
	if (has_entry(&change->after) && !settlement_of(lister, &change->after, action))
		return -ENOMEM;
	return 0;
}

static int settle_before(struct entry_lister *lister, const struct step *step,
			 enum amend_action action)
{
	const struct change *change = step->change;
	const char *path = change->from ? change->from : change->host_path;
	const struct fingerprint *version =
		change->from ? &step->detail->source : &step->detail->host;

	struct settlement *entry = settlement_of(lister, change->before, action);
	if (!entry)
		return -ENOMEM;
	if (!entry->path)
		entry->path = (char *)path;
	if (step->fate != FATE_APPLY || step->host_edited || step->overrides ||
	    !same_type(version->mode, change->before->mode))
		return 0;
	return settlement_set_base(entry, path, version);
}

static enum amend_action action_of(const struct step *step)
{
	if (step->content_kind == CONTENT_PARTIAL)
		return AMEND_REBASE;
	if (step->content_kind == CONTENT_MERGED ||
	    (step->host_edited && step->change->kind == CHANGE_METADATA && step->keeps_content))
		return AMEND_SETTLE_MERGED;
	return AMEND_SETTLE;
}

static int settle_after(struct entry_lister *lister, const struct step *step)
{
	const struct change *change = step->change;
	const struct op *arrival = lister->arrivals[change->index];

	struct settlement *entry = settlement_of(lister, &change->after, AMEND_SETTLE);
	if (!entry)
		return -ENOMEM;
	entry->action = action_of(step);
	entry->version = arrival ? arrival->in : step->detail->host;
	entry->path = (char *)change->path;
	return step->detail->unmerged.data ? settlement_set_content(entry, &step->detail->unmerged)
					   : 0;
}

/* The host has what the session has, and not only because the session had changed nothing. */
static bool is_same_file_again(const struct entry_lister *lister, const struct step *step)
{
	const struct change *change = step->change;

	if (S_ISDIR(change->after.mode))
		return change_is_remade(change) &&
		       (S_ISDIR(step->detail->host.mode) || lister->arrivals[change->index]);
	return change->after.mode != 0 && change->before->mode != 0 &&
	       (change->before->node != change->after.node || change->after.names > 1) &&
	       fingerprint_equal(&step->detail->host, &change->before->base);
}

static int add_step(struct entry_lister *lister, const struct step *step)
{
	const struct change *change = step->change;

	if (step->fate == FATE_KEEP)
		return 0;

	/* The new time of a source is what keeps the products that stay from looking up to date. */
	if (lister->leaves_products && change->kind == CHANGE_NONE && !change->after.stored &&
	    change->before->node == change->after.node && times_is_source(lister->changes, change))
		return 0;
	if (step->fate == FATE_DROP || step->detail->redirect ||
	    (change->kind == CHANGE_NONE && !is_same_file_again(lister, step)))
		return list_entries(lister, change, AMEND_DROP_UNCHANGED);

	int r = has_entry(change->before) ? settle_before(lister, step, AMEND_SETTLE) : 0;
	return r == 0 && has_entry(&change->after) ? settle_after(lister, step) : r;
}

static bool leaves_products(const struct plan *plan)
{
	for (size_t i = 0; i < plan->changes->count; i++) {
		const struct change *change = plan->changes->records[i];
		const struct step *step = plan_step_of(plan, change);

		if ((change->ignored_length > 0 || (change->after.flags & NODE_BUILT)) &&
		    change->kind != CHANGE_NONE && !(step && step_is_settled(step)))
			return true;
	}
	return false;
}

static int find_arrivals(struct entry_lister *lister)
{
	const struct script *script = lister->script;

	lister->arrivals = calloc(lister->changes->count + 1, sizeof(struct op *));
	if (!lister->arrivals)
		return -ENOMEM;
	for (size_t i = 0; i < script->op_count; i++) {
		const struct op *op = &script->ops[i];
		const struct change *change = changes_find(lister->changes, op->path);

		if (change && op->kind == OP_SWAP && op->in.mode && !(op->flags & OP_LOCK))
			lister->arrivals[change->index] = lister->arrivals[change->index] ?: op;
	}
	return 0;
}

int compile_settlements(struct script *script, const struct plan *plan, struct error *err)
{
	scoped(lister_free) struct entry_lister lister = { script, plan->changes,
							   leaves_products(plan) };

	int r = list_befores(&lister) ?: find_arrivals(&lister);
	for (size_t i = 0; r == 0 && i < plan->step_count; i++)
		r = add_step(&lister, &plan->steps[i]);
	return r < 0 ? error_no_memory(err) : 0;
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* Marks the directories that a selected rename left. 0 or -ENOMEM. */
static int mark_sources(const struct change_list *changes, bool *above)
{
	scoped_free uint64_t *dirs = calloc(changes->count + 1, sizeof(*dirs));
	size_t count = 0;

	if (!dirs)
		return -ENOMEM;
	for (size_t i = 0; i < changes->count; i++)
		if (changes->records[i]->selected && changes->records[i]->from)
			dirs[count++] = changes->records[i]->before->dir;
	qsort(dirs, count, sizeof(*dirs), compare_ids);
	for (size_t i = 0; i < changes->count; i++)
		above[i] = bsearch(&changes->records[i]->before->node, dirs, count, sizeof(*dirs),
				   compare_ids);
	return 0;
}

/* Marks the records above a selected or marked one. */
static void mark_ancestors(const struct change_list *changes, bool *above)
{
	for (size_t i = changes->count; i-- > 1;)
		if (above[i] || changes->records[i]->selected)
			above[changes->records[i]->parent->index] = true;
}

int compile_discard(struct script *script, const struct change_list *changes,
		    enum amend_action action, struct error *err)
{
	scoped_free bool *above = calloc(changes->count + 1, sizeof(bool));
	scoped(lister_free) struct entry_lister lister = { script, changes };
	int r = 0;

	if (!above || list_befores(&lister) < 0 || mark_sources(changes, above) < 0)
		return error_no_memory(err);
	mark_ancestors(changes, above);
	for (size_t i = 0; r == 0 && i < changes->count; i++) {
		const struct change *change = changes->records[i];

		if (change->selected) {
			script->change_count += change->kind != CHANGE_NONE;
			r = list_entries(&lister, change, action);
		} else if (above[i] && change_is_remade(change)) {
			r = list_entries(&lister, change, AMEND_REJOIN);
		}
	}
	return r < 0 ? error_no_memory(err) : 0;
}
