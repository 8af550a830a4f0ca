#include "session/api/changes/numbered.h"

#include "session/api/changes/pick.h"

enum listed_hunks {
	LISTED_ARE_TAKEN,
	LISTED_ARE_LEFT_OUT,
};

/* Returns how many of the numbers are those of hunks. */
static size_t mark_taken(struct hunks *hunks, const struct chosen *chosen,
			 enum listed_hunks meaning)
{
	size_t found = 0;

	for (size_t first = 0, number = 1; first < hunks->edit_count; number++) {
		const bool listed = found < chosen->hunk_count && chosen->hunks[found] == number;

		found += listed;
		for (const size_t end = hunks_end(hunks, first); first < end; first++)
			hunks->edits[first].taken = listed == (meaning == LISTED_ARE_TAKEN);
	}
	return found;
}

/* Adds the old text with the taken hunks to `text`. Returns 1 if that is the whole new text. */
static int compose(const struct change_list *list, const struct change *change,
		   const struct chosen *chosen, enum listed_hunks meaning, struct buffer *text,
		   struct error *err)
{
	scoped_buffer old = { 0 };
	scoped_buffer new = { 0 };
	scoped_hunks hunks = { 0 };

	if (!pick_read_texts(list, change, &old, &new))
		return error_set(err, EINVAL, "'%s' can only be %s whole", change->path,
				 meaning == LISTED_ARE_TAKEN ? "committed" : "discarded");
	if (hunks_compute(&old, &new, &hunks, err) < 0)
		return error_result(err);
	if (mark_taken(&hunks, chosen, meaning) != chosen->hunk_count)
		return error_set(err, EINVAL, "\"hunks\" of '%s' must name its hunks, each once",
				 change->path);
	return hunks_apply(&hunks, text) < 0 ? error_no_memory(err) : buffer_equal(text, &new);
}

int numbered_commit(struct plan *plan, const struct choice *choice, struct error *err)
{
	for (size_t i = 0; i < plan->step_count; i++) {
		struct step *step = &plan->steps[i];
		const struct chosen *chosen = choice_find(choice, step->change->path);
		scoped_buffer text = { 0 };

		if (!chosen || !chosen->hunks)
			continue;

		int r = compose(plan->changes, step->change, chosen, LISTED_ARE_TAKEN, &text, err);
		if (r < 0)
			return r;
		if (r == 0 && plan_replace_content(step, CONTENT_PARTIAL, text.data, text.size) < 0)
			return error_no_memory(err);
	}
	return 0;
}

int numbered_discard(const struct change_list *list, const struct choice *choice,
		     struct remainders *remainders, struct error *err)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];
		const struct chosen *chosen = choice_find(choice, change->path);
		scoped_buffer text = { 0 };

		if (chosen && chosen->hunks && !change->selected &&
		    (compose(list, change, chosen, LISTED_ARE_LEFT_OUT, &text, err) < 0 ||
		     remainders_add(remainders, change, &text, err) < 0))
			return error_result(err);
	}
	return 0;
}
