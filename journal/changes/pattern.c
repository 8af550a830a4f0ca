#include "journal/changes/pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/relative.h"

#define NO_GLOB SIZE_MAX

/* The shell's $PWD may lead to the current directory through symlinks. No others are followed. */
static int follow_link_towards(struct buffer *path, const char *directory)
{
	scoped_free char *real = realpath(path->data, NULL);

	if (!real || !path_is_within(directory, real))
		return 0;
	buffer_truncate(path, 0);
	return buffer_add_string(path, real);
}

static int add_names(struct buffer *path, char *names, const char *directory, size_t *root_length)
{
	bool arrived = names[0] != '/';

	for (const char *name = strsep(&names, "/"); name; name = strsep(&names, "/")) {
		if (strcmp(name, "..") == 0)
			path_go_up(path);
		if (*root_length != NO_GLOB && *root_length >= path->size)
			*root_length = NO_GLOB;
		if (!name[0] || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;

		if (*root_length == NO_GLOB && strpbrk(name, "*?[\\"))
			*root_length = path->size;
		arrived = arrived || *root_length != NO_GLOB || strcmp(path->data, directory) == 0;
		if (path_append(path, name) < 0 ||
		    (!arrived && follow_link_towards(path, directory) < 0))
			return -ENOMEM;
	}
	return 0;
}

int pattern_parse(const char *directory, const char *text, struct pattern *pattern,
		  struct error *err)
{
	scoped_buffer path = { 0 };
	scoped_free char *names = strdup(text);
	size_t root_length = NO_GLOB;

	if (!text[0]) {
		error_because(err, "empty_path");
		return error_set(err, EINVAL, "an empty string is not a path");
	}
	if (!names || buffer_add_string(&path, text[0] == '/' ? "/" : directory) < 0 ||
	    add_names(&path, names, directory, &root_length) < 0)
		return error_no_memory(err);

	pattern->given = strdup(text);
	pattern->path = strdup(path.data);
	pattern->root = strndup(path.data, MIN(root_length, path.size));
	if (!pattern->given || !pattern->path || !pattern->root)
		return error_no_memory(err);
	if (root_length == NO_GLOB)
		return 0;
	pattern->glob = path_beneath(pattern->path, pattern->root);
	if (!strstr(pattern->glob, "**/"))
		return 0;
	if (glob_check(pattern->glob, err) < 0)
		return error_result(err);
	pattern->any_depth = glob_new(pattern->glob, GLOB_EXACT);
	return pattern->any_depth ? 0 : error_no_memory(err);
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->given);
	free(pattern->path);
	free(pattern->root);
	free(pattern->any_depth);
}

static bool matches_by_names(const struct glob *glob, const char *path)
{
	char name[NAME_MAX + 1];

	for (uint64_t state = glob_start(glob); state && *path; path += *path == '/') {
		const size_t length = strcspn(path, "/");

		(void)snprintf(name, sizeof(name), "%.*s", (int)length, path);
		state = glob_step(glob, state, name);
		if (glob_matched(glob, state))
			return true;
		path += length;
	}
	return false;
}

bool pattern_matches(const struct pattern *pattern, const char *path)
{
	if (path_is_within(path, pattern->path))
		return true;
	if (!pattern->glob || !path_is_within(path, pattern->root))
		return false;

	const char *rest = path_beneath(path, pattern->root);
	return rest[0] && (fnmatch(pattern->glob, rest, FNM_LEADING_DIR) == 0 ||
			   (pattern->any_depth && matches_by_names(pattern->any_depth, rest)));
}
