#include "sandbox/common/views.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/common/mount.h"

bool mount_is_view_of(const struct mount_entry *mount, uid_t user)
{
	static const char key[] = ",user_id=";
	const char *owner = strstr(mount->super_options, key);

	return strcmp(mount->type, "fuse." VIEW_SUBTYPE) == 0 && owner &&
	       strtoul(owner + strlen(key), NULL, 10) == user;
}

/* Whether a mount other than `way` lies on `base`, at or above `point`. */
static bool is_diverted(const struct mountinfo *mounts, const struct mount_entry *base,
			const struct mount_entry *way, const char *point)
{
	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount_entry *other = &mounts->entries[i];

		if (other->parent_id == base->id && other != base && other != way &&
		    strcmp(other->point, "/") != 0 && path_is_within(point, other->point))
			return true;
	}
	return false;
}

/* Whether a path leads to it. The root may be listed as its own parent. */
static bool is_exposed(const struct mountinfo *mounts, const struct mount_entry *view)
{
	const struct mount_entry *way = NULL, *base = view;

	for (; base && base != way; way = base, base = mountinfo_find(mounts, base->parent_id))
		if (is_diverted(mounts, base, way, (way ?: view)->point))
			return false;
	return true;
}

static int cover(const struct mount_entry *view)
{
	scoped_fd mount_fd =
		mount_new("tmpfs", "tmpfs", "mode=555", MOUNT_INERT | MOUNT_ATTR_RDONLY);

	return mount_fd < 0 ? mount_fd : mount_attach(mount_fd, AT_FDCWD, view->point);
}

/* Returns how many were exposed. */
static int cover_exposed(uid_t user, struct error *err)
{
	scoped_mountinfo mounts = { 0 };
	int count = 0;

	int r = mountinfo_load(&mounts);
	if (r < 0)
		return error_set(err, r, "read the list of mounts: %m");

	/* The latest first: a view may have been mounted inside an earlier one. */
	for (size_t i = mounts.count; i-- > 0;) {
		const struct mount_entry *mount = &mounts.entries[i];

		if (!mount_is_view_of(mount, user) || !is_exposed(&mounts, mount))
			continue;

		r = cover(mount);
		if (r < 0) {
			error_because(err, "view_in_the_way");
			return error_set(err, r, "hide the session that is mounted on '%s': %m",
					 mount->point);
		}
		count++;
	}
	return count;
}

/* Covering goes by path, which a rename can change. Only the kernel's list tells that it worked. */
int views_cover(uid_t user, struct error *err)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_set(err, errno, "stop following the host's mounts: %m");

	int r = cover_exposed(user, err);
	if (r > 0)
		r = cover_exposed(user, err);
	if (r <= 0)
		return r;
	error_because(err, "view_moved");
	return error_set(err, EAGAIN, "a session's mount moved while it was being hidden");
}
