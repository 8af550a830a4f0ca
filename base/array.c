#include "base/array.h"

#include <errno.h>
#include <stdlib.h>

int array_grow(void **items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return 0;

	size_t wanted = *capacity + *capacity / 2 + 4;
	if (wanted < needed)
		wanted = needed;

	void *grown = reallocarray(*items, wanted, item_size);
	if (!grown)
		return -ENOMEM;
	*items = grown;
	*capacity = wanted;
	return 0;
}
