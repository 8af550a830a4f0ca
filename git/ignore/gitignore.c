#include "git/ignore/gitignore.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct gitignore_rule {
	const char *names, *end; /* a glob for each name, each ending in a NUL */
	bool negated, only_directories, anchored;
};

struct gitignore {
	const struct gitignore *outer;
	size_t dir_length;
	struct buffer text;
	struct gitignore_rule *rules;
	size_t count, capacity;
	int flags; /* for fnmatch() */
};

/* A space that follows a backslash stays. */
static char *trim_end(char *line)
{
	char *end = line, *at = line;
	size_t length = strlen(line);

	if (length > 0 && line[length - 1] == '\r')
		line[length - 1] = '\0';
	while (*at) {
		bool kept = *at != ' ';

		at += *at == '\\' && at[1] ? 2 : 1;
		if (kept)
			end = at;
	}
	*end = '\0';
	return end;
}

static bool parse_rule(char *line, struct gitignore_rule *ret)
{
	char *end = trim_end(line);

	if (line[0] == '#')
		return false;
	ret->negated = line[0] == '!';
	line += ret->negated;
	ret->only_directories = end > line && end[-1] == '/';
	end -= ret->only_directories;
	*end = '\0';
	ret->anchored = strchr(line, '/');
	line += line[0] == '/';
	for (char *at = line; at < end; at++)
		if (*at == '/')
			*at = '\0';
	ret->names = line;
	ret->end = end + 1;
	return end > line;
}

int gitignore_parse(struct buffer *text, size_t dir_length, const struct gitignore *outer,
		    struct gitignore **ret)
{
	struct gitignore *rules = malloc(sizeof(*rules));

	if (!rules)
		return -ENOMEM;
	*rules = (struct gitignore){ outer, dir_length, *text, .flags = outer ? outer->flags : 0 };
	*text = (struct buffer){ 0 };

	char *rest = rules->text.data;
	if (rest)
		rest += byte_order_mark_length(rest);
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		if (array_reserve(rules->rules, rules->capacity, rules->count + 1) < 0) {
			gitignore_free(rules);
			return -ENOMEM;
		}
		rules->count += parse_rule(line, &rules->rules[rules->count]);
	}
	*ret = rules;
	return 0;
}

void gitignore_free(struct gitignore *rules)
{
	if (!rules)
		return;
	buffer_free(&rules->text);
	free(rules->rules);
	free(rules);
}

void gitignore_set_case(struct gitignore *rules, enum gitignore_case how)
{
	rules->flags = how == GITIGNORE_FOLDED ? FNM_CASEFOLD : 0;
}

static bool first_name_matches(const char *glob, const char *path, int flags)
{
	char name[NAME_MAX + 1];

	(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(path, "/"), path);
	return fnmatch(glob, name, flags) == 0;
}

static const char *after_name(const char *path)
{
	path = strchrnul(path, '/');
	return *path ? path + 1 : path;
}

/* "**" takes any number of names. After a mismatch, the latest one takes one more. */
static bool anchored_matches(const struct gitignore_rule *rule, const char *path, int flags)
{
	const char *glob = rule->names, *retry_glob = NULL, *retry_path = NULL;

	while (*path) {
		if (glob < rule->end && strcmp(glob, "**") == 0) {
			retry_glob = glob += sizeof("**");
			retry_path = path;
			if (glob == rule->end)
				return true;
		} else if (glob < rule->end && first_name_matches(glob, path, flags)) {
			glob += strlen(glob) + 1;
			path = after_name(path);
		} else if (retry_glob) {
			glob = retry_glob;
			path = retry_path = after_name(retry_path);
		} else {
			return false;
		}
	}
	return glob == rule->end;
}

bool gitignore_matches(const struct gitignore *rules, const char *path, enum gitignore_type type)
{
	const char *name = strrchr(path, '/') + 1;

	for (; rules; rules = rules->outer) {
		const char *rest = path + rules->dir_length;

		for (size_t i = rules->count; i-- > 0;) {
			const struct gitignore_rule *rule = &rules->rules[i];

			if (rule->only_directories && type != GITIGNORE_DIRECTORY)
				continue;
			if (rule->anchored
				    ? anchored_matches(rule, rest + (*rest == '/'), rules->flags)
				    : fnmatch(rule->names, name, rules->flags) == 0)
				return !rule->negated;
		}
	}
	return false;
}
