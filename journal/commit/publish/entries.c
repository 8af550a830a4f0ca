/* What becomes of the layer's entries when their changes are committed or discarded. */
#include <search.h>
#include <string.h>

#include "journal/commit/plan/sides.h"
#include "journal/commit/publish/compile.h"
#include "journal/commit/publish/times.h"

#define OWNS_ANYTHING \
	(NODE_OWNS_CONTENT | NODE_OWNS_MODE | NODE_OWNS_OWNER | NODE_OWNS_TIMES | NODE_OWNS_XATTRS)

/* An entry can be the `before` of one record and the `after` of another, and is listed once. */
struct listed {
	uint64_t dir;
	const char *name;
	size_t index; /* of its settlement */
};

struct entry_lister {
	struct script *script;
	const struct change_list *changes;
	bool leaves_products; /* an ignored change stays in the session */
	void *listed;
	struct path_map arrivals; /* of operations */
};

static int compare_listed(const void *a, const void *b)
{
	const struct listed *x = a, *y = b;

	if (x->dir != y->dir)
		return x->dir < y->dir ? -1 : 1;
	return strcmp(x->name, y->name);
}

/* Finds the settlement of a side's entry, or adds it with this action. NULL if memory ran out. */
static struct settlement *settlement_of(struct entry_lister *lister, const struct change_side *side,
					enum amend_action action)
{
	struct script *script = lister->script;
	struct listed *key = malloc(sizeof(*key));

	if (!key)
		return NULL;
	*key = (struct listed){ side->dir, side->name, script->settlement_count };

	struct listed **found = tsearch(key, &lister->listed, compare_listed);
	if (found && *found == key)
		return script_add_settlement(script, action, side->dir, side->name);
	free(key);
	return found ? &script->settlements[(*found)->index] : NULL;
}

static bool has_entry(const struct change_side *side)
{
	return side->mode != 0 && side->dir != 0;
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
	const struct fingerprint *version = change->from ? &step->source : &step->host;

	struct settlement *entry = settlement_of(lister, change->before, action);
	if (!entry)
		return -ENOMEM;
	if (!entry->path)
		entry->path = (char *)path;
	if (step->fate != FATE_APPLY || step->host_edited || step->overrides ||
	    !same_type(version->mode, change->before->mode))
		return 0;
	entry->base = *version;
	entry->base_path = (char *)path;
	return 0;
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
	const struct op *arrival = path_map_get(&lister->arrivals, change->path, struct op, path);

	struct settlement *entry = settlement_of(lister, &change->after, AMEND_SETTLE);
	if (!entry)
		return -ENOMEM;
	entry->action = action_of(step);
	entry->version = arrival ? arrival->in : step->host;
	entry->path = (char *)change->path;
	return step->unmerged.data ? settlement_set_content(entry, &step->unmerged) : 0;
}

/* The host has what the session has, and not only because the session had changed nothing. */
static bool is_same_file_again(const struct step *step)
{
	const struct change *change = step->change;

	if (S_ISDIR(change->after.mode))
		return change_is_remade(change) && S_ISDIR(step->host.mode);
	return change->after.mode != 0 &&
	       (change->before->node != change->after.node || change->after.names > 1) &&
	       fingerprint_equal(&step->host, &change->before->base);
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
	if (step->fate == FATE_DROP || step->redirect ||
	    (change->kind == CHANGE_NONE && !is_same_file_again(step)))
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

int compile_settlements(struct script *script, const struct plan *plan, struct error *err)
{
	struct entry_lister lister = { script, plan->changes, leaves_products(plan) };
	int r = 0;

	for (const struct op *op = script->ops; r == 0 && op < script->ops + script->op_count; op++)
		if (op->kind == OP_SWAP && op->in.mode && !(op->flags & OP_LOCK))
			r = path_map_add(&lister.arrivals, (const char *const *)&op->path);
	for (size_t i = 0; r == 0 && i < plan->step_count; i++)
		r = add_step(&lister, &plan->steps[i]);
	path_map_free(&lister.arrivals);
	tdestroy(lister.listed, free);
	return r < 0 ? error_no_memory(err) : 0;
}

/* Marks the records above a selected one. */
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
	struct entry_lister lister = { script, changes };
	int r = 0;

	if (!above)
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
	tdestroy(lister.listed, free);
	return r < 0 ? error_no_memory(err) : 0;
}
