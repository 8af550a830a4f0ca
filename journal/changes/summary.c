#include "journal/changes/summary.h"

#include <string.h>

#include "base/array.h"
#include "journal/changes/fold.h"

#define PLACES_NAMED_MAX 2

struct summary_tally {
	size_t kinds[CHANGE_METADATA + 1]; /* of the changes that are not folded */
	size_t risky, held;
	struct folds folds;
};

struct change_counts summary_count(const struct change_list *list)
{
	struct change_counts counts = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];
		enum change_place from =
			change->from ? changes_place_of(list, change->from) : change->place;

		if (change->kind == CHANGE_NONE)
			continue;
		if (change->place == PLACE_WORKSPACE || from == PLACE_WORKSPACE)
			counts.workspace++;
		else if (change->place == PLACE_OUTSIDE || from == PLACE_OUTSIDE)
			counts.outside++;
		else
			counts.temp++;
	}
	return counts;
}

static int take_tally(const struct change_list *list, struct summary_tally *tally)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (change->kind == CHANGE_NONE)
			continue;

		tally->held += change->held != HELD_NOT;

		struct fold fold = fold_of(list, change);
		if (fold.kind != FOLD_TEMP)
			tally->risky += fold.risky;
		if (fold.kind == FOLD_NONE)
			tally->kinds[change->kind]++;
		else if (folds_add(&tally->folds, &fold) < 0)
			return -ENOMEM;
	}
	folds_sort(&tally->folds);
	return 0;
}

static int add_count(struct buffer *line, const char *separator, size_t count, const char *what)
{
	if (count == 0)
		return 0;
	return buffer_printf(line, "%s%zu %s", line->size > 0 ? separator : "", count, what);
}

static int add_kinds(struct buffer *line, const struct summary_tally *tally)
{
	static const struct {
		enum change_kind kind;
		const char *words;
	} order[] = {
		{ CHANGE_MODIFIED, "modified" },    { CHANGE_ADDED, "added" },
		{ CHANGE_DELETED, "deleted" },	    { CHANGE_RENAMED, "renamed" },
		{ CHANGE_TYPE, "changed in type" }, { CHANGE_METADATA, "changed in metadata" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (add_count(line, ", ", tally->kinds[order[i].kind], order[i].words) < 0)
			return -ENOMEM;
	return 0;
}

static int add_places(struct buffer *line, const struct change_list *list, const struct fold *first,
		      size_t count)
{
	for (size_t i = 0; i < count && i < PLACES_NAMED_MAX; i++)
		if (buffer_add_string(line, i == 0 ? " (" : ", ") < 0 ||
		    fold_add_name(line, list, list->source.workspace, &first[i]) < 0)
			return -ENOMEM;
	return buffer_add_string(line, count > PLACES_NAMED_MAX ? ", ...)" : ")");
}

static int add_folds(struct buffer *line, const struct change_list *list, const struct folds *folds)
{
	static const struct {
		const char *separator, *words;
		bool names_places;
	} phrases[FOLD_KINDS] = {
		[FOLD_IGNORED] = { ", ", "ignored by git", true },
		[FOLD_DISOWNED] = { ", ", "ignored by the session's .gitignore", true },
		[FOLD_GIT] = { ", ", "in .git", false },
		[FOLD_OUTSIDE] = { "; ", "outside the workspace", true },
		[FOLD_TEMP] = { "; ", "in temp directories", false },
	};

	for (size_t first = 0, end = 0; first < folds->count; first = end) {
		enum fold_kind kind = folds->items[first].kind;
		size_t count = 0, deleted = 0;

		for (; end < folds->count && folds->items[end].kind == kind; end++) {
			count += folds->items[end].count;
			deleted += folds->items[end].deleted;
		}
		if (add_count(line, phrases[kind].separator, count, phrases[kind].words) < 0 ||
		    (phrases[kind].names_places &&
		     add_places(line, list, &folds->items[first], end - first) < 0) ||
		    add_count(line, ", ", deleted, "of them deleted") < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool is_lost_source(const struct change *change)
{
	return change->loss && change->place == PLACE_WORKSPACE && change->ignored_length == 0;
}

const char *summary_loss(const struct change_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (is_lost_source(list->records[i]))
			return list->records[i]->loss;
	return NULL;
}

static int add_losses(struct buffer *line, const struct change_list *list, const char *loss)
{
	struct fold places[PLACES_NAMED_MAX + 1];
	size_t count = 0;

	for (size_t i = 0; i < list->count && count < ARRAY_SIZE(places); i++) {
		const struct change *change = list->records[i];

		if (is_lost_source(change) && strcmp(change->loss, loss) == 0)
			places[count++] =
				(struct fold){ FOLD_GIT, change->path, strlen(change->path),
					       .is_directory = true };
	}
	if (count == 0)
		return 0;
	return buffer_printf(line, "; the whole repository %s", loss)
		       ?: add_places(line, list, places, count);
}

static int add_tally(struct buffer *text, const struct change_list *list,
		     const struct summary_tally *tally)
{
	if (add_kinds(text, tally) < 0 || add_folds(text, list, &tally->folds) < 0 ||
	    add_losses(text, list, "deleted") < 0 || add_losses(text, list, "replaced") < 0 ||
	    add_count(text, "; ", tally->risky, "flagged as risky") < 0)
		return -ENOMEM;
	return add_count(text, "; ", tally->held, "held back");
}

int summary_describe(const struct change_list *list, struct buffer *line)
{
	scoped_buffer text = { 0 };
	struct summary_tally tally = { 0 };
	int r = take_tally(list, &tally) ?: add_tally(&text, list, &tally);

	folds_free(&tally.folds);
	return r < 0 ? r : buffer_add_string(line, text.size > 0 ? text.data : "no changes");
}
