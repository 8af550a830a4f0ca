#include "sandbox/init/binds.h"

#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/child.h"
#include "base/mountinfo.h"
#include "base/path.h"
#include "sandbox/common/mount.h"
#include "sandbox/common/packet.h"
#include "sandbox/common/views.h"
#include "sandbox/init/holders.h"

struct bind {
	char *path;
	uint64_t mount_id;
};

/* A mount can be copied only with privilege over the namespace that it is in. */
static int copy_in_helper(int user_namespace_fd, const char *path, mode_t type, int *ret_mount_fd,
			  struct error *err)
{
	unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
	const uid_t user = getuid();
	struct stat st;

	if (setns(user_namespace_fd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
		return error_set(err, errno, "join the session's user namespace: %m");
	if (views_cover(user, err) < 0)
		return error_result(err);

	scoped_fd fd = path_open_stat(AT_FDCWD, path, &st);
	if (fd < 0)
		return error_set(err, fd, "%m");
	if ((st.st_mode & S_IFMT) != type)
		return error_set(err, type == S_IFDIR ? ENOTDIR : ENOTSOCK, "it is not a %s",
				 type == S_IFDIR ? "directory" : "socket");
	if (type == S_IFSOCK)
		attributes |= MOUNT_ATTR_RDONLY; /* which does not stop connect() */

	*ret_mount_fd = mount_copy(fd, "", attributes);
	return *ret_mount_fd < 0 ? error_set(err, *ret_mount_fd, "copy its mount: %m") : 0;
}

int binds_copy_from_host(int user_namespace_fd, const char *path, mode_t type, int *ret_mount_fd,
			 struct error *err)
{
	scoped_fd own_end = -1;
	scoped_fd helper_end = -1;

	int r = packet_pair(&own_end, &helper_end);
	pid_t pid = r < 0 ? -1 : fork();
	if (pid < 0)
		return error_set(err, r < 0 ? r : errno, "start a helper: %m");
	if (pid == 0) {
		int mount_fd = -1;

		r = copy_in_helper(user_namespace_fd, path, type, &mount_fd, err);
		(void)packet_answer(helper_end, r, mount_fd, err);
		_exit(EXIT_SUCCESS);
	}

	close_fd_at(&helper_end);
	r = packet_await_done(own_end, "the helper", ret_mount_fd, err);
	(void)child_wait(pid);
	return r;
}

static int get_mount_id(int fd, uint64_t *ret)
{
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st) < 0)
		return negative_errno();
	*ret = st.stx_mnt_id;
	return 0;
}

static void forget(struct binds *binds, const char *path)
{
	size_t kept = 0;

	for (size_t i = 0; i < binds->count; i++) {
		if (path_is_within(binds->items[i].path, path))
			free(binds->items[i].path);
		else
			binds->items[kept++] = binds->items[i];
	}
	binds->count = kept;
}

static void detach_replaced(struct binds *binds, const char *path)
{
	for (size_t i = 0; i < binds->count; i++) {
		if (strcmp(binds->items[i].path, path) != 0)
			continue;
		if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
			forget(binds, path);
		return;
	}
}

int binds_attach(struct binds *binds, int mount_fd, const char *path, struct error *err)
{
	scoped_free char *copy = strdup(path);
	uint64_t mount_id = 0;

	if (!copy || array_reserve(binds->items, binds->capacity, binds->count + 1) < 0)
		return error_no_memory(err);

	detach_replaced(binds, path);

	int r = get_mount_id(mount_fd, &mount_id) ?: mount_attach(mount_fd, AT_FDCWD, path);
	if (path_leads_nowhere(r) || r == -EINVAL) {
		error_because(err, "mount_point_gone");
		return error_set(err, r, "the session has removed or replaced it");
	}
	if (r < 0)
		return error_set(err, r, "mount it in the session: %m");
	binds->items[binds->count++] = (struct bind){ take_ptr(copy), mount_id };
	return 0;
}

/* The mounts that one call removes, each after the one that it is mounted on. */
struct bind_removal {
	struct mountinfo mounts;
	struct doomed *items;
	size_t count, capacity;
};

struct doomed {
	const struct mount_entry *mount;
	int fd;	     /* of its root; -1 where another mount covers that */
	bool sealed; /* made read-only by this call */
};

static void removal_free(struct bind_removal *removal)
{
	for (size_t i = 0; i < removal->count; i++)
		close_fd_at(&removal->items[i].fd);
	free(removal->items);
	mountinfo_free(&removal->mounts);
}

static int removal_add(struct bind_removal *removal, const struct mount_entry *mount)
{
	uint64_t found_id = 0;

	for (size_t i = 0; i < removal->count; i++)
		if (removal->items[i].mount == mount)
			return 0;
	if (array_reserve(removal->items, removal->capacity, removal->count + 1) < 0)
		return -ENOMEM;

	scoped_fd fd = path_open(AT_FDCWD, mount->point, O_PATH, 0);
	if (fd < 0 || get_mount_id(fd, &found_id) < 0 || found_id != mount->id)
		close_fd_at(&fd);
	removal->items[removal->count++] = (struct doomed){ mount, take_fd(&fd) };
	return 0;
}

static int removal_add_tree(struct bind_removal *removal, const struct mount_entry *top)
{
	size_t next = removal->count;
	int r = removal_add(removal, top);

	for (; r == 0 && next < removal->count; next++)
		for (size_t i = 0; r == 0 && i < removal->mounts.count; i++)
			if (removal->mounts.entries[i].parent_id == removal->items[next].mount->id)
				r = removal_add(removal, &removal->mounts.entries[i]);
	return r;
}

static int removal_plan(struct bind_removal *removal, const struct binds *binds, const char *path)
{
	int r = mountinfo_load(&removal->mounts);

	for (size_t i = 0; r == 0 && i < binds->count; i++) {
		const struct bind *bind = &binds->items[i];
		const struct mount_entry *top = mountinfo_find(&removal->mounts, bind->mount_id);

		if (top && path_is_within(bind->path, path))
			r = removal_add_tree(removal, top);
	}
	return r;
}

/* The kernel refuses with EBUSY while a file is open, or mapped, for writing. */
static int seal(struct bind_removal *removal)
{
	struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY };

	for (size_t i = 0; i < removal->count; i++) {
		struct doomed *doomed = &removal->items[i];
		struct statvfs st;

		if (doomed->fd < 0 || (fstatvfs(doomed->fd, &st) == 0 && (st.f_flag & ST_RDONLY)))
			continue;
		if (mount_setattr(doomed->fd, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
			return negative_errno();
		doomed->sealed = true;
	}
	return 0;
}

static void unseal(const struct bind_removal *removal)
{
	struct mount_attr change = { .attr_clr = MOUNT_ATTR_RDONLY };

	for (size_t i = 0; i < removal->count; i++)
		if (removal->items[i].sealed)
			(void)mount_setattr(removal->items[i].fd, "", AT_EMPTY_PATH, &change,
					    sizeof(change));
}

static int check_holders(const struct bind_removal *removal, int sealing, struct error *err)
{
	scoped_free struct granted_mount *granted = calloc(removal->count + 1, sizeof(*granted));
	scoped_buffer names = { 0 };

	if (!granted)
		return error_no_memory(err);
	for (size_t i = 0; i < removal->count; i++)
		granted[i] =
			(struct granted_mount){ removal->items[i].mount, removal->items[i].fd < 0 };

	int r = holders_name(&removal->mounts, granted, removal->count, &names);
	if (r < 0)
		return error_set(err, r, "look for processes that use it: %m");
	if (names.size == 0 && sealing == 0)
		return 0;
	error_because(err, "bind_held");
	return error_set(err, EBUSY, "it is held by %s",
			 names.size > 0 ? names.data : "a file that is open for writing");
}

/* Detaching a mount takes along those beneath it, which then answer EINVAL. */
static int detach(const struct bind_removal *removal, struct error *err)
{
	scoped_mountinfo left = { 0 };

	for (size_t i = 0; i < removal->count; i++)
		if (removal->items[i].fd >= 0)
			(void)umount2(path_of_fd(removal->items[i].fd).text, MNT_DETACH);

	int r = mountinfo_load(&left);
	if (r < 0)
		return error_set(err, r, "read the session's mounts: %m");
	for (size_t i = 0; i < removal->count; i++)
		if (mountinfo_find(&left, removal->items[i].mount->id)) {
			error_because(err, "bind_covered");
			return error_set(err, EEXIST, "another mount covers '%s'",
					 removal->items[i].mount->point);
		}
	return 0;
}

/* Sealing comes first: from then on, any copy that a command makes of a mount is read-only too. */
int binds_detach(struct binds *binds, const char *path, struct error *err)
{
	scoped(removal_free) struct bind_removal removal = { 0 };

	int r = removal_plan(&removal, binds, path);
	if (r < 0)
		return error_set(err, r, "read the session's mounts: %m");

	r = seal(&removal);
	if (r == 0 || r == -EBUSY)
		r = check_holders(&removal, r, err);
	else
		r = error_set(err, r, "make it read-only: %m");
	if (r == 0)
		r = detach(&removal, err);

	if (r < 0)
		unseal(&removal);
	else
		forget(binds, path);
	return r;
}
