/*
 * A file that the session has written back to its base is no change. But if the host has moved it
 * meanwhile, and the session has taken it from its new place, that copy is the only one left.
 */
#include <xxhash.h>

#include "base/array.h"
#include "journal/changes/content.h"
#include "journal/changes/loading.h"

struct last_copy {
	uint64_t size, digest;
	struct change *change;
};

static int compare_sizes(const void *left, const void *right)
{
	const struct last_copy *a = left, *b = right;

	return (a->size > b->size) - (a->size < b->size);
}

static int compare_copies(const void *left, const void *right)
{
	const struct last_copy *a = left, *b = right;

	return compare_sizes(a, b) ?: (a->digest > b->digest) - (a->digest < b->digest);
}

static int add_to_digest(const char *data, size_t size, void *state)
{
	return XXH3_64bits_update(state, data, size) == XXH_OK ? 0 : -EIO;
}

/* False if it cannot be read. */
static bool take_digest(const struct change_list *list, const struct change_side *side,
			struct last_copy *copy)
{
	XXH3_state_t *state = XXH3_createState();
	const bool is_read = state && XXH3_64bits_reset(state) == XXH_OK &&
			     content_stream(list, side, add_to_digest, state) == 0;

	copy->digest = is_read ? XXH3_64bits_digest(state) : 0;
	XXH3_freeState(state);
	return is_read;
}

static bool has_left_the_host(const struct change *change)
{
	const struct change_side *before = change->before, *after = &change->after;
	struct stat st;

	return change->kind == CHANGE_NONE && !S_ISDIR(before->mode) && before->size > 0 &&
	       (after->stored || after->node != before->node) &&
	       (lstat(change->host_path, &st) < 0 || st.st_ino != before->base.ino);
}

static bool takes_content_away(const struct change *change)
{
	return !S_ISDIR(change->before->mode) &&
	       (change->kind == CHANGE_DELETED || change->kind == CHANGE_TYPE ||
		change->kind == CHANGE_MODIFIED);
}

static struct change *find_copy(const struct change_list *list, const struct change *taker,
				const struct last_copy *copies, size_t count)
{
	struct last_copy key = { taker->before->size };

	if (!takes_content_away(taker) ||
	    !bsearch(&key, copies, count, sizeof(key), compare_sizes) ||
	    !take_digest(list, taker->before, &key))
		return NULL;

	const struct last_copy *copy = bsearch(&key, copies, count, sizeof(key), compare_copies);
	return copy && copy->change != taker ? copy->change : NULL;
}

int loading_keep_last_copies(struct change_list *list)
{
	scoped_free struct last_copy *copies = NULL;
	size_t count = 0, capacity = 0;
	int r = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct change *change = list->records[i];
		struct last_copy copy = { change->after.size, .change = change };

		if (!has_left_the_host(change) || !take_digest(list, &change->after, &copy))
			continue;
		if (array_reserve(copies, capacity, count + 1) < 0)
			return -ENOMEM;
		copies[count++] = copy;
	}
	if (count == 0)
		return 0;

	qsort(copies, count, sizeof(*copies), compare_copies);
	for (size_t i = 0; r == 0 && i < list->count; i++) {
		struct change *copy = find_copy(list, list->records[i], copies, count);

		if (!copy)
			continue;
		copy->kind = CHANGE_MODIFIED;
		copy->differs = DIFFERS_CONTENT;
		r = loading_add_prerequisite(list, list->records[i], copy);
	}
	return r;
}
