#include "policy/route/alias.h"

#include <string.h>

#include "base/path.h"
#include "base/relative.h"

static int join(struct buffer *path, const char *dir, const char *rest)
{
	if (buffer_add_string(path, dir) < 0)
		return -ENOMEM;
	return *rest ? path_append(path, rest) : 0;
}

/* The first mount that a lookup of `path` meets on `parent`, or anywhere for NULL. */
static const struct mount_entry *next_mount(const struct mountinfo *mounts,
					    const struct mount_entry *parent, const char *path)
{
	const struct mount_entry *next = NULL;

	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount_entry *mount = &mounts->entries[i];

		/* A lookup starts at its root, and so never meets a mount on top of that. */
		if (parent && (mount->parent_id != parent->id || strcmp(mount->point, "/") == 0))
			continue;
		if (path_is_within(path, mount->point) &&
		    (!next || strlen(mount->point) < strlen(next->point)))
			next = mount;
	}
	return next;
}

/* Follows the tree of mounts as a lookup does, since the deepest mount point may be covered. */
static const struct mount_entry *mount_of(const struct mountinfo *mounts, const char *path)
{
	const struct mount_entry *mount = NULL;

	for (size_t depth = 0; depth < mounts->count; depth++) {
		const struct mount_entry *next = next_mount(mounts, mount, path);

		if (!next)
			break;
		mount = next;
	}
	return mount;
}

/* `place` is a path from the root of the mount's filesystem. */
static int visit_mount(const struct mountinfo *mounts, const struct mount_entry *mount,
		       const char *place, alias_visitor *visit, void *context)
{
	bool shows_all = path_is_within(place, mount->root);
	scoped_buffer alias = { 0 };

	if (!shows_all && !path_is_within(mount->root, place))
		return 0;
	if (join(&alias, mount->point, shows_all ? path_beneath(place, mount->root) : "") < 0)
		return -ENOMEM;
	if (mount_of(mounts, alias.data) != mount)
		return 0;
	return visit(context, alias.data, shows_all ? "" : path_beneath(mount->root, place));
}

int alias_visit(const struct mountinfo *mounts, const char *path, alias_visitor *visit,
		void *context)
{
	const struct mount_entry *home = mount_of(mounts, path);
	scoped_buffer place = { 0 };

	if (!home)
		return 0;

	int r = join(&place, home->root, path_beneath(path, home->point));
	for (size_t i = 0; r >= 0 && i < mounts->count; i++) {
		const struct mount_entry *mount = &mounts->entries[i];

		if (mount != home && mount->device == home->device)
			r = visit_mount(mounts, mount, place.data, visit, context);
	}
	return r;
}
