#include "base/relative.h"

#include <string.h>

#include "base/path.h"

const char *path_beneath(const char *path, const char *dir)
{
	const char *rest = path + strlen(dir);

	return *rest == '/' ? rest + 1 : rest;
}

int path_add_relative(struct buffer *out, const char *path, const char *dir)
{
	scoped_buffer way = { 0 };
	scoped_free char *above = strdup(dir);

	if (!above)
		return -ENOMEM;
	while (!path_is_within(path, above)) {
		*strrchr(above, '/') = '\0';
		if (path_append(&way, "..") < 0)
			return -ENOMEM;
	}

	const char *rest = path_beneath(path, above);
	if (rest[0] && path_append(&way, rest) < 0)
		return -ENOMEM;
	return buffer_add_string(out, way.size > 0 ? way.data : ".");
}

void path_go_up(struct buffer *path)
{
	size_t slash = (size_t)(strrchr(path->data, '/') - path->data);

	buffer_truncate(path, slash > 0 ? slash : 1);
}
