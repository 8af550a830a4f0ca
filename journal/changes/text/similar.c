#include "journal/changes/text/similar.h"

#include <git2.h>
#include <git2/sys/hashsig.h>

#include "journal/changes/content.h"
#include "journal/changes/fold.h"
#include "journal/changes/loading.h"
#include "journal/changes/text/hunks.h"
#include "journal/changes/text/library.h"
#include "journal/changes/text/patch.h"

/* Each deleted file is compared with each new one. Past these, files stay apart. */
#define FILES_MAX 1000 /* of either kind */
#define PAIRED_BYTES_MAX ((size_t)1 << 20)

#define SIMILARITY_MIN 50 /* percent, as in git */
#define SHARED_LINES_MIN 2

struct candidate {
	struct change *change;
	git_hashsig *signature; /* NULL if it is no text */
};

struct candidates {
	struct candidate items[FILES_MAX];
	size_t count; /* goes on past FILES_MAX */
};

struct pair {
	struct change *old, *new;
	int score;
};

static void candidates_free_at(struct candidates **candidates)
{
	for (size_t i = 0; *candidates && i < FILES_MAX; i++)
		if ((*candidates)->items[i].signature)
			git_hashsig_free((*candidates)->items[i].signature);
	free(*candidates);
}
#define scoped_candidates scoped(candidates_free_at) struct candidates

static const struct change_side *only_side(const struct change *change)
{
	return change->kind == CHANGE_DELETED ? change->before : &change->after;
}

/* A hard link, or a host file from another name, has a story of its own. */
static bool may_pair(const struct change_list *list, const struct change *change)
{
	const struct change_side *side = only_side(change);

	if (!S_ISREG(side->mode) || side->size == 0 || side->size > PAIRED_BYTES_MAX ||
	    change->place != PLACE_WORKSPACE || fold_of(list, change).kind != FOLD_NONE)
		return false;
	if (change->kind == CHANGE_ADDED)
		return side->names == 1 && !side->origin;
	return list->source.since || (side->names == 0 && side->base.nlink == 1);
}

static void gather(const struct change_list *list, enum change_kind kind,
		   struct candidates *candidates)
{
	for (size_t i = 0; i < list->count && candidates->count <= FILES_MAX; i++) {
		struct change *change = list->records[i];

		if (change->kind == kind && may_pair(list, change) &&
		    candidates->count++ < FILES_MAX)
			candidates->items[candidates->count - 1].change = change;
	}
}

static void sign(const struct change_list *list, struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->items[i];
		scoped_buffer text = { 0 };

		if (content_read(list, only_side(candidate->change), PAIRED_BYTES_MAX, &text) ==
			    0 &&
		    !text_is_binary(&text))
			(void)git_hashsig_create(&candidate->signature, text.data, text.size,
						 GIT_HASHSIG_ALLOW_SMALL_FILES);
	}
}

static struct pair best_for(const struct candidate *old, const struct candidates *added)
{
	struct pair best = { old->change };

	for (size_t i = 0; old->signature && i < added->count; i++) {
		const struct candidate *new = &added->items[i];
		const int score =
			new->signature ? git_hashsig_compare(old->signature, new->signature) : 0;

		if (score > best.score)
			best = (struct pair){ old->change, new->change, score };
	}
	return best;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return (b->score - a->score) ?: changes_compare_paths(a->old->path, b->old->path);
}

/* A signature only estimates. A copy with the very same bytes is no edit, and stays a copy. */
static int is_edit(const struct change_list *list, const struct pair *pair, struct error *err)
{
	const struct patch_file file = { pair->old->host_path, pair->new->path, *pair->old->before,
					 pair->new->after };
	struct patch_stat stat;

	if (patch_measure(list, &file, PAIRED_BYTES_MAX, &stat, err) < 0)
		return error_result(err);
	return stat.similarity >= SIMILARITY_MIN && stat.kept >= SHARED_LINES_MIN;
}

static int join_best(struct change_list *list, const struct candidates *deleted,
		     const struct candidates *added, struct error *err)
{
	scoped_free struct pair *pairs = calloc(deleted->count, sizeof(*pairs));
	scoped_free struct change **renames = calloc(list->count, sizeof(struct change *));

	if (!pairs || !renames)
		return error_no_memory(err);
	for (size_t i = 0; i < deleted->count; i++)
		pairs[i] = best_for(&deleted->items[i], added);
	qsort(pairs, deleted->count, sizeof(*pairs), compare_pairs);

	for (const struct pair *pair = pairs; pair < pairs + deleted->count && pair->new; pair++) {
		int r = pair->new->kind == CHANGE_ADDED ? is_edit(list, pair, err) : 0;
		if (r < 0)
			return r;
		if (r == 0)
			continue;
		r = loading_make_rename(list, pair->old, pair->new);
		if (r < 0)
			return loading_explain(err, r, pair->new->path);
		renames[pair->old->index] = pair->new;
	}
	loading_drop_joined(list, renames);
	return 0;
}

int similar_join(struct change_list *list, struct error *err)
{
	scoped_candidates *deleted = calloc(1, sizeof(*deleted));
	scoped_candidates *added = calloc(1, sizeof(*added));

	if (!deleted || !added)
		return error_no_memory(err);
	gather(list, CHANGE_DELETED, deleted);
	if (deleted->count == 0 || deleted->count > FILES_MAX)
		return 0;
	gather(list, CHANGE_ADDED, added);
	if (added->count == 0 || added->count > FILES_MAX)
		return 0;
	if (library_start(err) < 0)
		return error_result(err);
	sign(list, deleted);
	sign(list, added);
	return join_best(list, deleted, added, err);
}
