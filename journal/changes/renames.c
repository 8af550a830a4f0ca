/* Joins the deletion and the addition of one host node into a rename, and finds prerequisites. */
#include "base/array.h"
#include "journal/changes/loading.h"

/* A record that mentions a host node which the session still has. */
struct mention {
	uint64_t node;
	struct change *change;
};

struct joining {
	struct change_list *list;
	struct mention *mentions;
	size_t mention_count, mention_capacity;
	struct change **renames; /* by the index of a deletion: the rename that it became */
};

static bool makes_directory(const struct change *change)
{
	return S_ISDIR(change->after.mode) && change->before->node != change->after.node;
}

static bool removes_directory(const struct change *change)
{
	return S_ISDIR(change->before->mode) && !S_ISDIR(change->after.mode);
}

/* Before renames are joined, a directory that was renamed looks like one that was made. */
static int add_tree_prerequisites(struct change_list *list)
{
	scoped_free struct change **made_above = calloc(list->count, sizeof(struct change *));

	if (!made_above)
		return -ENOMEM;
	for (size_t i = 1; i < list->count; i++) {
		struct change *change = list->records[i], *parent = change->parent;

		made_above[i] = makes_directory(parent) ? parent : made_above[parent->index];
		if (made_above[i] && loading_add_prerequisite(list, change, made_above[i]) < 0)
			return -ENOMEM;
		if (removes_directory(parent) && loading_add_prerequisite(list, parent, change) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_mention(struct joining *joining, struct change *change,
		       const struct change_side *side)
{
	if (!(side->flags & NODE_HOST) || side->names == 0)
		return 0;
	if (array_reserve(joining->mentions, joining->mention_capacity,
			  joining->mention_count + 1) < 0)
		return -ENOMEM;
	joining->mentions[joining->mention_count++] = (struct mention){ side->node, change };
	return 0;
}

static int compare_mentions(const void *left, const void *right)
{
	const struct mention *a = left, *b = right;

	if (a->node != b->node)
		return a->node < b->node ? -1 : 1;
	return changes_compare_paths(a->change->path, b->change->path);
}

/* A name that is in place and unchanged has no bearing on the node's other names. */
static int collect_mentions(struct joining *joining)
{
	for (size_t i = 0; i < joining->list->count; i++) {
		struct change *change = joining->list->records[i];
		bool in_place = change->before->node == change->after.node;

		if (in_place && change->kind == CHANGE_NONE)
			continue;
		if (add_mention(joining, change, change->before) < 0 ||
		    (!in_place && add_mention(joining, change, &change->after) < 0))
			return -ENOMEM;
	}
	if (joining->mention_count > 0)
		qsort(joining->mentions, joining->mention_count, sizeof(struct mention),
		      compare_mentions);
	return 0;
}

static const struct mention *next_of_kind(const struct mention *at, const struct mention *end,
					  enum change_kind kind)
{
	while (at < end && at->change->kind != kind)
		at++;
	return at;
}

int loading_make_rename(const struct change_list *list, const struct change *old,
			struct change *new)
{
	new->before = old->before;
	new->from = old->host_path;
	return loading_classify(list, new);
}

static int pair_names(struct joining *joining, const struct mention *first,
		      const struct mention *end)
{
	const struct mention *old = first, *new = first;

	for (;; old++, new ++) {
		old = next_of_kind(old, end, CHANGE_DELETED);
		new = next_of_kind(new, end, CHANGE_ADDED);
		if (old == end || new == end)
			return 0;

		joining->renames[old->change->index] = new->change;
		new->change->after.origin = old->change->host_path;

		int r = loading_make_rename(joining->list, old->change, new->change);
		if (r < 0)
			return r;
	}
}

/*
 * Once one of a host file's own names changes, its other names cannot be committed apart from it:
 * they would lose their origin. New links to an untouched file can.
 */
static int tie_names(struct joining *joining, const struct mention *first,
		     const struct mention *end)
{
	const struct mention *own = first;

	while (own < end && own->change->before->node != own->node)
		own++;
	for (const struct mention *other = first; own < end && other < end; other++)
		if (other != own && loading_tie(joining->list, own->change, other->change) < 0)
			return -ENOMEM;
	return 0;
}

static int join_mentions(struct joining *joining)
{
	for (size_t first = 0, end = 0; first < joining->mention_count; first = end) {
		const struct mention *mentions = joining->mentions;

		while (end < joining->mention_count && mentions[end].node == mentions[first].node)
			end++;

		int r = tie_names(joining, mentions + first, mentions + end);
		if (r == 0)
			r = pair_names(joining, mentions + first, mentions + end);
		if (r < 0)
			return r;
	}
	return 0;
}

static struct change *survivor(struct change *const *renames, struct change *change)
{
	return renames[change->index] ?: change;
}

void loading_drop_joined(struct change_list *list, struct change *const *renames)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->prerequisite_count; i++) {
		struct prerequisite edge = { survivor(renames, list->prerequisites[i].change),
					     survivor(renames, list->prerequisites[i].needed) };

		if (edge.change != edge.needed)
			list->prerequisites[kept++] = edge;
	}
	list->prerequisite_count = kept;

	kept = 0;
	for (size_t i = 0; i < list->count; i++) {
		if (renames[i])
			continue;
		list->records[kept] = list->records[i];
		list->records[kept]->index = kept;
		kept++;
	}
	list->count = kept;
}

int loading_join_renames(struct change_list *list, struct error *err)
{
	if (list->count == 0)
		return 0;

	scoped_free struct change **renames = calloc(list->count, sizeof(struct change *));
	if (!renames || add_tree_prerequisites(list) < 0)
		return error_no_memory(err);

	struct joining joining = { .list = list, .renames = renames };
	int r = collect_mentions(&joining);
	if (r == 0)
		r = join_mentions(&joining);
	free(joining.mentions);
	if (r < 0)
		return error_set(err, r, "compare renamed files: %m");

	loading_drop_joined(list, renames);
	return 0;
}
