#include "journal/changes/selection.h"

#include <string.h>

#include "base/path.h"
#include "journal/changes/pattern.h"
#include "journal/changes/private.h"
#include "policy/secrets/real.h"

struct selection {
	enum selection_scope scope;
	enum selection_closure closure;
	enum selection_sharing sharing;
	bool skip_ignored;
	const struct choice *choice;
	const struct string_list *within;
	bool only_whole, from_inside;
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
	selection->sharing = options->sharing;
	selection->within = options->within;
	selection->from_inside = options->from_inside;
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

struct prefix {
	const char *path;
	size_t length;
};

static int compare_with_prefix(const void *key, const void *item)
{
	const struct prefix *prefix = key;
	const char *path = *(char *const *)item;

	return strncmp(prefix->path, path, prefix->length) ?: -(path[prefix->length] != '\0');
}

static bool is_within_one_of(const struct string_list *dirs, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		if (bsearch(&(struct prefix){ path, (size_t)(end - path) }, dirs->items,
			    dirs->count, sizeof(char *), compare_with_prefix))
			return true;
	}
	return false;
}

static bool is_excluded(const struct selection *selection, const struct change_list *list,
			const char *path)
{
	if (selection->within && selection->within->count > 0 &&
	    !is_within_one_of(selection->within, path))
		return true;
	if (selection->from_inside && (policy_route(list->source.policy, path) == ROUTE_HIDDEN ||
				       real_is_kept_out(list->source.policy, path)))
		return true;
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

bool selection_allows(const struct selection *selection, const struct change_list *list,
		      const char *path)
{
	return !is_excluded(selection, list, path);
}

/* ---- Leaving the machine ---- */

static bool may_share_ignored(const struct selection *selection, const struct change_list *list,
			      const char *path)
{
	for (size_t i = 0; i < selection->path_count; i++) {
		const char *named = selection->patterns[i].path;

		if (!path_is_within(path, named))
			continue;

		const struct change *record = changes_find(list, named);
		if (strcmp(path, named) == 0 || (record && record->ignored_length > 0) ||
		    private_is_ignored(list, named, S_IFDIR) ||
		    private_is_disowned(list, named, &(struct change_side){ .mode = S_IFDIR }))
			return true;
	}
	return selection->sharing == SHARE_IGNORED_TOO;
}

/* A file is judged by where the host has it too, or a rename would carry it out. */
static bool shares_side(const struct selection *selection, const struct change_list *list,
			const struct change_side *side, const char *path)
{
	const bool moved = side->origin && strcmp(side->origin, path) != 0;

	if (private_has_credential(list, moved ? side->origin : path, side))
		return false;
	if (may_share_ignored(selection, list, path))
		return true;
	return !(moved && private_is_ignored(list, side->origin, side->mode)) &&
	       !private_is_disowned(list, path, side);
}

bool selection_shares_moved(const struct selection *selection, const struct change_list *list,
			    const struct change_side *file, const char *path)
{
	return selection->sharing == SHARE_NOTHING || shares_side(selection, list, file, path);
}

bool selection_shares_change(const struct selection *selection, const struct change_list *list,
			     const struct change *change)
{
	if (selection->sharing == SHARE_NOTHING)
		return true;
	if (change->ignored_length > 0 && !may_share_ignored(selection, list, change->path))
		return false;
	return shares_side(selection, list, change->before, change->path) &&
	       shares_side(selection, list, &change->after, change->path);
}

/* ---- Changes ---- */

static bool leaves_out(const struct selection *selection, const struct change_list *list,
		       const struct change *change)
{
	return (selection->skip_ignored && change->ignored_length > 0) ||
	       !selection_shares_change(selection, list, change) ||
	       is_excluded(selection, list, change->path) ||
	       (selection->from_inside && change->host_path &&
		is_excluded(selection, list, change->host_path)) ||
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

/* A named file in a new ignored tree needs the directories above it. */
static void spare_named_ways(const struct change_list *list, bool *left_out)
{
	for (size_t i = list->count; i-- > 1;) {
		const struct change *change = list->records[i];

		if (!left_out[i] &&
		    ((change->ignored_length > 0 && change->parent->ignored_length > 0) ||
		     change->parent->disowned_length > 0))
			left_out[change->parent->index] = false;
	}
}

static int select_with_closure(const struct selection *selection, struct change_list *list)
{
	scoped_free bool *marks = calloc(list->count, sizeof(bool));

	if (!marks)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++)
		marks[i] = leaves_out(selection, list, list->records[i]);
	if (selection->sharing == SHARE_SOURCE)
		spare_named_ways(list, marks);
	if (selection->closure == SELECT_PREREQUISITES &&
	    changes_spread(list, TO_DEPENDENTS, marks) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < list->count; i++)
		marks[i] = !marks[i] && takes_in(selection, list, list->records[i]);
	if (selection->closure != SELECT_MATCHES &&
	    changes_spread(list,
			   selection->closure == SELECT_PREREQUISITES ? TO_PREREQUISITES
								      : TO_DEPENDENTS,
			   marks) < 0)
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
