#include "journal/changes/pattern.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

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
	if (root_length != NO_GLOB)
		pattern->glob = path_beneath(pattern->path, pattern->root);
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->given);
	free(pattern->path);
	free(pattern->root);
}

bool pattern_matches(const struct pattern *pattern, const char *path)
{
	static const char any_depth[] = "**/";

	if (path_is_within(path, pattern->path))
		return true;
	if (!pattern->glob || !path_is_within(path, pattern->root))
		return false;

	const char *rest = path_beneath(path, pattern->root), *glob = pattern->glob;
	if (!rest[0])
		return false;
	if (fnmatch(glob, rest, FNM_LEADING_DIR) == 0)
		return true;
	return strncmp(glob, any_depth, strlen(any_depth)) == 0 &&
	       fnmatch(glob + strlen(any_depth), rest, FNM_LEADING_DIR) == 0;
}
