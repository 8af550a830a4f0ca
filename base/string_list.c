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

bool string_list_has(const struct string_list *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void string_list_sort_unique(struct string_list *list)
{
	size_t kept = 0;

	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare_strings);
	for (size_t i = 0; i < list->count; i++) {
		if (kept > 0 && strcmp(list->items[kept - 1], list->items[i]) == 0)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
}

bool string_list_has_sorted(const struct string_list *list, const char *text)
{
	return list->count > 0 &&
	       bsearch(&text, list->items, list->count, sizeof(char *), compare_strings);
}

int string_list_terminate(struct string_list *list)
{
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count] = NULL;
	return 0;
}

void string_list_free(struct string_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct string_list){ 0 };
}
