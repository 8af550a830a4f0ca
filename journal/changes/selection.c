#include "journal/changes/selection.h"

#include <string.h>

#include "base/path.h"
#include "journal/changes/pattern.h"

#define NO_EDGE SIZE_MAX

struct selection {
	enum selection_scope scope;
	enum selection_closure closure;
	bool skip_ignored;
	const struct choice *choice;
	bool only_whole;
	size_t path_count, count;
	struct pattern patterns[]; /* the paths, then the excludes */
};

int selection_new(const struct selection_options *options, struct selection **ret,
		  struct error *err)
{
	size_t count = options->path_count + options->exclude_count;
	scoped_selection *selection =
		calloc(1, sizeof(*selection) + count * sizeof(struct pattern));

	if (!selection)
		return error_no_memory(err);
	selection->scope = options->scope;
	selection->closure = options->closure;
	selection->skip_ignored = options->skip_ignored;
	selection->path_count = options->path_count;
	selection->count = count;
	selection->choice = options->choice;
	selection->only_whole = options->only_whole;

	for (size_t i = 0; i < count; i++) {
		const char *text = i < options->path_count
					   ? options->paths[i]
					   : options->excludes[i - options->path_count];
		int r = pattern_parse(options->directory, text, &selection->patterns[i], err);
		if (r < 0)
			return r;
	}
	*ret = take_ptr(selection);
	return 0;
}

void selection_free(struct selection *selection)
{
	for (size_t i = 0; selection && i < selection->count; i++)
		pattern_free(&selection->patterns[i]);
	free(selection);
}

/* ---- Paths ---- */

static bool matches(const struct pattern *pattern, const struct change_list *list, const char *path)
{
	char stand_in[PATH_MAX + sizeof("/.git")];

	if (pattern_matches(pattern, path))
		return true;
	if (!list->repository || !path_is_within(path, list->repository) ||
	    path_is_within(path, list->source.workspace))
		return false;
	(void)snprintf(stand_in, sizeof(stand_in), "%s/.git", list->source.workspace);
	return pattern_matches(pattern, stand_in);
}

static bool operand_covers(const struct pattern *pattern, const struct change_list *list,
			   const char *path)
{
	return matches(pattern, list, path) &&
	       (changes_place_of(list, path) != PLACE_TEMP ||
		changes_place_of(list, pattern->root) == PLACE_TEMP);
}

static bool scope_covers(enum selection_scope scope, enum change_place place)
{
	return place == PLACE_WORKSPACE || scope == SCOPE_EVERYTHING ||
	       (scope == SCOPE_OUTSIDE && place == PLACE_OUTSIDE);
}

static bool is_included(const struct selection *selection, const struct change_list *list,
			const char *path)
{
	if (selection->choice) {
		const struct chosen *chosen = choice_find(selection->choice, path);

		return chosen && !(selection->only_whole && chosen->hunks);
	}
	for (size_t i = 0; i < selection->path_count; i++)
		if (operand_covers(&selection->patterns[i], list, path))
			return true;
	return selection->path_count == 0 &&
	       scope_covers(selection->scope, changes_place_of(list, path));
}

static bool is_excluded(const struct selection *selection, const struct change_list *list,
			const char *path)
{
	for (size_t i = selection->path_count; i < selection->count; i++)
		if (matches(&selection->patterns[i], list, path))
			return true;
	return false;
}

bool selection_covers(const struct selection *selection, const struct change_list *list,
		      const char *path)
{
	return is_included(selection, list, path) && !is_excluded(selection, list, path);
}

/* ---- Changes ---- */

static bool leaves_out(const struct selection *selection, const struct change_list *list,
		       const struct change *change)
{
	return (selection->skip_ignored && change->ignored_length > 0) ||
	       is_excluded(selection, list, change->path) ||
	       (change->from && is_excluded(selection, list, change->from));
}

/* What lies in a renamed directory has moved with it, though it has no record. */
static bool points_into_rename(const struct pattern *pattern, const struct change *change)
{
	return change->from && S_ISDIR(change->after.mode) &&
	       (path_is_within(pattern->root, change->path) ||
		path_is_within(pattern->root, change->from));
}

static bool operand_matches(const struct selection *selection, const struct pattern *pattern,
			    const struct change_list *list, const struct change *change)
{
	return operand_covers(pattern, list, change->path) ||
	       (change->from && operand_covers(pattern, list, change->from)) ||
	       (selection->closure != SELECT_DEPENDENTS && points_into_rename(pattern, change));
}

static bool takes_in(const struct selection *selection, const struct change_list *list,
		     const struct change *change)
{
	if (selection->choice)
		return is_included(selection, list, change->path);
	for (size_t i = 0; i < selection->path_count; i++)
		if (operand_matches(selection, &selection->patterns[i], list, change))
			return true;
	return selection->path_count == 0 &&
	       (is_included(selection, list, change->path) ||
		(change->from && is_included(selection, list, change->from)));
}

bool selection_matches(const struct selection *selection, const struct change_list *list,
		       const struct change *change)
{
	return takes_in(selection, list, change) && !leaves_out(selection, list, change);
}

bool selection_exclude_matches(const struct selection *selection, const struct change_list *list,
			       size_t index)
{
	const struct pattern *pattern = &selection->patterns[selection->path_count + index];

	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (change->kind != CHANGE_NONE &&
		    (matches(pattern, list, change->path) || points_into_rename(pattern, change) ||
		     (change->from && matches(pattern, list, change->from))))
			return true;
	}
	return false;
}

static bool is_named(const struct selection *selection, const struct change *change)
{
	for (size_t i = 0; i < selection->path_count; i++)
		if (strcmp(selection->patterns[i].path, change->path) == 0)
			return true;
	return false;
}

static int check_operand(const struct selection *selection, const struct pattern *pattern,
			 const struct change_list *list, struct error *err)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->records[i]->kind != CHANGE_NONE &&
		    operand_matches(selection, pattern, list, list->records[i]))
			return 0;

	error_because(err, "path_unchanged");
	return error_set(err, ENOENT, "no change matches '%s'", pattern->given);
}

/* ---- Prerequisites ---- */

/* Extends `marks`, which has one for each record, to what they need or to what needs them. */
static int spread(const struct change_list *list, enum selection_closure direction, bool *marks)
{
	scoped_free size_t *first_edge = calloc(list->count, sizeof(size_t));
	scoped_free size_t *next_edge = calloc(list->prerequisite_count + 1, sizeof(size_t));
	scoped_free size_t *pending = calloc(list->count, sizeof(size_t));
	bool down = direction == SELECT_PREREQUISITES;
	size_t pending_count = 0;

	if (!first_edge || !next_edge || !pending)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++) {
		first_edge[i] = NO_EDGE;
		if (marks[i])
			pending[pending_count++] = i;
	}
	for (size_t e = 0; e < list->prerequisite_count; e++) {
		const struct prerequisite *edge = &list->prerequisites[e];
		size_t from = (down ? edge->change : edge->needed)->index;

		next_edge[e] = first_edge[from];
		first_edge[from] = e;
	}
	while (pending_count > 0) {
		for (size_t e = first_edge[pending[--pending_count]]; e != NO_EDGE;
		     e = next_edge[e]) {
			const struct prerequisite *edge = &list->prerequisites[e];
			size_t to = (down ? edge->needed : edge->change)->index;

			if (!marks[to])
				pending[pending_count++] = to;
			marks[to] = true;
		}
	}
	return 0;
}

static int select_with_closure(const struct selection *selection, struct change_list *list)
{
	scoped_free bool *marks = calloc(list->count, sizeof(bool));

	if (!marks)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++)
		marks[i] = leaves_out(selection, list, list->records[i]);
	if (selection->closure == SELECT_PREREQUISITES &&
	    spread(list, SELECT_DEPENDENTS, marks) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < list->count; i++)
		marks[i] = !marks[i] && takes_in(selection, list, list->records[i]);
	if (selection->closure != SELECT_MATCHES && spread(list, selection->closure, marks) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < list->count; i++) {
		list->records[i]->selected = marks[i];
		list->records[i]->named = is_named(selection, list->records[i]);
	}
	return 0;
}

/* Moving a file to or from a temp directory is an everyday way to remove or to make it. */
static bool is_unasked(const struct selection *selection, const struct change_list *list,
		       const char *path)
{
	return selection->scope == SCOPE_WORKSPACE &&
	       changes_place_of(list, path) == PLACE_OUTSIDE && !is_included(selection, list, path);
}

/* A new directory above a path that was asked for is no surprise. */
static const char *unasked_end(const struct selection *selection, const struct change_list *list,
			       const struct change *change)
{
	if (change->kind == CHANGE_NONE ||
	    (change->kind == CHANGE_ADDED && S_ISDIR(change->after.mode)))
		return NULL;
	if (is_unasked(selection, list, change->path))
		return change->path;
	return change->from && is_unasked(selection, list, change->from) ? change->from : NULL;
}

static int check_reach(const struct selection *selection, const struct change_list *list,
		       struct error *err)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct change *change = list->records[i];
		const char *path = change->selected ? unasked_end(selection, list, change) : NULL;

		if (!path)
			continue;
		error_because(err, "reaches_outside");
		return error_set(err, EXDEV,
				 "a rename or a link would also change '%s', outside the workspace",
				 path);
	}
	return 0;
}

int selection_apply(const struct selection *selection, struct change_list *list, struct error *err)
{
	for (size_t i = 0; selection->closure != SELECT_MATCHES && i < selection->path_count; i++) {
		int r = check_operand(selection, &selection->patterns[i], list, err);
		if (r < 0)
			return r;
	}
	if (list->count > 0 && select_with_closure(selection, list) < 0)
		return error_no_memory(err);
	return selection->closure == SELECT_PREREQUISITES ? check_reach(selection, list, err) : 0;
}
