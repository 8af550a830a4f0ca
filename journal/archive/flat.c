#include "journal/archive/flat.h"

#include <string.h>

#include "base/array.h"
#include "journal/changes/content.h"
#include "journal/changes/git_hooks.h"
#include "journal/changes/moved.h"

struct flat_mark {
	bool is_git_state, is_pin;
	bool taken;
};

struct flattening {
	struct flat_list *flat;
	const struct flat_options *options;
	struct flat_mark *marks; /* by the index of a record */
};

static int mark_repositories(const struct flattening *flattening, struct error *err)
{
	const struct change_list *changes = flattening->flat->changes;
	scoped_free uint8_t *parts = calloc(changes->count + 1, 1);

	if (!parts)
		return error_no_memory(err);
	int r = journal_git.find_parts(changes, parts, err);
	for (size_t i = 0; i < changes->count; i++) {
		flattening->marks[i].is_git_state = parts[i] & GIT_PART_STATE;
		flattening->marks[i].is_pin =
			flattening->options->with_pins && (parts[i] & GIT_PART_CONTEXT);
	}
	return r;
}

/* Adds one side of a path, for join_halves(). A temp directory counts only if it was named. */
static int add_half(const struct flattening *flattening, const char *path, struct flat_path half)
{
	struct flat_list *flat = flattening->flat;

	flat->sockets += S_ISSOCK(half.after.mode);
	if (S_ISSOCK(half.after.mode) || !(half.before.mode || half.after.mode) ||
	    strcmp(path, "/") == 0)
		return 0;
	if (changes_place_of(flat->changes, path) == PLACE_TEMP &&
	    !selection_covers(flattening->options->selection, flat->changes, path))
		return 0;
	if (array_reserve(flat->paths, flat->capacity, flat->count + 1) < 0)
		return -ENOMEM;

	struct flat_path *added = &flat->paths[flat->count++];
	*added = half;
	added->before.origin = added->path = strdup(path);
	if (half.after.origin && !half.after.node)
		added->after.origin = added->origin = strdup(half.after.origin);
	return added->path && (added->after.origin || !half.after.origin) ? 0 : -ENOMEM;
}

static bool may_come_along(const struct flattening *flattening, const struct change_side *file,
			   const char *path)
{
	const struct selection *selection = flattening->options->selection;
	const struct change_list *changes = flattening->flat->changes;

	return selection_allows(selection, changes, file->origin) &&
	       selection_allows(selection, changes, path) &&
	       selection_shares_moved(selection, changes, file, path);
}

static int add_moved_file(const struct moved_file *moved, void *context)
{
	const struct change_side side = content_of_host(moved->from, &moved->st);

	if (!may_come_along(context, &side, moved->path))
		return 0;
	return add_half(context, moved->from, (struct flat_path){ .before = side })
		       ?: add_half(context, moved->path, (struct flat_path){ .after = side });
}

/* Whether a rename above takes the host's version along, as it would in a commit. */
static bool comes_along(const struct flattening *flattening, const struct change *change)
{
	return change->before->mode && change->kind != CHANGE_RENAMED && change->parent &&
	       flattening->marks[change->parent->index].taken &&
	       strcmp(change->host_path, change->path) != 0 &&
	       may_come_along(flattening, change->before, change->path);
}

static int add_record(struct flattening *flattening, const struct change *change, struct error *err)
{
	struct flat_mark *mark = &flattening->marks[change->index];
	const bool chosen = change_is_chosen(change) || mark->is_pin;

	mark->taken = chosen || comes_along(flattening, change);
	if (!mark->taken)
		return 0;

	const struct flat_path before = { .before = *change->before,
					  .is_git_state = mark->is_git_state };
	const struct flat_path after = {
		.after = chosen ? change->after : *change->before,
		.keeps_content = change->before->mode && change->kind != CHANGE_TYPE &&
				 strcmp(change->before->origin, change->path) == 0 &&
				 !(change->differs & (DIFFERS_CONTENT | DIFFERS_LINKS)),
	};
	if (add_half(flattening, change->before->origin, before) < 0 ||
	    add_half(flattening, change->path, after) < 0)
		return error_no_memory(err);
	if (!moved_is_directory(change))
		return 0;
	return moved_walk(flattening->flat->changes, change, add_moved_file, flattening, err);
}

static int add_file(const struct flattening *flattening, const char *path, const char *source,
		    struct error *err)
{
	struct stat st;

	int r = stat(source, &st) < 0
			? negative_errno()
			: add_half(flattening, path,
				   (struct flat_path){ .after = content_of_host(source, &st) });
	return r < 0 ? error_set(err, r, "add '%s': %m", path) : 0;
}

static int compare_halves(const void *left, const void *right)
{
	const struct flat_path *a = left, *b = right;

	return changes_compare_paths(a->path, b->path) ?: !a->before.mode - !b->before.mode;
}

static void join_halves(struct flat_list *flat)
{
	size_t kept = 0;

	qsort(flat->paths, flat->count, sizeof(*flat->paths), compare_halves);
	for (size_t i = 0; i < flat->count; i++) {
		const struct flat_path half = flat->paths[i];

		if (kept == 0 || strcmp(flat->paths[kept - 1].path, half.path) != 0) {
			flat->paths[kept++] = half;
			continue;
		}

		struct flat_path *joined = &flat->paths[kept - 1];
		joined->after = half.after;
		joined->origin = half.origin;
		joined->keeps_content = half.keeps_content;
		free(half.path);
	}
	flat->count = kept;
}

static int compare_links(const void *left, const void *right)
{
	const struct flat_path *a = *(struct flat_path *const *)left;
	const struct flat_path *b = *(struct flat_path *const *)right;

	if (a->after.node != b->after.node)
		return a->after.node < b->after.node ? -1 : 1;
	return (a > b) - (a < b);
}

static int find_links(struct flat_list *flat)
{
	scoped_free struct flat_path **links = calloc(flat->count, sizeof(struct flat_path *));
	size_t count = 0;

	if (!links)
		return -ENOMEM;
	for (struct flat_path *path = flat->paths; path < flat->paths + flat->count; path++)
		if (path->after.names > 1 && !path->keeps_content)
			links[count++] = path;
	qsort(links, count, sizeof(struct flat_path *), compare_links);
	for (size_t i = 1, first = 0; i < count; i++) {
		if (links[i]->after.node != links[first]->after.node)
			first = i;
		else
			links[i]->first_name = links[first]->first_name =
				(size_t)(links[first] - flat->paths) + 1;
	}
	return 0;
}

int flat_load(const struct change_list *changes, const struct flat_options *options,
	      struct flat_list *flat, struct error *err)
{
	scoped_free struct flat_mark *marks = calloc(changes->count + 1, sizeof(*marks));
	struct flattening flattening = { flat, options, marks };

	if (!marks)
		return error_no_memory(err);
	flat->changes = changes;

	int r = mark_repositories(&flattening, err);
	for (size_t i = 0; r == 0 && i < changes->count; i++)
		r = add_record(&flattening, changes->records[i], err);
	for (size_t i = 0; r == 0 && options->added && i < options->added->count; i++)
		r = add_file(&flattening, options->added->items[i], options->sources->items[i],
			     err);
	if (r < 0 || flat->count == 0)
		return r;
	join_halves(flat);
	return find_links(flat) < 0 ? error_no_memory(err) : 0;
}

void flat_free(struct flat_list *flat)
{
	for (size_t i = 0; i < flat->count; i++) {
		free(flat->paths[i].path);
		free(flat->paths[i].origin);
	}
	free(flat->paths);
	*flat = (struct flat_list){ 0 };
}

int flat_read_xattrs(const struct flat_list *flat, const struct change_side *side,
		     struct buffer *set)
{
	int r = content_read_xattrs(flat->changes, side, set);

	return r == -ESTALE && side->stored ? 0 : r;
}

int flat_read_failed(const struct flat_path *path, int code, struct error *err)
{
	if (code != -ESTALE)
		return error_set(err, code, "read '%s': %m", path->path);
	error_because(err, "export_stale");
	return error_set(err, code, "'%s' has its content from a host file that has changed since",
			 path->path);
}
