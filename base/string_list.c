#include "base/string_list.h"

#include <string.h>

#include "base/array.h"

const char *string_list_add(struct string_list *list, const char *text)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return NULL;

	char *copy = strdup(text);
	if (copy)
		list->items[list->count++] = copy;
	return copy;
}

void string_list_free(struct string_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct string_list){ 0 };
}
