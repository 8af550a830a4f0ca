#include "policy/lists/lists.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Above the longest entry, with room for one more name. */
#define KEY_SIZE (128 + NAME_MAX)

struct home_search {
	struct home_finding found;
	char key[KEY_SIZE];
	size_t key_length;
};

static char lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* In the order of the table, whatever the locale. */
static int compare_key(const void *key, const void *entry)
{
	const char *a = key, *b = ((const struct list_entry *)entry)->text;

	for (; *a && lower(*a) == lower(*b); a++)
		b++;
	return (unsigned char)lower(*a) - (unsigned char)lower(*b);
}

static const struct list_entry *find_key(const char *key)
{
	return bsearch(key, home_list.entries, home_list.count, sizeof(*home_list.entries),
		       compare_key);
}

/* `name` ends the key. Tries "NAME*" for each place at which a suffix could begin. */
static const struct list_entry *find_with_suffix(char *key, char *name)
{
	const struct list_entry *entry = NULL;

	for (char *at = name + strlen(name); !entry && --at > name;) {
		if (!strchr("-._", *at))
			continue;
		strcpy(at, "*");
		entry = find_key(key);
	}
	return entry;
}

/* Takes one more name into the search, and returns whether a further one could matter. */
static bool descend(struct home_search *search, const char *name, size_t length, size_t offset)
{
	const bool is_first = search->key_length == 0;
	char *at = search->key + search->key_length;

	if (!is_first)
		*at++ = '/';
	length = length < NAME_MAX ? length : NAME_MAX;
	*(char *)mempcpy(at, name, length) = '\0';
	search->key_length = (size_t)(at - search->key) + length;

	const struct list_entry *entry = find_key(search->key) ?: find_with_suffix(search->key, at);
	const enum home_kind kind = entry ? entry->kind : HOME_UNKNOWN;
	if (kind > HOME_WAY || kind == HOME_DOCUMENT || search->found.kind == HOME_WAY) {
		search->found.kind = !entry && is_first && name[0] != '.' ? HOME_DOCUMENT : kind;
		search->found.length = offset;
	}
	search->found.entry = entry;
	return entry && entry->has_children;
}

struct home_finding home_list_find(const char *start, const char *rest)
{
	struct home_search search;
	bool goes_on = true;
	const char *at;

	search.found = (struct home_finding){ HOME_WAY };
	search.key_length = 0;
	for (at = start; goes_on && *at; at += *at == '/') {
		const char *name = at;

		at = strchrnul(name, '/');
		goes_on = descend(&search, name, (size_t)(at - name), 0);
	}
	if (*at)
		search.found.entry = NULL;
	for (at = rest; goes_on && *at && at[1];) {
		const char *name = at + 1;

		at = strchrnul(name, '/');
		goes_on = descend(&search, name, (size_t)(at - name), (size_t)(at - rest));
	}
	if (*at && at[1])
		search.found.entry = NULL;
	return search.found;
}

/* Every name of a path outside the workspace is asked about, so most must fail in a few steps. */
static bool may_match(const struct list_entry *pattern, const char *name, size_t length)
{
	const char *text = pattern->text;

	if (text[0] != '*')
		return lower(text[0]) == lower(name[0]) && lower(text[1]) == lower(name[1]);
	if (pattern->tail_length == 0)
		return memchr(name, text[1], length);
	return length >= pattern->tail_length &&
	       lower(name[length - pattern->tail_length]) ==
		       lower(text[strlen(text) - pattern->tail_length]);
}

static const struct list_entry *find_pattern(const struct list *list, const char *name,
					     size_t length)
{
	char copy[NAME_MAX + 1];

	length = length < NAME_MAX ? length : NAME_MAX;
	*(char *)mempcpy(copy, name, length) = '\0';
	list_each(*list,
		  pattern) if (length > 0 && may_match(pattern, copy, length) &&
			       fnmatch(pattern->text, copy, FNM_CASEFOLD) == 0) return pattern;
	return NULL;
}

enum name_kind name_list_find(const char *name, size_t length)
{
	const struct list_entry *pattern = find_pattern(&name_list, name, length);

	return pattern ? pattern->kind : NAME_PUBLIC;
}

bool login_list_has(const char *name, size_t length)
{
	return find_pattern(&login_list, name, length);
}

bool private_list_has(const char *path)
{
	for (const char *slash = path; *slash; slash = strchrnul(slash + 1, '/'))
		if (find_pattern(&private_list, slash + 1, strcspn(slash + 1, "/")))
			return true;
	return false;
}

bool system_list_has(const char *path)
{
	const char *name = strrchr(path, '/') + 1;

	return strstr(path, "/etc/") && find_pattern(&system_list, name, strlen(name));
}
