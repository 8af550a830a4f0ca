#include "overlay/store/holds.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

uint64_t generation_earlier(uint64_t a, uint64_t b)
{
	return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

/* The index of the first that is not before `generation`. */
static size_t position_of(const struct generations *list, uint64_t generation)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle] < generation)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int generations_add(struct generations *list, uint64_t generation)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;

	size_t at = position_of(list, generation);
	memmove(&list->items[at + 1], &list->items[at], (list->count - at) * sizeof(generation));
	list->items[at] = generation;
	list->count++;
	return 0;
}

void generations_remove(struct generations *list, uint64_t generation)
{
	size_t at = position_of(list, generation);

	if (at == list->count || list->items[at] != generation)
		return;
	list->count--;
	memmove(&list->items[at], &list->items[at + 1], (list->count - at) * sizeof(generation));
}

void generations_free(struct generations *list)
{
	free(list->items);
	*list = (struct generations){ 0 };
}

uint64_t generations_oldest(const struct generations *list)
{
	return list->count > 0 ? list->items[0] : 0;
}

uint64_t generations_newest(const struct generations *list)
{
	return list->count > 0 ? list->items[list->count - 1] : 0;
}

bool generations_meet(const struct generations *list, uint64_t first, uint64_t end)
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
	generations_free(&holds->freezes);
	pthread_mutex_destroy(&holds->lock);
}

int holds_freeze(struct holds *holds, uint64_t *ret_generation)
{
	scoped_lock(&holds->lock);
	uint64_t generation = holds->changed ? holds->generation : holds->generation - 1;

	int r = generations_add(&holds->freezes, generation);
	if (r < 0)
		return r;

	holds->newest_freeze = generation;
	holds->generation = generation + 1;
	holds->changed = false;
	*ret_generation = generation;
	return 0;
}

void holds_hand_over(struct holds *holds, uint64_t generation)
{
	scoped_lock(&holds->lock);

	generations_remove(&holds->freezes, generation);
	holds->newest_freeze = generations_newest(&holds->freezes);
}

void holds_thaw(struct holds *holds, uint64_t generation)
{
	holds_hand_over(holds, generation);
	holds_note_ended(holds, generation);
}

/* A snapshot is set before its freeze ends, so reading in this order never misses both. */
bool holds_reach(const struct holds *holds, uint64_t generation)
{
	return holds->newest_freeze >= generation || holds->newest_snapshot >= generation;
}

void holds_note_ended(struct holds *holds, uint64_t generation)
{
	scoped_lock(&holds->lock);

	holds->sweep_from = generation_earlier(holds->sweep_from, generation);
}

int holds_copy(struct holds *holds, struct generations *freezes, uint64_t *ret_sweep_from)
{
	scoped_lock(&holds->lock);

	for (size_t i = 0; i < holds->freezes.count; i++)
		if (generations_add(freezes, holds->freezes.items[i]) < 0)
			return -ENOMEM;
	*ret_sweep_from = holds->sweep_from;
	holds->sweep_from = 0;
	return 0;
}

void holds_promise(struct holds *holds, const struct snapshot *promise)
{
	pthread_mutex_lock(&holds->lock);
	const uint64_t replaced = holds->promise.generation;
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
	const bool is_outdated = holds->promise.generation != 0;
	if (!is_outdated)
		holds->promise = *promise;
	pthread_mutex_unlock(&holds->lock);

	if (is_outdated)
		holds_thaw(holds, promise->generation);
}
