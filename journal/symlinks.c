#include "journal/symlinks.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "journal/content.h"

#define LINKS_FOLLOWED_MAX 40 /* as in the kernel: beyond it, the link leads nowhere */

/* The record of the deepest directory above `path` that has one. */
static const struct change *nearest_record(const struct change_list *list, const char *path)
{
	scoped_free char *above = strdup(path);

	for (char *slash; above && (slash = strrchr(above, '/')) != above;) {
		*slash = '\0';

		const struct change *change = changes_find(list, above);
		if (change)
			return change;
	}
	return above ? list->records[0] : NULL;
}

static int read_untouched_link(const struct change_list *list, const char *path,
			       struct buffer *target)
{
	const struct change *above = nearest_record(list, path);
	scoped_buffer origin = { 0 };
	struct stat st;

	if (!above)
		return -ENOMEM;
	if (!S_ISDIR(above->after.mode) || !above->after.origin)
		return 0;
	if (buffer_add_string(&origin, above->after.origin) < 0 ||
	    path_append(&origin, path_beneath(path, above->path)) < 0)
		return -ENOMEM;

	scoped_fd fd = path_open(AT_FDCWD, origin.data, O_PATH, 0);
	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISLNK(st.st_mode))
		return 0;

	struct change_side side = content_of_host(origin.data, &st);
	return content_read(list, &side, PATH_MAX, target);
}

/* Leaves `target` empty if the session has no symlink there. */
static int read_link(const struct change_list *list, const char *path, struct buffer *target)
{
	const struct change *change = changes_find(list, path);

	if (!change)
		return read_untouched_link(list, path, target);
	return S_ISLNK(change->after.mode) ? content_read(list, &change->after, PATH_MAX, target)
					   : 0;
}

/* Moves names from `rest` to `reached`. Returns 1 at a link, having put its target in `rest`. */
static int walk_to_link(const struct change_list *list, struct buffer *reached, struct buffer *rest)
{
	char *names = rest->data;

	if (names[0] == '/')
		buffer_truncate(reached, 1);
	for (const char *name = strsep(&names, "/"); name; name = strsep(&names, "/")) {
		scoped_buffer target = { 0 };

		if (strcmp(name, "..") == 0)
			path_go_up(reached);
		if (!path_is_name(name))
			continue;

		int r = path_append(reached, name) ?: read_link(list, reached->data, &target);
		if (r < 0)
			return r;
		if (target.size == 0)
			continue;
		if (names && buffer_printf(&target, "/%s", names) < 0)
			return -ENOMEM;
		path_go_up(reached);
		buffer_truncate(rest, 0);
		return buffer_add_string(rest, target.data) ?: 1;
	}
	return 0;
}

int symlink_leaves_workspace(const struct change_list *list, const char *path, const char *target)
{
	scoped_buffer reached = { 0 };
	scoped_buffer rest = { 0 };

	if (buffer_add_string(&reached, path) < 0 || buffer_add_string(&rest, target) < 0)
		return -ENOMEM;
	path_go_up(&reached);
	for (int links = 0; links < LINKS_FOLLOWED_MAX; links++) {
		int r = walk_to_link(list, &reached, &rest);

		if (r <= 0)
			return r < 0 ? r : !path_is_within(reached.data, list->source.workspace);
	}
	return 0;
}
