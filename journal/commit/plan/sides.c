#include "journal/commit/plan/sides.h"

#include <string.h>

#include "base/path.h"
#include "journal/changes/content.h"
#include "overlay/tree/xattrs.h"

struct change_side side_of_host(const char *path, const struct fingerprint *version)
{
	const struct stat st = {
		.st_ino = version->ino,
		.st_mode = version->mode,
		.st_nlink = version->nlink,
		.st_uid = version->uid,
		.st_gid = version->gid,
		.st_size = (off_t)version->size,
		.st_mtim = timespec_from_ns(version->mtime_ns),
		.st_ctim = timespec_from_ns(version->ctime_ns),
	};

	return content_of_host(path, &st);
}

int side_matches_host(const struct change_list *changes, const struct change_side *side,
		      const char *path, const struct fingerprint *version)
{
	if (version->mode == 0 || !same_type(side->mode, version->mode))
		return 0;
	if (!S_ISREG(side->mode) && !S_ISLNK(side->mode))
		return 1;

	const struct change_side host = side_of_host(path, version);
	int r = content_equal(changes, side, &host);
	return r == -ESTALE || r == -EACCES ? 0 : r;
}

bool comes_from_elsewhere(const struct change *change)
{
	return change->kind == CHANGE_RENAMED ||
	       ((change->after.flags & NODE_HOST) && change->after.node != change->before.node);
}

bool can_keep_owner(const struct fingerprint *file)
{
	return geteuid() == 0 ||
	       (file->uid == geteuid() && (file->gid == getegid() || group_member(file->gid)));
}

static bool xattr_is_in(const struct buffer *set, const struct xattr *xattr)
{
	struct xattr found;

	return xattrs_find(set, xattr->name, &found) && found.size == xattr->size &&
	       memcmp(found.value, xattr->value, xattr->size) == 0;
}

static int apply_xattr_changes(const struct buffer *base, const struct buffer *session,
			       struct buffer *host)
{
	struct xattr xattr, other;
	int r = 0;

	for (size_t at = 0; xattrs_next(base, &at, &xattr);)
		if (!xattrs_find(session, xattr.name, &other))
			(void)xattrs_remove(host, xattr.name);
	for (size_t at = 0; r == 0 && xattrs_next(session, &at, &xattr);)
		if (!xattr_is_in(base, &xattr))
			r = xattrs_set(host, xattr.name, xattr.value, xattr.size);
	return r;
}

static int merge_xattrs(const struct change_list *changes, const struct change *change,
			struct buffer *host)
{
	scoped_buffer base = { 0 };
	scoped_buffer session = { 0 };

	int r = content_read_xattrs(changes, &change->after, &session);
	if (r < 0)
		return r;
	r = content_read_xattrs(changes, &change->before, &base);
	if (r == -ESTALE) /* the base's are gone, so nothing can be known to be removed */
		r = 0;
	return r < 0 ? r : apply_xattr_changes(&base, &session, host);
}

static int read_host_attrs(const char *path, struct attrs *ret)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_PATH, 0);

	return fd < 0 ? fd : attrs_read(fd, ret);
}

static bool agree_on(const struct buffer *a, const struct buffer *b, const char *name)
{
	struct xattr xattr;

	return xattrs_find(a, name, &xattr) ? xattr_is_in(b, &xattr)
					    : !xattrs_find(b, name, &xattr);
}

/* Whether `ours` has an attribute for which all three sets differ. */
static bool has_disputed(const struct buffer *base, const struct buffer *ours,
			 const struct buffer *theirs)
{
	struct xattr xattr;

	for (size_t at = 0; xattrs_next(ours, &at, &xattr);)
		if (!xattr_is_in(base, &xattr) && !xattr_is_in(theirs, &xattr) &&
		    !agree_on(base, theirs, xattr.name))
			return true;
	return false;
}

int attrs_clash(const struct change_list *changes, const struct change *change, const char *path,
		const struct fingerprint *found)
{
	scoped_buffer base = { 0 };
	scoped_buffer session = { 0 };
	scoped_attrs host = { 0 };

	if ((change->differs & DIFFERS_MODE) && found->mode != change->before.base.mode &&
	    found->mode != change->after.mode)
		return 1;
	if (!(change->differs & DIFFERS_XATTRS))
		return 0;

	int r = content_read_xattrs(changes, &change->before, &base);
	if (r == 0 || r == -ESTALE)
		r = content_read_xattrs(changes, &change->after, &session);
	if (r == 0)
		r = read_host_attrs(path, &host);
	if (r < 0)
		return r == -ESTALE || r == -EACCES ? 0 : r;
	return has_disputed(&base, &session, &host.xattrs) ||
	       has_disputed(&base, &host.xattrs, &session);
}

static int attrs_over_host(const struct change_list *changes, const struct change *change,
			   const char *path, struct attrs *ret)
{
	int r = read_host_attrs(path, ret);

	if (change->differs & DIFFERS_MODE)
		ret->mode = change->after.mode & PERMISSION_BITS;
	/* Nobody has consented to the session's bytes under a bit that the host set afterwards. */
	if (change->differs & DIFFERS_CONTENT)
		ret->mode &= change->after.mode | ~(uint32_t)(S_ISUID | S_ISGID);
	if (change->differs & DIFFERS_OWNER) {
		ret->uid = change->after.uid;
		ret->gid = change->after.gid;
	}
	if (r == 0 && (change->differs & DIFFERS_XATTRS))
		r = merge_xattrs(changes, change, &ret->xattrs);
	return r;
}

/* For a host file under a new name, which has no `before` of its own to differ from. */
static int attrs_over_origin(const struct change_list *changes, const struct change *change,
			     struct attrs *ret)
{
	const struct change_side *after = &change->after;

	int r = read_host_attrs(after->origin, ret);
	if (after->flags & NODE_OWNS_MODE)
		ret->mode = after->mode & PERMISSION_BITS;
	if (after->flags & NODE_OWNS_OWNER) {
		ret->uid = after->uid;
		ret->gid = after->gid;
	}
	if (r < 0 || !after->xattrs_stored)
		return r;
	buffer_truncate(&ret->xattrs, 0);
	return content_read_xattrs(changes, after, &ret->xattrs);
}

static int attrs_of_session(const struct change_list *changes, const struct change_side *after,
			    struct attrs *ret)
{
	*ret = attrs_of_mode(after->mode);
	ret->has_xattrs = true;
	if (after->flags & NODE_OWNS_OWNER) {
		ret->uid = after->uid;
		ret->gid = after->gid;
	}
	return after->xattrs_stored ? content_read_xattrs(changes, after, &ret->xattrs) : 0;
}

int merge_attrs(const struct change_list *changes, const struct step *step, struct attrs *ret)
{
	const struct change *change = step->change;
	const uint32_t mode = change->after.mode;

	if (step->redirect)
		return attrs_of_session(changes, &change->after, ret);
	if (change->kind == CHANGE_RENAMED && same_type(step->source.mode, mode))
		return attrs_over_host(changes, change, change->from, ret);
	if (comes_from_elsewhere(change) && same_type(step->source.mode, mode))
		return attrs_over_origin(changes, change, ret);
	if (same_type(change->before.mode, mode) && same_type(step->host.mode, mode))
		return attrs_over_host(changes, change, change->host_path, ret);
	return attrs_of_session(changes, &change->after, ret);
}
