#include "journal/changes/held.h"

#include <string.h>
#include <sys/param.h>

#include "journal/changes/databases.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/private.h"
#include "journal/changes/regenerable.h"
#include "journal/changes/risks.h"
#include "journal/changes/symlinks.h"
#include "policy/secrets/real.h"

#define NAMED_IN_A_TREE_MAX 20

static const struct {
	const char *name, *description;
} reasons[] = {
	[HELD_IGNORED] = { "ignored", "git ignores it, so the host may have the only copy" },
	[HELD_RISKY] = { "risky", "it can make an agent, an editor or scratchfs do more" },
	[HELD_SYMLINK] = { "symlink", "its target exists only in the session" },
	[HELD_HIDDEN] = { "hidden", "the host has its own, which the session was not shown" },
	[HELD_DEPENDENT] = { "dependent", "it goes with another that is held back" },
};

const char *held_name(enum held_reason reason)
{
	return reasons[reason].name;
}

const char *held_description(enum held_reason reason)
{
	return reasons[reason].description;
}

/* What holds for a record and all beneath it. */
struct standing {
	enum provenance provenance;
	bool is_named;
};

struct marking {
	struct change_list *list;
	const struct held_rules *rules;
	struct standing *standings; /* these two by a record's index */
	bool *marks;
	struct sources *sources;
	struct error *err;
};

static bool in_scope(const struct marking *marking, const struct change *change)
{
	if (marking->rules->scope == HELD_AMONG_SELECTED)
		return change->selected;
	return change->place == PLACE_WORKSPACE ||
	       (change->from && changes_place_of(marking->list, change->from) == PLACE_WORKSPACE) ||
	       (change->place == PLACE_OUTSIDE && marking->rules->scope == HELD_OUTSIDE_TOO);
}

/* ---- Each change by itself ---- */

/* A rule may match every name in a directory but not the directory, as "*" within it does. */
static bool ignores_all_within(const struct change_list *list, const struct change *dir)
{
	scoped_buffer path = { 0 };

	if (dir->ignored_length > 0 || dir->place != PLACE_WORKSPACE)
		return true;
	return strcmp(dir->path, list->source.workspace) != 0 &&
	       buffer_printf(&path, "%s/any name", dir->host_path) == 0 &&
	       private_is_ignored(list, path.data, S_IFREG);
}

static bool database_is_named(const struct change_list *list, const struct change *journal)
{
	const size_t length = database_length(journal->path);
	scoped_free char *path = journal->path[length] ? strndup(journal->path, length) : NULL;
	const struct change *database = path ? changes_find(list, path) : NULL;

	return database && database->named;
}

static void find_standing(const struct marking *marking, const struct change *change)
{
	struct standing *standing = &marking->standings[change->index];
	const bool is_directory = S_ISDIR(change_mode(change));

	*standing = marking->standings[change->parent->index];
	if (marking->rules->scope == HELD_AMONG_SELECTED && !standing->is_named)
		standing->is_named = is_directory
					     ? change->named && (change->ignored_length > 0 ||
								 risks_lie_within(change->path))
					     : database_is_named(marking->list, change);
	if (!is_directory || standing->provenance == PROVENANCE_TOOL ||
	    !in_scope(marking, change) || !ignores_all_within(marking->list, change))
		return;

	const enum provenance above = standing->provenance;
	standing->provenance = MAX(
		above, provenance_of(change->host_path, above,
				     change->place == PLACE_WORKSPACE &&
					     ignores_all_within(marking->list, change->parent)));
	if (standing->provenance == PROVENANCE_CONFIGURED && above != PROVENANCE_CONFIGURED)
		(void)string_list_add(&marking->sources->build_dirs, change->host_path);
}

/* Whether the change alters, moves or removes a file that git cannot give back. */
static bool costs_ignored_file(const struct marking *marking, const struct change *change)
{
	const struct change_list *list = marking->list;
	const struct change_side *before = change->before;
	const char *path = change->from ?: change->host_path;
	const struct change *dir = change->parent;

	if (!(S_ISREG(before->mode) || S_ISLNK(before->mode) || change->from))
		return false;
	if (path == change->path ? change->ignored_length == 0
				 : !private_is_ignored(list, path, before->mode))
		return false;
	if (change->from) {
		scoped_free char *above = strndup(path, (size_t)(strrchr(path, '/') - path));

		dir = above ? changes_find(list, above) : NULL;
	}
	return !is_regenerable(marking->sources, change, path,
			       dir ? marking->standings[dir->index].provenance
				   : PROVENANCE_UNKNOWN);
}

static bool goes_to_host(const struct change *change, const void *marking)
{
	return in_scope(marking, change);
}

static int find_reason(const struct marking *marking, const struct change *change)
{
	const struct standing *standing = &marking->standings[change->index];
	const struct held_rules *rules = marking->rules;

	if (!rules->take_ignored && costs_ignored_file(marking, change))
		return HELD_IGNORED;
	if (rules->take_risky)
		return HELD_NOT;

	/* Packages often ship their authors' settings, which nothing reads there. */
	if ((change->risks & RISKS_HELD) && standing->provenance == PROVENANCE_UNKNOWN)
		return HELD_RISKY;
	if (!S_ISLNK(change->after.mode) || change->place != PLACE_WORKSPACE)
		return HELD_NOT;

	int r = symlink_needs_session(marking->list, change, goes_to_host, marking);
	if (r < 0)
		return error_set(marking->err, r, "follow '%s': %m", change->path);
	return r ? HELD_SYMLINK : HELD_NOT;
}

bool held_covers_hidden_file(const struct change_list *list, const struct change *change)
{
	const struct policy *policy = list->source.policy;

	return policy && !change->from && change->parent->before->mode &&
	       policy_bars_commit(policy, change->host_path, change->before->mode) &&
	       real_is_kept_out(policy, change->host_path) &&
	       !journal_git.carries_settings(list, change);
}

static bool may_be_held(const struct marking *marking, const struct change *change)
{
	return in_scope(marking, change) && !marking->standings[change->index].is_named &&
	       !(marking->rules->scope == HELD_AMONG_SELECTED && change->named);
}

/* ---- What goes with them ---- */

static bool share_tree(const struct change *member, const struct change *other)
{
	const size_t length = member->ignored_length;

	return strncmp(member->path, other->path, length) == 0 &&
	       (other->path[length] == '/' || other->path[length] == '\0');
}

/* The index after the last record of an ignored change's tree. */
static size_t end_of_tree(const struct change_list *list, const struct change *member)
{
	size_t end = member->index;

	while (end < list->count && share_tree(member, list->records[end]))
		end++;
	return end;
}

static void hold_trees(const struct marking *marking)
{
	struct change *const *records = marking->list->records;

	for (size_t i = 0, end; i < marking->list->count; i = end) {
		const struct change *cause = records[i];

		end = i + 1;
		if (!cause->held || cause->ignored_length == 0)
			continue;
		end = end_of_tree(marking->list, cause);
		for (size_t k = end; k-- > 0 && share_tree(cause, records[k]);)
			if (!records[k]->held && records[k]->ignored_length > 0 &&
			    may_be_held(marking, records[k]))
				records[k]->held = HELD_DEPENDENT;
	}
}

static int hold_dependents(const struct marking *marking)
{
	const struct change_list *list = marking->list;

	for (size_t i = 0; i < list->count; i++)
		marking->marks[i] = list->records[i]->held;
	if (changes_spread(list, TO_DEPENDENTS, marking->marks) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++)
		if (marking->marks[i] && !list->records[i]->held &&
		    in_scope(marking, list->records[i]))
			list->records[i]->held = HELD_DEPENDENT;
	return 0;
}

static bool holds_records(const struct change_list *list, const struct change *change)
{
	return change->index + 1 < list->count &&
	       list->records[change->index + 1]->parent == change;
}

/* A new directory is made only for the sake of something in it. */
static void hold_idle_directories(const struct marking *marking)
{
	const struct change_list *list = marking->list;
	const struct change *next_taken = NULL, *next_held = NULL;

	for (size_t i = list->count; i-- > 0;) {
		struct change *change = list->records[i];

		if (!in_scope(marking, change))
			continue;
		if (!change->held && change->kind == CHANGE_ADDED && next_held &&
		    next_held->parent == change && !(next_taken && next_taken->parent == change))
			change->held = HELD_DEPENDENT;
		*(change->held ? &next_held : &next_taken) = change;
	}
}

int held_mark(struct change_list *list, const struct held_rules *rules, struct error *err)
{
	scoped_free struct standing *standings = calloc(list->count + 1, sizeof(*standings));
	scoped_free bool *marks = calloc(list->count + 1, sizeof(bool));
	scoped(sources_free) struct sources sources = { list };
	const struct marking marking = { list, rules, standings, marks, &sources, err };

	if (!standings || !marks)
		return error_no_memory(err);
	for (size_t i = 1; i < list->count; i++)
		find_standing(&marking, list->records[i]);
	for (size_t i = 1; i < list->count; i++) {
		struct change *change = list->records[i];
		int reason = HELD_NOT;

		if (change->kind != CHANGE_NONE && in_scope(&marking, change)) {
			if (held_covers_hidden_file(list, change))
				reason = HELD_HIDDEN;
			else if (may_be_held(&marking, change))
				reason = find_reason(&marking, change);
		}
		if (reason < 0)
			return reason;
		change->held = (enum held_reason)reason;
	}
	hold_trees(&marking);
	if (hold_dependents(&marking) < 0)
		return error_no_memory(err);
	hold_idle_directories(&marking);
	return 0;
}

/* ---- Reporting ---- */

static void count_tree(const struct change_list *list, struct held_item *item)
{
	const struct change *first = item->change;
	struct held_item tree = { first, first->ignored_length, .end = end_of_tree(list, first) };

	for (size_t i = first->index; i < tree.end; i++) {
		const struct change *change = list->records[i];

		if (!change_is_held(change))
			continue;
		tree.count++;
		tree.deleted += change->kind == CHANGE_DELETED;
		if (tree.change->held == HELD_DEPENDENT)
			tree.change = change;
	}
	if (tree.count > NAMED_IN_A_TREE_MAX)
		*item = tree;
	item->named_end = tree.end;
}

bool held_next(const struct change_list *list, struct held_item *item)
{
	for (size_t i = item->end; i < list->count; i++) {
		const struct change *change = list->records[i];

		if (!change_is_held(change))
			continue;
		*item = (struct held_item){ change, strlen(change->path),
					    1,	    change->kind == CHANGE_DELETED,
					    i + 1,  item->named_end };
		if (change->ignored_length > 0 && i >= item->named_end)
			count_tree(list, item);
		if (item->count > 1 || change->held != HELD_DEPENDENT ||
		    !holds_records(list, change))
			return true;
	}
	return false;
}
