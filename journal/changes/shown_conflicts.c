/* Which conflicts the user has been shown. */
#include <string.h>

#include "journal/changes/shown_file.h"

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A stamp has no slash, so it and the path can be told apart again. */
static int add_key(struct string_list *keys, const char *path, const char *stamp)
{
	scoped_buffer key = { 0 };

	return buffer_printf(&key, "%s%s", stamp, path) == 0 && string_list_add(keys, key.data)
		       ? 0
		       : -ENOMEM;
}

int shown_conflicts_load(int session_fd, uint64_t revision, struct shown_conflicts *shown)
{
	scoped_shown_reader record = { 0 };

	(void)shown_reader_open(session_fd, shown_conflicts_name(revision), &record);
	for (struct shown_item item; shown_read(&record, &item);)
		if (add_key(&shown->keys, item.path, item.facts) < 0)
			return -ENOMEM;
	shown->loaded = shown->keys.count;
	if (shown->loaded > 0)
		qsort(shown->keys.items, shown->loaded, sizeof(char *), compare_strings);
	return 0;
}

bool shown_conflicts_have(const struct shown_conflicts *shown, const char *path, const char *stamp)
{
	scoped_buffer key = { 0 };

	return shown->loaded > 0 && buffer_printf(&key, "%s%s", stamp, path) == 0 &&
	       bsearch(&key.data, shown->keys.items, shown->loaded, sizeof(char *),
		       compare_strings);
}

int shown_conflicts_add(struct shown_conflicts *shown, const char *path, const char *stamp)
{
	return shown_conflicts_have(shown, path, stamp) ? 0 : add_key(&shown->keys, path, stamp);
}

int shown_conflicts_save(int session_fd, uint64_t revision, const struct shown_conflicts *shown)
{
	scoped_shown_writer writer = { -1 };

	if (shown->keys.count == shown->loaded)
		return 0;

	int r = shown_writer_open(session_fd, &writer);
	for (size_t i = 0; r == 0 && i < shown->keys.count; i++) {
		const char *key = shown->keys.items[i], *path = strchr(key, '/');
		struct shown_facts stamp;

		(void)snprintf(stamp.text, sizeof(stamp.text), "%.*s", (int)(path - key), key);
		shown_write(&writer, &(struct shown_item){ stamp.text, path, "" });
	}
	return r ?: shown_writer_save(&writer, shown_conflicts_name(revision));
}

void shown_conflicts_free(struct shown_conflicts *shown)
{
	string_list_free(&shown->keys);
}
