/* array.h - fixed and growing arrays. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Makes room for `needed` items in the heap array `items`, whose room is the size_t `capacity`.
 * Gives 0, or -ENOMEM with both unchanged. New room is not cleared.
 */
#define array_reserve(items, capacity, needed) \
	array_grow((void **)&(items), &(capacity), needed, sizeof(typeof(*(items))))

int array_grow(void **items, size_t *capacity, size_t needed, size_t item_size);
