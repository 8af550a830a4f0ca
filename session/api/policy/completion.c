#include "session/api/policy/completion.h"

#include <glob.h>
#include <string.h>

#include "policy/load/resolve.h"

static int add_pattern(struct buffer *pattern, const char *start)
{
	for (const char *at = start; *at; at++)
		if (buffer_printf(pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at) < 0)
			return -ENOMEM;
	return buffer_add_string(pattern, "*/");
}

static int list_directories(const char *start, struct string_list *directories)
{
	scoped_buffer pattern = { 0 };
	scoped(globfree) glob_t found = { 0 };

	if (add_pattern(&pattern, start) < 0 || glob(pattern.data, 0, NULL, &found) == GLOB_NOSPACE)
		return -ENOMEM;
	for (size_t i = 0; i < found.gl_pathc && directories->count < COMPLETIONS_MAX; i++) {
		const char *path = found.gl_pathv[i];
		const char *name = path + (strrchr(start, '/') - start);

		if (strcmp(name, "/./") != 0 && strcmp(name, "/../") != 0 &&
		    !string_list_add(directories, path))
			return -ENOMEM;
	}
	return 0;
}

int api_complete_path(const char *typed, struct completion *result, struct error *err)
{
	scoped_buffer absolute = { 0 };

	if (resolve_absolute(typed, NULL, &absolute, err) < 0)
		return error_result(err);

	const int r = resolve_path(absolute.data, RESOLVE_ALL, &result->resolved);
	if (r < 0)
		return error_set(err, r, "resolve '%s': %m", absolute.data);
	result->exists = access(result->resolved.data, F_OK) == 0;
	return list_directories(absolute.data, &result->directories) < 0 ? error_no_memory(err) : 0;
}

void completion_free(struct completion *result)
{
	buffer_free(&result->resolved);
	string_list_free(&result->directories);
}
