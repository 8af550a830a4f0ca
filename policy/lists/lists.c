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

static int compare_key(const void *key, const void *entry)
{
	return strcmp(key, ((const struct list_entry *)entry)->key);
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
		if (*at != '-' && *at != '.' && *at != '_')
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
	for (size_t i = 0; i < length; i++)
		at[i] = lower(name[i]);
	at[length] = '\0';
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

static bool matches(const char *pattern, const char *text, size_t length)
{
	char copy[2 * NAME_MAX + 2];

	if (length >= sizeof(copy))
		return false;
	*(char *)mempcpy(copy, text, length) = '\0';
	return fnmatch(pattern, copy, FNM_CASEFOLD | FNM_PATHNAME) == 0;
}

static const struct list_entry *find_pattern(const struct list *list, const char *text,
					     size_t length)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (length < 2)
		return NULL;

	for (size_t word = 0; word < SIEVE_WORDS; word++) {
		const uint64_t(*bits)[32] = list->sieve->bits[word];

		for (uint64_t left = bits[0][bytes[0] % 32] & bits[1][bytes[1] % 32] &
				     bits[2][bytes[length - 2] % 32] &
				     bits[3][bytes[length - 1] % 32];
		     left; left &= left - 1) {
			const struct list_entry *pattern =
				&list->entries[word * 64 + (size_t)__builtin_ctzll(left)];

			if (length >= pattern->shortest && matches(pattern->text, text, length))
				return pattern;
		}
	}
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

enum home_kind ending_list_find(const char *path)
{
	const char *name = strrchr(path, '/'), *dir = memrchr(path, '/', (size_t)(name - path));
	const struct list_entry *pattern = find_pattern(&ending_list, name + 1, strlen(name + 1));

	if (!pattern && dir)
		pattern = find_pattern(&ending_list, dir + 1, strlen(dir + 1));
	return pattern ? pattern->kind : HOME_DOCUMENT;
}
