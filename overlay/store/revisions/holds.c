#include "overlay/store/revisions/holds.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

uint64_t revision_earlier(uint64_t a, uint64_t b)
{
	return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

/* The index of the first that is not before `revision`. */
static size_t position_of(const struct revision_list *list, uint64_t revision)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle] < revision)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int revisions_add(struct revision_list *list, uint64_t revision)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;

	size_t at = position_of(list, revision);
	memmove(&list->items[at + 1], &list->items[at], (list->count - at) * sizeof(revision));
	list->items[at] = revision;
	list->count++;
	return 0;
}

int revisions_copy(const struct revision_list *list, struct revision_list *ret)
{
	if (list->count == 0)
		return 0;
	if (array_reserve(ret->items, ret->capacity, list->count) < 0)
		return -ENOMEM;
	memcpy(ret->items, list->items, list->count * sizeof(*list->items));
	ret->count = list->count;
	return 0;
}

static int compare_revisions(const void *a, const void *b)
{
	const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

void revisions_sort(struct revision_list *list)
{
	if (list->count > 0)
		qsort(list->items, list->count, sizeof(*list->items), compare_revisions);
}

void revisions_remove(struct revision_list *list, uint64_t revision)
{
	size_t at = position_of(list, revision);

	if (at == list->count || list->items[at] != revision)
		return;
	list->count--;
	memmove(&list->items[at], &list->items[at + 1], (list->count - at) * sizeof(revision));
}

void revisions_free(struct revision_list *list)
{
	free(list->items);
	*list = (struct revision_list){ 0 };
}

uint64_t revisions_oldest(const struct revision_list *list)
{
	return list->count > 0 ? list->items[0] : 0;
}

uint64_t revisions_newest(const struct revision_list *list)
{
	return list->count > 0 ? list->items[list->count - 1] : 0;
}

bool revisions_meet(const struct revision_list *list, uint64_t first, uint64_t end)
{
	size_t at = position_of(list, first);

	return at < list->count && list->items[at] < end;
}

void holds_init(struct holds *holds)
{
	pthread_mutex_init(&holds->lock, NULL);
}

void holds_free(struct holds *holds)
{
	revisions_free(&holds->freezes);
	pthread_mutex_destroy(&holds->lock);
}

/* Needs the lock. */
static uint64_t end_revision(struct holds *holds)
{
	if (atomic_exchange(&holds->changed, false))
		holds->revision++;
	return holds->revision - 1;
}

uint64_t holds_end_revision(struct holds *holds)
{
	scoped_lock(&holds->lock);

	return end_revision(holds);
}

int holds_freeze(struct holds *holds, uint64_t *ret_revision)
{
	scoped_lock(&holds->lock);

	*ret_revision = end_revision(holds);
	return revisions_add(&holds->freezes, *ret_revision);
}

void holds_hand_over(struct holds *holds, uint64_t revision)
{
	scoped_lock(&holds->lock);

	revisions_remove(&holds->freezes, revision);
}

void holds_thaw(struct holds *holds, uint64_t revision)
{
	holds_hand_over(holds, revision);
	holds_note_ended(holds, revision);
}

void holds_note_ended(struct holds *holds, uint64_t revision)
{
	scoped_lock(&holds->lock);

	holds->sweep_from = revision_earlier(holds->sweep_from, revision);
}

int holds_copy(struct holds *holds, struct revision_list *freezes, uint64_t *ret_sweep_from)
{
	scoped_lock(&holds->lock);

	if (revisions_copy(&holds->freezes, freezes) < 0)
		return -ENOMEM;
	*ret_sweep_from = holds->sweep_from;
	holds->sweep_from = 0;
	return 0;
}

void holds_promise(struct holds *holds, const struct snapshot *promise)
{
	pthread_mutex_lock(&holds->lock);
	const uint64_t replaced = holds->promise.revision;
	holds->promise = *promise;
	pthread_mutex_unlock(&holds->lock);

	if (replaced != 0)
		holds_thaw(holds, replaced);
}

void holds_take_promise(struct holds *holds, struct snapshot *ret)
{
	scoped_lock(&holds->lock);

	if (holds->promise.label[0] == '\0')
		return;
	*ret = holds->promise;
	holds->promise = (struct snapshot){ 0 };
}

void holds_return_promise(struct holds *holds, const struct snapshot *promise)
{
	pthread_mutex_lock(&holds->lock);
	const bool is_outdated = holds->promise.revision != 0;
	if (!is_outdated)
		holds->promise = *promise;
	pthread_mutex_unlock(&holds->lock);

	if (is_outdated)
		holds_thaw(holds, promise->revision);
}
