#include "overlay/probe/host.h"

#include <signal.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/path.h"

struct host {
	struct mounts *mounts;
	enum overlay_owners owners;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
};

int host_open(enum overlay_owners owners, struct host **ret)
{
	struct host *host = malloc(sizeof(*host));
	int count = getgroups(0, NULL);

	if (!host)
		return -ENOMEM;
	*host = (struct host){ .owners = owners, .uid = geteuid(), .gid = getegid() };
	host->groups = calloc((size_t)count + 1, sizeof(gid_t));

	int r = host->groups ? mounts_open(&host->mounts) : -ENOMEM;
	if (r < 0) {
		host_close(host);
		return r;
	}
	host->group_count = getgroups(count, host->groups);
	*ret = host;
	return 0;
}

void host_close(struct host *host)
{
	if (!host)
		return;
	mounts_close(host->mounts);
	free(host->groups);
	free(host);
}

struct mounts *host_mounts(const struct host *host)
{
	return host->mounts;
}

static bool in_group(const struct host *host, gid_t gid)
{
	for (int i = 0; i < host->group_count; i++)
		if (host->groups[i] == gid)
			return true;
	return gid == host->gid;
}

static bool is_foreign(const struct host *host, const struct fingerprint *version)
{
	return host->owners == OWNERS_PRESENTED && version->uid != host->uid;
}

/* The user's rights become the owner's. What can be read can be written, if its owner can. */
static uint16_t mode_with_rights(const struct fingerprint *version, unsigned rights)
{
	unsigned owner = rights & (R_OK | X_OK);

	if (rights & W_OK || (rights & R_OK && version->mode & S_IWUSR))
		owner |= W_OK;
	return (uint16_t)((version->mode & ALLPERMS & ~(unsigned)S_IRWXU) | owner << 6);
}

static unsigned rights_by_mode(const struct host *host, const struct fingerprint *version)
{
	return (in_group(host, version->gid) ? version->mode >> 3 : version->mode) & S_IRWXO;
}

struct host_file host_file_from_version(const struct host *host, const struct fingerprint *version)
{
	return (struct host_file){
		.version = *version,
		.blocks = (version->size + 511) / 512,
		.atime_ns = version->mtime_ns,
		.shown_mode = is_foreign(host, version)
				      ? mode_with_rights(version, rights_by_mode(host, version))
				      : version->mode & ALLPERMS,
	};
}

/* An ACL can grant what the mode withholds, as far as its mask, in the group's bits, allows. */
static void add_rights_by_acl(const struct host *host, int dir_fd, const char *name,
			      struct host_file *file)
{
	unsigned rights = rights_by_mode(host, &file->version);
	unsigned possible = file->version.mode >> 3 & ~rights;

	for (unsigned right = X_OK; right <= R_OK; right <<= 2)
		if (possible & right &&
		    faccessat(dir_fd, name, (int)right,
			      AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0)
			rights |= right;
	file->shown_mode = mode_with_rights(&file->version, rights);
}

static int64_t ns_of(struct statx_timestamp time)
{
	return timespec_to_ns((struct timespec){ time.tv_sec, time.tv_nsec });
}

static struct host_file file_of(const struct host *host, const struct statx *stx)
{
	const struct fingerprint version = {
		.ino = stx->stx_ino,
		.size = stx->stx_size,
		.mtime_ns = ns_of(stx->stx_mtime),
		.ctime_ns = ns_of(stx->stx_ctime),
		.mode = stx->stx_mode,
		.uid = stx->stx_uid,
		.gid = stx->stx_gid,
		.nlink = stx->stx_nlink,
	};
	struct host_file file = host_file_from_version(host, &version);

	file.device = makedev(stx->stx_dev_major, stx->stx_dev_minor);
	file.blocks = S_ISCHR(version.mode) || S_ISBLK(version.mode)
			      ? makedev(stx->stx_rdev_major, stx->stx_rdev_minor)
			      : stx->stx_blocks;
	file.atime_ns = ns_of(stx->stx_atime);
	if (stx->stx_mask & STATX_BTIME)
		file.birth = (uint32_t)ns_of(stx->stx_btime) | 1;
	return file;
}

static bool means_absent(int r)
{
	return path_leads_nowhere(r) || r == -ESTALE;
}

int host_open_dir(const char *path)
{
	int fd = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

	return means_absent(fd) ? -ENOENT : fd;
}

int host_probe(struct host *host, int dir_fd, const char *name, enum probe_effort effort,
	       struct probe *ret)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH |
		    (effort == PROBE_CACHED ? AT_STATX_DONT_SYNC : 0);
	struct statx stx;

	*ret = (struct probe){ .dir_fd = -1 };
	if (statx(dir_fd, name, flags, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &stx) < 0)
		return means_absent(-errno) ? 0 : negative_errno();

	struct host_file file = file_of(host, &stx);
	ret->mount_kind = mounts_kind(host->mounts, stx.stx_mnt_id, file.device);
	ret->is_mount_point = stx.stx_attributes & STATX_ATTR_MOUNT_ROOT;
	if (ret->mount_kind == MOUNT_PSEUDO && !(ret->is_mount_point && S_ISDIR(stx.stx_mode)))
		return 0;

	ret->file = file;
	if (ret->mount_kind != MOUNT_LOCAL && effort == PROBE_CACHED)
		return 0;
	if (is_foreign(host, &file.version))
		add_rights_by_acl(host, dir_fd, name, &ret->file);
	if (ret->mount_kind == MOUNT_LOCAL && S_ISDIR(stx.stx_mode) && *name) {
		int fd = path_open(dir_fd, name, O_PATH, 0);

		ret->dir_fd = fd < 0 ? -1 : fd;
	}
	return 0;
}

void probe_close(struct probe *probe)
{
	close_fd_at(&probe->dir_fd);
}

/* O_NOATIME is refused on the files of others. */
static int open_quietly(const struct host *host, const char *path, int flags, uid_t owner)
{
	int fd = -EPERM;

	if (host->uid == owner || host->uid == 0)
		fd = path_open(AT_FDCWD, path, flags | O_NOATIME, 0);
	return fd == -EPERM ? path_open(AT_FDCWD, path, flags, 0) : fd;
}

int host_list(struct host *host, const char *path, struct buffer *names)
{
	scoped_fd fd = open_quietly(host, path, O_RDONLY | O_DIRECTORY, host->uid);
	scoped_probe(probe);

	if (fd < 0)
		return means_absent(fd) ? 0 : fd;

	int r = host_probe(host, fd, "", PROBE_CACHED, &probe);
	if (r < 0 || probe.mount_kind == MOUNT_PSEUDO)
		return r;

	scoped_dir *dir = take_fd_as_dir(&fd);
	if (!dir)
		return negative_errno();
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return means_absent(-errno) ? 0 : -errno;
		if (path_is_name(entry->d_name) &&
		    buffer_add(names, entry->d_name, strlen(entry->d_name) + 1) < 0)
			return -ENOMEM;
	}
}

bool host_file_is_same(const struct host_file *a, const struct host_file *b)
{
	return a->version.ino == b->version.ino &&
	       (a->version.mode & S_IFMT) == (b->version.mode & S_IFMT) &&
	       (a->device == b->device || !a->device || !b->device) &&
	       (a->birth == b->birth || !a->birth || !b->birth);
}

int host_open_file(struct host *host, const char *path, const struct host_file *expected,
		   enum host_opening opening, struct probe *ret)
{
	/* It may have become a FIFO, which must not block. */
	scoped_fd fd =
		opening == HOST_OPEN_CONTENT && S_ISREG(expected->version.mode)
			? open_quietly(host, path, O_RDONLY | O_NONBLOCK, expected->version.uid)
			: path_open(AT_FDCWD, path, O_PATH, 0);
	if (fd < 0)
		return means_absent(fd) || fd == -ENXIO ? -ESTALE : fd;

	int r = host_probe(host, fd, "", PROBE_FRESH, ret);
	if (r < 0)
		return r;
	return host_file_is_same(&ret->file, expected) ? take_fd(&fd) : -ESTALE;
}

int host_read_link(int fd, struct buffer *target)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(fd, "", text, sizeof(text));

	return length < 0 ? negative_errno() : buffer_add(target, text, (size_t)length);
}

/*
 * A read lease is granted only where there is no writer. One who comes before the descriptor is
 * closed waits for that, and this process gets a signal, so it chooses one that does nothing.
 */
bool host_may_write(int dir_fd, const char *name)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

	return fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0;
}
