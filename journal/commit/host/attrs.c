#include "journal/commit/host/attrs.h"

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "overlay/tree/xattrs.h"

/* The others are the filesystem's own, or forbid replacing the file. */
#define INHERITED_FLAGS                                                                      \
	(FS_SECRM_FL | FS_UNRM_FL | FS_COMPR_FL | FS_NOCOMP_FL | FS_SYNC_FL | FS_NODUMP_FL | \
	 FS_NOATIME_FL | FS_NOCOW_FL)

static bool id_differs(uint32_t wanted, uint32_t actual)
{
	return wanted != ID_UNCHANGED && wanted != actual;
}

int attrs_read(int fd, struct attrs *ret)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	*ret = (struct attrs){ st.st_mode & PERMISSION_BITS, st.st_uid, st.st_gid, true };
	return xattrs_from_file(fd, &ret->xattrs);
}

int attrs_copy(const struct attrs *from, struct attrs *ret)
{
	*ret = (struct attrs){ from->mode, from->uid, from->gid, from->has_xattrs };
	return from->xattrs.size ? buffer_add(&ret->xattrs, from->xattrs.data, from->xattrs.size)
				 : 0;
}

bool attrs_equal(const struct attrs *a, const struct attrs *b)
{
	return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
	       buffer_equal(&a->xattrs, &b->xattrs);
}

static int replace_xattrs(const char *path, const struct buffer *old, const struct buffer *new)
{
	struct xattr xattr, other;

	for (size_t at = 0; xattrs_next(old, &at, &xattr);)
		if (!xattrs_find(new, xattr.name, &other) && removexattr(path, xattr.name) < 0)
			return negative_errno();
	for (size_t at = 0; xattrs_next(new, &at, &xattr);)
		if (setxattr(path, xattr.name, xattr.value, xattr.size, 0) < 0)
			return negative_errno();
	return 0;
}

/* The order matters: a new owner clears setuid, and an ACL sets the mode. */
static int change(int fd, const struct buffer *old_xattrs, const struct attrs *attrs)
{
	const uint32_t access = S_IRUSR | S_IWUSR; /* which user.* attributes need */
	bool mode_disturbed = false;
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	if (id_differs(attrs->uid, st.st_uid) || id_differs(attrs->gid, st.st_gid)) {
		if (fchownat(fd, "", attrs->uid, attrs->gid, AT_EMPTY_PATH) < 0)
			return negative_errno();
		mode_disturbed = true;
	}
	if (S_ISLNK(st.st_mode))
		return 0;

	const struct fd_path path = path_of_fd(fd);
	if (attrs->has_xattrs && !buffer_equal(old_xattrs, &attrs->xattrs)) {
		if ((st.st_mode & access) != access && chmod(path.text, st.st_mode | access) < 0)
			return negative_errno();

		int r = replace_xattrs(path.text, old_xattrs, &attrs->xattrs);
		if (r < 0)
			return r;
		if (fstat(fd, &st) < 0)
			return negative_errno();
	}
	if (!mode_disturbed && (st.st_mode & PERMISSION_BITS) == attrs->mode)
		return 0;
	return chmod(path.text, attrs->mode) < 0 ? negative_errno() : 0;
}

int attrs_apply(int fd, const struct attrs *attrs)
{
	scoped_buffer old = { 0 };
	int r = attrs->has_xattrs ? xattrs_from_file(fd, &old) : 0;

	return r < 0 ? r : change(fd, &old, attrs);
}

int attrs_apply_new(int fd, const struct attrs *attrs)
{
	return change(fd, &(const struct buffer){ 0 }, attrs);
}

int attrs_match(int fd, const struct attrs *attrs)
{
	scoped_buffer xattrs = { 0 };
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();
	if (id_differs(attrs->uid, st.st_uid) || id_differs(attrs->gid, st.st_gid) ||
	    (st.st_mode & PERMISSION_BITS) != attrs->mode)
		return 0;
	if (!attrs->has_xattrs)
		return 1;

	int r = xattrs_from_file(fd, &xattrs);
	return r < 0 ? r : buffer_equal(&xattrs, &attrs->xattrs);
}

static void inherit_flags(const char *old_path, int fd)
{
	scoped_fd old_fd = open(old_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int old_flags = 0, flags = 0;

	if (old_fd < 0 || ioctl(old_fd, FS_IOC_GETFLAGS, &old_flags) < 0 ||
	    ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0 || !((old_flags ^ flags) & INHERITED_FLAGS))
		return;
	flags = (flags & ~INHERITED_FLAGS) | (old_flags & INHERITED_FLAGS);
	(void)ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

/* These vouch for the old bytes, so a write would void them too; or they are overlayfs's own. */
static bool is_bound_to_inode(const char *name)
{
	return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
	       strcmp(name, "security.evm") == 0 || starts_with(name, "trusted.overlay.");
}

static void inherit_xattrs(const char *old_path, int fd)
{
	scoped_free char *names =
		listxattr(old_path, NULL, 0) > 0 ? malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX) : NULL;
	if (!names)
		return;

	char *value = names + XATTR_LIST_MAX;
	const ssize_t length = listxattr(old_path, names, XATTR_LIST_MAX);
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
		const char *name = names + at;

		if (xattr_is_carried(name) || is_bound_to_inode(name))
			continue;

		const ssize_t size = getxattr(old_path, name, value, XATTR_SIZE_MAX);
		if (size >= 0)
			(void)fsetxattr(fd, name, value, (size_t)size, 0);
	}
}

void attrs_inherit_unseen(int old_fd, int fd)
{
	struct stat st;

	if (fstat(old_fd, &st) < 0 || !S_ISREG(st.st_mode))
		return;
	inherit_flags(path_of_fd(old_fd).text, fd);
	inherit_xattrs(path_of_fd(old_fd).text, fd);
}

void attrs_free(struct attrs *attrs)
{
	buffer_free(&attrs->xattrs);
}
