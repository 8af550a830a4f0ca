#include "journal/changes/substitutes.h"

#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "journal/changes/changes.h"

static int compare_substitutes(const void *left, const void *right)
{
	const struct substitute *a = left, *b = right;

	return changes_compare_paths(a->path, b->path);
}

int substitutes_parse(const char *pairs, size_t size, struct substitutes *substitutes)
{
	struct buffer *text = &substitutes->text;

	substitutes->holds = true;
	if (buffer_add(text, pairs, size) < 0)
		return -ENOMEM;
	for (size_t at = 0; at < size; at += strlen(text->data + at) + 1) {
		const char *path = text->data + at;

		at += strlen(path) + 1;
		if (at > size)
			break;
		if (array_reserve(substitutes->items, substitutes->capacity,
				  substitutes->count + 1) < 0)
			return -ENOMEM;
		substitutes->items[substitutes->count++] =
			(struct substitute){ path, text->data + at };
	}
	if (substitutes->count > 1)
		qsort(substitutes->items, substitutes->count, sizeof(struct substitute),
		      compare_substitutes);
	return 0;
}

void substitutes_free(struct substitutes *substitutes)
{
	free(substitutes->items);
	buffer_free(&substitutes->text);
	*substitutes = (struct substitutes){ 0 };
}

const struct substitute *substitutes_within(const struct substitutes *substitutes, const char *path)
{
	size_t first = 0;

	for (size_t end = substitutes->count; first < end;) {
		const size_t middle = first + (end - first) / 2;

		if (changes_compare_paths(substitutes->items[middle].path, path) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	if (first == substitutes->count || !path_is_within(substitutes->items[first].path, path))
		return NULL;
	return &substitutes->items[first];
}
