#include "journal/commit/plan/resolve.h"

#include <sys/param.h>

#include "journal/changes/text/hunks.h"
#include "journal/commit/plan/checker.h"
#include "journal/commit/plan/sides.h"

/* These are about the file that a merge would replace, so no choice of lines settles them. */
#define INODE_CONFLICTS (1U << CONFLICT_OWNER | 1U << CONFLICT_HARD_LINK)

static void clear_conflict(struct step *step)
{
	step->conflict = CONFLICT_NONE;
	free(take_ptr(step->detail->conflict_path));
}

/* ---- Whole paths ---- */

/* Whether the session's side can be put in place without what the host no longer has. */
static bool can_override(const struct step *step)
{
	const struct change *change = step->change;
	const struct change_side *after = &change->after;

	if (step->conflict == CONFLICT_OFF_LIMITS || step->conflict == CONFLICT_IN_USE ||
	    step->mixes_trees)
		return false;
	if (step->conflict == CONFLICT_PARENT && step->detail->conflict_path)
		return false; /* a symlink or a file is in the directory's place */
	if (S_ISDIR(after->mode))
		return change->kind != CHANGE_RENAMED || S_ISDIR(step->detail->source.mode);
	return after->mode == 0 || after->stored || step->keeps_content ||
	       (step->detail->source.mode & S_IFMT) == (after->mode & S_IFMT);
}

/* The session's directory then stands on one that is gone, and shows only its own changes. */
static bool is_under_rename_of_both(const struct plan *plan, const struct change *change)
{
	for (const struct change *above = change->parent; above; above = above->parent) {
		const struct step *step = plan_step_of(plan, above);

		if (step && above->kind == CHANGE_RENAMED && step->fate == FATE_AGREE)
			return true;
	}
	return false;
}

/* Text that merged cleanly stays merged, but an ignored tree becomes exactly the session's. */
static void take_session(const struct plan *plan, struct step *step)
{
	if (!can_override(step) || is_under_rename_of_both(plan, step->change))
		return;
	if (step->conflict == CONFLICT_IGNORED_TREE && step->content_kind == CONTENT_MERGED)
		step->content_kind = CONTENT_SESSION;
	clear_conflict(step);
	step->overrides = true;
}

static void take_host(struct step *step)
{
	clear_conflict(step);
	if (step->content_kind == CONTENT_PARTIAL) {
		step->fate = FATE_KEEP; /* or the hunks that were not chosen would be lost too */
	} else if (change_is_remade(step->change) && S_ISDIR(step->detail->host.mode)) {
		step->fate = FATE_AGREE; /* once it shows the host's names */
	} else {
		step->fate = FATE_DROP;
		step->gave_way = true;
	}
}

/* What needs a change that gave way to the host gives way too. */
static int drop_dependents(const struct plan *plan)
{
	const struct change_list *changes = plan->changes;
	scoped_free bool *dropped = calloc(changes->count + 1, sizeof(bool));

	if (!dropped)
		return -ENOMEM;
	for (size_t i = 0; i < plan->step_count; i++)
		dropped[plan->steps[i].change->index] = plan->steps[i].gave_way;
	if (changes_spread(changes, TO_DEPENDENTS, dropped) < 0)
		return -ENOMEM;
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		if (!dropped[step->change->index] ||
		    (step->fate != FATE_APPLY && step->fate != FATE_AGREE))
			continue;
		step->fate = FATE_DROP;
		step->gave_way = true;
		if (step->conflict != CONFLICT_REPOSITORY)
			clear_conflict(step);
	}
	return 0;
}

/* ---- Hunks ---- */

struct change_side conflict_host_side(const struct step *step)
{
	const struct change *change = step->change;

	if (change->from && step->detail->host.mode == 0)
		return side_of_host(change->from, &step->detail->source);
	return side_of_host(change->host_path, &step->detail->host);
}

/* Whether both sides have a file whose lines are what they disagree on. */
static bool is_about_lines(const struct step *step)
{
	if (step->conflict == CONFLICT_HOST_EDITED)
		return step->change->from && step->detail->host.mode == 0 &&
		       step->change->before->stored;
	return (step->conflict == CONFLICT_BOTH_EDITED || step->conflict == CONFLICT_BOTH_ADDED ||
		step->conflict == CONFLICT_UNSEEN) &&
	       !step->mixes_trees && !step->keeps_content;
}

/* A base that the session never read would make its own lines look like a deliberate answer. */
static enum merge_base base_for(const struct step *step)
{
	return step->conflict == CONFLICT_UNSEEN || step->conflict == CONFLICT_BOTH_ADDED ||
			       !step->change->before->stored
		       ? WITHOUT_BASE
		       : WITH_BASE;
}

static int split(const struct plan *plan, const struct step *step, enum merge_base base,
		 struct texts *texts, struct merge *ret, struct error *err)
{
	const struct change_side host = conflict_host_side(step);

	int r = is_about_lines(step) ? texts_read(plan->changes, step, &host, base, texts, err) : 0;
	if (r <= 0)
		return r;
	r = merge_split(&texts->base, &texts->host, &texts->session, ret, err);
	return r < 0 ? r : r != MERGE_BINARY;
}

int conflict_split(const struct plan *plan, const struct step *step, struct merge *ret,
		   struct error *err)
{
	scoped_texts texts = { 0 };

	int r = split(plan, step, base_for(step), &texts, ret, err);
	return r <= 0 ? r : ret->count > 0;
}

/* Settles the conflict over lines. One over the file's attributes or inode may remain. */
static void lines_decided(struct step *step)
{
	clear_conflict(step);
	if (step->conflicts_found & INODE_CONFLICTS)
		step->conflict = __builtin_ctz(step->conflicts_found & INODE_CONFLICTS);
	else if (step->attrs_clash)
		step->conflict =
			step->change->before->mode ? CONFLICT_BOTH_EDITED : CONFLICT_BOTH_ADDED;
}

static int put_markers(const struct plan *plan, struct step *step, struct error *err)
{
	const struct change_side host = conflict_host_side(step);
	scoped_texts texts = { 0 };
	scoped_buffer merged = { 0 };

	int r = is_about_lines(step)
			? texts_read(plan->changes, step, &host, base_for(step), &texts, err)
			: 0;
	if (r <= 0)
		return r;
	r = merge_text(&texts.base, &texts.host, &texts.session, &merged, err);
	if (r < 0 || r == MERGE_BINARY)
		return r < 0 ? r : 0;
	step->has_markers = r == MERGE_OVERLAPS;
	step_take_merge(step, &texts, &merged);
	lines_decided(step);
	return 0;
}

enum favoured {
	FAVOURED_NO_BASE, /* or no text: the side can only be taken whole */
	FAVOURED_WHOLE,	  /* the merge is just that side */
	FAVOURED_MERGE,	  /* the step has it */
};

/* Merges, with `side` for each hunk that conflicts. Gives an enum favoured. */
static int favour(const struct plan *plan, struct step *step, enum merge_base base,
		  enum resolution side, struct error *err)
{
	const struct decision decision = { side };
	scoped_texts texts = { 0 };
	scoped_merge merge = { 0 };
	scoped_buffer merged = { 0 };

	if (step->conflict == CONFLICT_BOTH_ADDED || !step->change->before->stored)
		return FAVOURED_NO_BASE;
	if (side == RESOLVE_HOST &&
	    (step->change->from || (step->conflicts_found & INODE_CONFLICTS) ||
	     (step->conflict == CONFLICT_UNSEEN && base != WITH_READ_BASE)))
		return FAVOURED_NO_BASE;

	int r = split(plan, step, base, &texts, &merge, err);
	if (r <= 0)
		return r ?: FAVOURED_NO_BASE;
	if (merge_join(&merge, &decision, 1, &merged) < 0)
		return error_no_memory(err);

	const bool is_whole = step->content_kind != CONTENT_PARTIAL;
	if (side == RESOLVE_SESSION && buffer_equal(&merged, &texts.session))
		return FAVOURED_WHOLE;
	if (side == RESOLVE_HOST && is_whole && buffer_equal(&merged, &texts.host) &&
	    (step->attrs_clash || !(step->change->differs & ~DIFFERS_CONTENT)))
		return FAVOURED_WHOLE;
	step_take_merge(step, &texts, &merged);
	return FAVOURED_MERGE;
}

/* If so, and with no base, nobody can tell which side made which of those edits. */
static int differs_in_several_places(const struct plan *plan, const struct step *step,
				     struct error *err)
{
	const struct change_side host = conflict_host_side(step);
	scoped_texts texts = { 0 };
	scoped_hunks hunks = { 0 };

	int r = texts_read(plan->changes, step, &host, WITHOUT_BASE, &texts, err);
	if (r <= 0 || text_is_binary(&texts.host) || text_is_binary(&texts.session))
		return MIN(r, 0);
	return hunks_compute(&texts.host, &texts.session, &hunks, err) ?: hunks.edit_count > 1;
}

enum choice_scope {
	CHOSEN_FOR_ALL,
	CHOSEN_FOR_THIS, /* the user has singled the path out */
};

static int take_side(const struct plan *plan, struct step *step, enum resolution side,
		     enum choice_scope scope, struct error *err)
{
	/* Chosen hunks were shown against the host's edit. */
	const bool is_blind =
		step->conflict == CONFLICT_UNSEEN && step->content_kind != CONTENT_PARTIAL;

	int r = is_blind ? favour(plan, step, WITH_READ_BASE, side, err) : FAVOURED_NO_BASE;
	if (r == FAVOURED_NO_BASE && is_blind && scope == CHOSEN_FOR_ALL) {
		const int several = differs_in_several_places(plan, step, err);

		if (several != 0)
			return MIN(several, 0);
	}
	if (r == FAVOURED_NO_BASE)
		r = favour(plan, step, WITH_BASE, side, err);
	if (r < 0)
		return r;
	if (side == RESOLVE_SESSION) {
		take_session(plan, step);
	} else if (r == FAVOURED_MERGE) {
		clear_conflict(step);
		step->attrs_yield = true;
	} else {
		take_host(step);
	}
	return 0;
}

static int decide_whole(const struct plan *plan, struct step *step, const struct decision *decision,
			struct error *err)
{
	const struct change *change = step->change;

	if (decision->how == RESOLVE_HOST || decision->how == RESOLVE_SESSION)
		return take_side(plan, step, decision->how, CHOSEN_FOR_THIS, err);
	if (decision->how != RESOLVE_TEXT || !S_ISREG(change->after.mode) || step->detail->unit ||
	    step->keeps_content || step->content_kind == CONTENT_PARTIAL)
		return error_set(err, EINVAL, "only the host's or the session's '%s' can be chosen",
				 conflict_subject(step)->path);
	take_session(plan, step);
	return plan_replace_content(step, CONTENT_MERGED, decision->text.data,
				    decision->text.size) < 0
		       ? error_no_memory(err)
		       : 0;
}

static int decide_hunks(const struct plan *plan, struct step *step, const struct chosen *chosen,
			struct error *err)
{
	scoped_texts texts = { 0 };
	scoped_merge merge = { 0 };
	scoped_buffer merged = { 0 };

	if (split(plan, step, base_for(step), &texts, &merge, err) < 0)
		return error_result(err);
	if (chosen->decision_count != (merge.count ?: 1))
		return error_set(
			err, EINVAL,
			"'%s' needs %zu decisions, one for each conflicting hunk, and has %zu",
			chosen->path, merge.count ?: 1, chosen->decision_count);
	if (merge.count == 0)
		return decide_whole(plan, step, chosen->decisions, err);
	if (merge_join(&merge, chosen->decisions, merge.count, &merged) < 0)
		return error_no_memory(err);
	step_take_merge(step, &texts, &merged);
	step->attrs_clash = false;
	step->attrs_yield = true;
	lines_decided(step);
	return 0;
}

static int resolve_step(const struct plan *plan, struct step *step, enum resolution resolution,
			const struct chosen *chosen, struct error *err)
{
	enum choice_scope scope = step->change->named ? CHOSEN_FOR_THIS : CHOSEN_FOR_ALL;

	if (chosen && chosen->decisions)
		return decide_hunks(plan, step, chosen, err);
	if (chosen && chosen->resolution) {
		resolution = chosen->resolution;
		scope = CHOSEN_FOR_THIS;
	}
	if (resolution == RESOLVE_MARKERS)
		return put_markers(plan, step, err);
	return resolution == RESOLVE_STOP ? 0 : take_side(plan, step, resolution, scope, err);
}

int plan_resolve(struct plan *plan, enum resolution resolution, const struct choice *choice,
		 struct error *err)
{
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
		if (step->conflict && step->conflict != CONFLICT_REPOSITORY &&
		    resolve_step(plan, step, resolution,
				 choice_find(choice, conflict_subject(step)->path), err) < 0)
			return error_result(err);
	return drop_dependents(plan) < 0 ? error_no_memory(err) : 0;
}
