/* string_list.h - a growing list of strings, which it owns. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/scope.h"

struct string_list {
	char **items;
	size_t count, capacity;
};

/* Adds a copy, and returns it; NULL if memory ran out. */
const char *string_list_add(struct string_list *list, const char *text);

bool string_list_has(const struct string_list *list, const char *text);

/* Sorts by bytes, and keeps one of each. */
void string_list_sort_unique(struct string_list *list);
bool string_list_has_sorted(const struct string_list *list, const char *text);

/* Puts a NULL after the last item, as execve() wants, until more is added. 0 or -ENOMEM. */
int string_list_terminate(struct string_list *list);

/* Leaves an empty list. */
void string_list_free(struct string_list *list);
#define scoped_string_list scoped(string_list_free) struct string_list
