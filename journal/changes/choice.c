#include "journal/changes/choice.h"

#include <string.h>

#include "base/array.h"

struct chosen *choice_add(struct choice *choice)
{
	if (array_reserve(choice->items, choice->capacity, choice->count + 1) < 0)
		return NULL;
	choice->items[choice->count] = (struct chosen){ 0 };
	return &choice->items[choice->count++];
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(((const struct chosen *)a)->path, ((const struct chosen *)b)->path);
}

static bool is_plain(const struct chosen *chosen)
{
	return !chosen->hunks && !chosen->decisions && !chosen->resolution;
}

int choice_sort(struct choice *choice, struct error *err)
{
	if (choice->count > 0)
		qsort(choice->items, choice->count, sizeof(struct chosen), compare_items);
	for (size_t i = 1; i < choice->count; i++) {
		const struct chosen *a = &choice->items[i - 1], *b = &choice->items[i];

		if (compare_items(a, b) == 0 && !(is_plain(a) && is_plain(b)))
			return error_set(err, EINVAL, "'%s' is listed twice", a->path);
	}
	return 0;
}

void choice_free(struct choice *choice)
{
	for (size_t i = 0; i < choice->count; i++) {
		struct chosen *chosen = &choice->items[i];

		for (size_t k = 0; k < chosen->decision_count; k++)
			buffer_free(&chosen->decisions[k].text);
		free(chosen->decisions);
		free(chosen->stamp);
		free(chosen->hunks);
		free(chosen->path);
	}
	free(choice->items);
	*choice = (struct choice){ 0 };
}

const struct chosen *choice_find(const struct choice *choice, const char *path)
{
	const struct chosen key = { .path = (char *)path };

	if (!choice || choice->count == 0)
		return NULL;
	return bsearch(&key, choice->items, choice->count, sizeof(key), compare_items);
}

int choice_check(const struct choice *choice, const struct change_list *list, struct error *err)
{
	for (size_t i = 0; choice && i < choice->count; i++) {
		const struct change *change = changes_find(list, choice->items[i].path);

		/* The top of a tree that is in conflict as a whole need not have changed. */
		if (!change || (change->kind == CHANGE_NONE && !choice->items[i].resolution)) {
			error_because(err, "chosen_unchanged");
			return error_set(err, ENOENT, "'%s' has no change", choice->items[i].path);
		}
	}
	return 0;
}
