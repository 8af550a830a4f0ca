#include "journal/changes/symlinks.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "journal/changes/content.h"
#include "journal/changes/sources.h"
#include "policy/load/resolve.h"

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

	scoped_fd fd = path_open_stat(AT_FDCWD, origin.data, &st);
	if (fd < 0 || !S_ISLNK(st.st_mode))
		return 0;

	struct change_side side = content_of_host(origin.data, &st);
	return content_read(list, &side, PATH_MAX, target);
}

struct link_walk {
	const struct change_list *list;
	bool (*goes_to_host)(const struct change *change, const void *context); /* may be NULL */
	const void *context;
	bool needs_session;
};

/* Leaves `target` empty if the session has no symlink there. */
static int read_link(void *context, const char *path, struct buffer *target)
{
	struct link_walk *way = context;
	const struct change *change = changes_find(way->list, path);
	struct stat st;

	if (!change)
		return read_untouched_link(way->list, path, target);
	if (way->goes_to_host && change->after.mode && change->place != PLACE_WORKSPACE &&
	    !way->goes_to_host(change, way->context) && lstat(path, &st) < 0)
		way->needs_session = true;
	return S_ISLNK(change->after.mode)
		       ? content_read(way->list, &change->after, PATH_MAX, target)
		       : 0;
}

static int follow(struct link_walk *way, const char *path, const char *target, struct buffer *end)
{
	const struct link_reader links = { read_link, way };
	const int dir_length = target[0] == '/' ? 0 : (int)(strrchr(path, '/') - path);
	scoped_buffer written = { 0 };

	return buffer_printf(&written, "%.*s/%s", dir_length, path, target)
		       ?: resolve_with(&links, written.data, end);
}

/* As a virtual environment links to its interpreter: nothing can be read or spoilt that way. */
static bool is_link_to_program(const struct change_list *list, const char *path, const char *end)
{
	const struct change *change = changes_find(list, end);
	const uint32_t open_to_all = S_IROTH | S_IXOTH;
	struct stat st;

	return name_is_one_of(path, NAMES("*/bin/*")) && !(change && change->kind != CHANGE_NONE) &&
	       lstat(end, &st) == 0 && S_ISREG(st.st_mode) &&
	       (st.st_mode & open_to_all) == open_to_all &&
	       (st.st_uid == 0 || name_is_one_of(end, NAMES("*/bin/python*")));
}

int symlink_leaves_workspace(const struct change_list *list, const char *path, const char *target)
{
	scoped_buffer end = { 0 };

	int r = follow(&(struct link_walk){ list }, path, target, &end);
	if (r < 0)
		return r == -ELOOP ? 0 : r; /* a loop leads nowhere */
	return !path_is_within(end.data, list->source.workspace) &&
	       !is_link_to_program(list, path, end.data);
}

int symlink_find_end(const struct change_list *list, const struct change *link, struct buffer *end)
{
	scoped_buffer target = { 0 };

	return content_read(list, &link->after, PATH_MAX, &target)
		       ?: follow(&(struct link_walk){ list }, link->path, target.data, end);
}

int symlink_needs_session(const struct change_list *list, const struct change *link,
			  bool (*goes_to_host)(const struct change *change, const void *context),
			  const void *context)
{
	struct link_walk way = { list, goes_to_host, context };
	scoped_buffer target = { 0 };
	scoped_buffer end = { 0 };

	int r = content_read(list, &link->after, PATH_MAX, &target)
			?: follow(&way, link->path, target.data, &end);
	return r < 0 && r != -ELOOP && r != -ESTALE && r != -EACCES ? r : way.needs_session;
}
