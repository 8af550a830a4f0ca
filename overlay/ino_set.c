#include "overlay/ino_set.h"

#include "base/array.h"

int ino_set_add(struct ino_set *set, uint64_t ino)
{
	if (set->count > 0 && set->inos[set->count - 1] == ino)
		return 0;
	if (array_reserve(set->inos, set->capacity, set->count + 1) < 0)
		return -ENOMEM;
	set->inos[set->count++] = ino;
	return 0;
}

static int compare(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

void ino_set_sort(struct ino_set *set)
{
	if (set->count > 0)
		qsort(set->inos, set->count, sizeof(*set->inos), compare);
}

bool ino_set_has(const struct ino_set *set, uint64_t ino)
{
	return set->count > 0 && bsearch(&ino, set->inos, set->count, sizeof(ino), compare);
}

void ino_set_free(struct ino_set *set)
{
	free(set->inos);
	*set = (struct ino_set){ 0 };
}
