#include "session/api/run/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/child.h"

const char *view_scope_root(enum view_scope scope, const struct session *session)
{
	return scope == VIEW_OUTSIDE ? "/" : session->workspace;
}

struct view_source view_source_of(const struct session *session, enum view_scope scope)
{
	struct view_source source;

	(void)snprintf(source.text, sizeof(source.text), "%s:%s", session->id,
		       scope == VIEW_OUTSIDE ? "outside" : "workspace");
	return source;
}

static bool is_own_view(const struct mount_entry *mount)
{
	return mount_is_view_of(mount, getuid()) && strcmp(mount->root, "/") == 0;
}

int view_mounts_load(struct mountinfo *mounts, struct error *err)
{
	size_t kept = 0;

	int r = mountinfo_load(mounts);
	if (r < 0)
		return error_set(err, r, "read the list of mounts: %m");
	for (size_t i = 0; i < mounts->count; i++)
		if (is_own_view(&mounts->entries[i]))
			mounts->entries[kept++] = mounts->entries[i];
	mounts->count = kept;
	return 0;
}

const struct mount_entry *view_mounts_find(const struct mountinfo *mounts, const char *dir)
{
	for (size_t i = mounts->count; i-- > 0;)
		if (strcmp(mounts->entries[i].point, dir) == 0)
			return &mounts->entries[i];
	return NULL;
}

/* Only the server knows which store its session is in, and it says so here. */
bool view_mount_is_stale(const struct mount_entry *mount)
{
	struct statfs fs;

	return statfs(mount->point, &fs) < 0 &&
	       (errno == ENOTCONN || errno == ECONNABORTED || errno == ESTALE);
}

static int run_fusermount(const char *dir, struct error *err)
{
	const char *const argv[] = { "fusermount3", "-u", "-z", "--", dir, NULL };

	const pid_t pid = child_start(&(struct child_program){ argv });
	if (pid < 0) {
		error_because(err, "no_fusermount");
		return error_set(err, pid, "run fusermount3 to unmount '%s': %m", dir);
	}

	const int status = child_wait(pid);
	if (status < 0)
		return error_set(err, status, "wait for fusermount3: %m");
	return status == 0 ? 0 : error_set(err, EIO, "fusermount3 could not unmount '%s'", dir);
}

/* Unmounting goes by path, and would take whatever has been mounted on top. */
static bool is_covered(const struct mount_entry *mount)
{
	struct statx stx;

	return statx(AT_FDCWD, mount->point, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW, STATX_MNT_ID,
		     &stx) == 0 &&
	       stx.stx_mnt_id != mount->id;
}

int view_mount_remove(const struct mount_entry *mount, struct error *err)
{
	if (is_covered(mount))
		return error_set(err, EBUSY, "another mount covers '%s'; unmount that first",
				 mount->point);
	if (umount2(mount->point, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		return 0;
	if (errno == EPERM)
		return run_fusermount(mount->point, err);
	return error_set(err, errno, "unmount '%s': %m", mount->point);
}

int view_mounts_clear_stale(bool dry_run, void (*cleared)(void *context, const char *dir),
			    void *context, struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (view_mounts_load(&mounts, err) < 0)
		return error_result(err);
	for (size_t i = mounts.count; i-- > 0;) {
		const struct mount_entry *mount = &mounts.entries[i];

		if (is_covered(mount) || !view_mount_is_stale(mount))
			continue;
		if (!dry_run && view_mount_remove(mount, err) < 0)
			return error_result(err);
		cleared(context, mount->point);
	}
	return 0;
}
