/*
 * The change list between two revisions, of one layer or of two: their trees are walked together,
 * name by name.
 *
 * Where one has no entry for a name, it shows the host's file. If the other has an entry in the
 * same host directory, that file is the base which the entry covers; otherwise it is whatever the
 * host has now. A host directory is listed only where the two trees have different ones.
 *
 * A session that holds its base has substitutes for the host's files, which need no entries.
 */
#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "base/string_list.h"
#include "base/tree.h"
#include "journal/changes/content.h"
#include "journal/changes/loading.h"
#include "journal/changes/substitutes.h"
#include "policy/secrets/real.h"

/* One revision's directory, and its entry for the name at hand. */
struct revision_dir {
	struct store *store;
	uint64_t revision;
	const struct change_side *dir;
	const struct substitutes *held; /* or NULL */
	struct entry_row entry;
	bool has_entry;
};

static int add_entry_name(const struct entry_row *entry, void *names)
{
	return string_list_add(names, entry->name) ? 0 : -ENOMEM;
}

static int add_host_name(const struct tree_entry *entry, void *names)
{
	return string_list_add(names, entry->name) ? TREE_SKIP : -ENOMEM;
}

/* The host directory whose names show through, or NULL. */
static const char *host_dir(const struct change_side *side)
{
	return S_ISDIR(side->mode) && !side->stored ? side->origin : NULL;
}

static bool share_host_dir(const struct revision_dir *a, const struct revision_dir *b)
{
	return host_dir(a->dir) && host_dir(b->dir) &&
	       strcmp(host_dir(a->dir), host_dir(b->dir)) == 0;
}

static bool is_absence(int code)
{
	return path_leads_nowhere(code) || code == -EACCES;
}

static bool holds(const struct revision_dir *view)
{
	return view->held && view->held->holds;
}

/* Those that lead to a substitute. */
static int gather_held_names(const struct revision_dir *view, struct string_list *names)
{
	const char *dir = host_dir(view->dir);
	const struct substitute *item =
		dir && holds(view) ? substitutes_within(view->held, dir) : NULL;
	char name[NAME_MAX + 1];

	for (; item && item < view->held->items + view->held->count &&
	       path_is_within(item->path, dir);
	     item++) {
		const char *rest = path_beneath(item->path, dir);

		(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(rest, "/"), rest);
		if (name[0] && !string_list_add(names, name))
			return -ENOMEM;
	}
	return 0;
}

static int gather_names(const struct revision_dir *view, const struct revision_dir *other,
			struct string_list *names)
{
	int r = gather_held_names(view, names);

	if (r == 0 && S_ISDIR(view->dir->mode) && view->dir->node)
		r = store_list_entries(view->store, view->revision, view->dir->node, add_entry_name,
				       names);
	if (r < 0 || !host_dir(view->dir) || share_host_dir(view, other))
		return r;
	r = tree_walk(AT_FDCWD, host_dir(view->dir), add_host_name, names);
	return is_absence(r) ? 0 : r;
}

static int find_entry(struct revision_dir *view, const char *name)
{
	int r = S_ISDIR(view->dir->mode) && view->dir->node
			? store_get_entry(view->store, view->revision, view->dir->node, name,
					  &view->entry)
			: -ENOENT;

	view->has_entry = r == 0;
	return r == -ENOENT ? 0 : r;
}

static int read_rows(struct change_list *list, const struct revision_dir *view, struct change *rows)
{
	const struct change_source own = list->source;

	list->source.store = view->store;
	list->source.revision = view->revision;
	int r = loading_read_sides(list, rows);
	list->source = own;
	rows->after.is_foreign = view->store != own.store;
	return r;
}

static int read_host(const struct change_list *list, const struct revision_dir *view,
		     const char *origin, const char *path, struct change_side *ret)
{
	const struct policy *policy = list->source.policy;
	struct stat st;

	if (policy &&
	    (real_is_kept_out(policy, origin) || policy_route(policy, path) == ROUTE_HIDDEN))
		return 0;

	const struct substitute *held = holds(view) ? substitutes_within(view->held, origin) : NULL;
	const char *source = held && strcmp(held->path, origin) == 0 ? held->source : origin;
	if (!source[0])
		return 0;

	scoped_fd fd = path_open_stat(AT_FDCWD, source, &st);
	if (fd < 0)
		return source == origin && is_absence(fd) ? 0 : fd;
	*ret = content_of_host(S_ISDIR(st.st_mode) ? origin : source, &st);
	return 0;
}

/* Fills a zeroed side with what the name holds in `view`. */
static int read_side(struct change_list *list, const struct revision_dir *view,
		     const struct revision_dir *other, const char *path, struct change_side *ret)
{
	struct change_side covered = { 0 };
	struct change rows = { .before = &covered,
			       .after.node = view->has_entry ? view->entry.child : 0 };
	int r;

	if (view->has_entry) {
		r = read_rows(list, view, &rows);
		*ret = rows.after;
		return r;
	}
	if (!host_dir(view->dir))
		return 0;

	r = loading_keep_path(list, host_dir(view->dir), strrchr(path, '/') + 1, &rows.host_path);
	if (r < 0)
		return r;
	if (!other->has_entry || !share_host_dir(view, other) || holds(view) || holds(other))
		return read_host(list, view, rows.host_path, path, ret);

	covered.node = other->entry.covered;
	r = read_rows(list, other, &rows);
	*ret = covered;
	ret->is_foreign = rows.after.is_foreign;
	ret->node = 0; /* it has no row in this view */
	ret->stored &= !S_ISDIR(ret->mode);
	return r;
}

static bool has_content(const struct change_side *side)
{
	return S_ISREG(side->mode) || S_ISLNK(side->mode);
}

static bool is_presented(const struct revision_dir *view)
{
	return view->has_entry && (view->entry.flags & ENTRY_PRESENTED);
}

static int compare_name(struct change_list *list, struct change *parent, struct revision_dir *then,
			struct revision_dir *now, const char *name)
{
	struct change_side before = { 0 };
	struct change change = { .before = &before, .parent = parent };

	int r = find_entry(then, name) ?: find_entry(now, name);
	if (r < 0 || is_presented(then) || is_presented(now))
		return r;

	r = loading_keep_path(list, parent->path, name, &change.path);
	if (r < 0)
		return r;
	change.host_path = change.path;
	r = read_side(list, then, now, change.path, &before)
		    ?: read_side(list, now, then, change.path, &change.after);
	if (r < 0 || change_mode(&change) == 0)
		return r;
	before.name = change.after.name = strrchr(change.path, '/') + 1;
	return loading_classify(list, &change) ?: loading_add_record(list, &change, NULL);
}

static int compare_directory(struct change_list *list, struct change *dir)
{
	struct revision_dir then = { list->source.since_store ?: list->source.store,
				     list->source.since, dir->before, list->source.since_held };
	struct revision_dir now = { list->source.store, list->source.revision, &dir->after,
				    list->source.held };
	scoped_string_list names = { 0 };

	int r = gather_names(&then, &now, &names) ?: gather_names(&now, &then, &names);
	if (r < 0)
		return r;

	string_list_sort_unique(&names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		r = compare_name(list, dir, &then, &now, names.items[i]);
	return r;
}

/* ---- Renames ---- */

static const struct change_side *only_side(const struct change *change)
{
	return change->kind == CHANGE_DELETED ? change->before : &change->after;
}

/* A host file is known by its origin, since it has a node only where the session touched it. */
static int compare_files(const struct change *a, const struct change *b)
{
	const struct change_side *x = only_side(a), *y = only_side(b);

	if (x->origin || y->origin)
		return strcmp(x->origin ?: "", y->origin ?: "");
	if (x->is_foreign != y->is_foreign) /* one number means nothing in two layers */
		return x->is_foreign - y->is_foreign;
	return (x->node > y->node) - (x->node < y->node);
}

/* Of one file, the deletions come first. */
static int compare_ends(const void *left, const void *right)
{
	const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;

	return compare_files(a, b) ?: (a->kind == CHANGE_ADDED) - (b->kind == CHANGE_ADDED);
}

/* Joins files and symlinks only: a renamed directory shows as what it holds. */
static int join_renames(struct change_list *list)
{
	scoped_free struct change **renames = calloc(list->count, sizeof(struct change *));
	scoped_free struct change **ends = calloc(list->count, sizeof(struct change *));
	size_t count = 0;

	if (!ends || !renames)
		return -ENOMEM;
	for (size_t i = 0; i < list->count; i++) {
		struct change *change = list->records[i];

		if ((change->kind == CHANGE_ADDED || change->kind == CHANGE_DELETED) &&
		    has_content(only_side(change)))
			ends[count++] = change;
	}
	qsort(ends, count, sizeof(struct change *), compare_ends);
	for (size_t i = 1; i < count; i++) {
		if (ends[i - 1]->kind != CHANGE_DELETED || ends[i]->kind != CHANGE_ADDED ||
		    compare_files(ends[i - 1], ends[i]) != 0)
			continue;

		int r = loading_make_rename(list, ends[i - 1], ends[i]);
		if (r < 0)
			return r;
		renames[ends[i - 1]->index] = ends[i];
	}
	loading_drop_joined(list, renames);
	return 0;
}

int loading_compare_revisions(struct change_list *list, struct error *err)
{
	const struct change_side side = {
		.name = "", .node = ROOT_NODE_ID, .mode = S_IFDIR, .origin = "/"
	};
	const struct change root = {
		.path = "/", .host_path = "/", .before = &side, .after = side
	};

	if (loading_add_record(list, &root, NULL) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < list->count; i++) {
		struct change *change = list->records[i];

		int r = compare_directory(list, change);
		if (r < 0)
			return loading_explain(err, r, change->path);

		/* All that it holds has records now, so to readers it has not moved. */
		if (S_ISDIR(change->after.mode))
			change->after.origin = change->path;
	}

	int r = join_renames(list);
	return r < 0 ? loading_explain(err, r, "/") : 0;
}
