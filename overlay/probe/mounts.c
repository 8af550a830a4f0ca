#include "overlay/probe/mounts.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/error.h"
#include "base/mountinfo.h"

#define MOUNTINFO "/proc/self/mountinfo"

struct mounts {
	int fd, check_fd; /* each reports a change once: to the watcher, and to mounts_kind() */
	pthread_mutex_t lock;
	struct mountinfo listing;
	struct buffer changes;
};

static const char *const local_types[] = {
	"bcachefs", "btrfs",   "erofs", "exfat", "ext2",    "ext3",  "ext4",
	"f2fs",	    "iso9660", "jfs",	"ntfs3", "overlay", "ramfs", "rootfs",
	"squashfs", "tmpfs",   "vfat",	"xfs",	 "zfs",
};

static const char *const pseudo_types[] = {
	"binder",
	"binfmt_misc",
	"bpf",
	"cgroup",
	"cgroup2",
	"configfs",
	"cpuset",
	"debugfs",
	"devpts",
	"devtmpfs",
	"efivarfs",
	"fuse.lxcfs",
	"fuse.scratchfs-view",
	"fusectl",
	"mqueue",
	"nfsd",
	"nsfs",
	"proc",
	"pstore",
	"resctrl",
	"rpc_pipefs",
	"securityfs",
	"selinuxfs",
	"smackfs",
	"sysfs",
	"tracefs",
};

static enum mount_kind kind_of_type(const char *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(local_types); i++)
		if (strcmp(type, local_types[i]) == 0)
			return MOUNT_LOCAL;
	for (size_t i = 0; i < ARRAY_SIZE(pseudo_types); i++)
		if (strcmp(type, pseudo_types[i]) == 0)
			return MOUNT_PSEUDO;
	return MOUNT_REMOTE;
}

static int add_absent(const struct mountinfo *these, const struct mountinfo *from,
		      struct buffer *paths)
{
	for (size_t i = 0; i < these->count; i++) {
		const struct mount_entry *mount = &these->entries[i];
		const struct mount_entry *twin = i < from->count && from->entries[i].id == mount->id
							 ? &from->entries[i]
							 : mountinfo_find(from, mount->id);

		if (twin && twin->device == mount->device && strcmp(twin->point, mount->point) == 0)
			continue;
		if (buffer_add(paths, mount->point, strlen(mount->point) + 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int reload(struct mounts *mounts)
{
	scoped_mountinfo fresh = { 0 };

	int r = mountinfo_load(&fresh);
	if (r == 0)
		r = add_absent(&mounts->listing, &fresh, &mounts->changes);
	if (r == 0)
		r = add_absent(&fresh, &mounts->listing, &mounts->changes);
	if (r == 0) {
		struct mountinfo old = mounts->listing;

		mounts->listing = fresh;
		fresh = old;
	}
	return r;
}

int mounts_open(struct mounts **ret)
{
	struct mounts *mounts = calloc(1, sizeof(*mounts));

	if (!mounts)
		return -ENOMEM;
	pthread_mutex_init(&mounts->lock, NULL);
	mounts->fd = open(MOUNTINFO, O_RDONLY | O_CLOEXEC);
	mounts->check_fd = open(MOUNTINFO, O_RDONLY | O_CLOEXEC);

	int r = mounts->fd < 0 || mounts->check_fd < 0 ? negative_errno()
						       : mountinfo_load(&mounts->listing);
	if (r < 0) {
		mounts_close(mounts);
		return r;
	}
	*ret = mounts;
	return 0;
}

void mounts_close(struct mounts *mounts)
{
	if (!mounts)
		return;
	close_fd_at(&mounts->fd);
	close_fd_at(&mounts->check_fd);
	mountinfo_free(&mounts->listing);
	buffer_free(&mounts->changes);
	free(mounts);
}

/* Mount ids are reused, so a listing that is a moment old could call a new procfs local. */
static const struct mount_entry *find_current(struct mounts *mounts, uint64_t id, uint64_t device)
{
	const struct mount_entry *mount = mountinfo_find(&mounts->listing, id);
	struct pollfd changed = { .fd = mounts->check_fd, .events = POLLPRI };

	if (mount && mount->device == device && major(device) != 0)
		return mount;
	if ((!mount || poll(&changed, 1, 0) != 0) && reload(mounts) < 0)
		return NULL;
	return mountinfo_find(&mounts->listing, id);
}

enum mount_kind mounts_kind(struct mounts *mounts, uint64_t mount_id, uint64_t device)
{
	scoped_lock(&mounts->lock);
	const struct mount_entry *mount = find_current(mounts, mount_id, device);

	return mount ? kind_of_type(mount->type) : MOUNT_PSEUDO;
}

int mounts_fd(const struct mounts *mounts)
{
	return mounts->fd;
}

int mounts_take_changes(struct mounts *mounts, struct buffer *paths)
{
	scoped_lock(&mounts->lock);

	int r = reload(mounts);
	if (r == 0)
		r = buffer_add(paths, mounts->changes.data, mounts->changes.size);
	if (r == 0)
		buffer_free(&mounts->changes);
	return r;
}
