#include "journal/commit/plan/sides.h"

#include <string.h>

#include "base/path.h"
#include "journal/changes/content.h"
#include "journal/changes/unseen_acl.h"
#include "overlay/tree/acl.h"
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
	       ((change->after.flags & NODE_HOST) && change->after.node != change->before->node);
}

bool can_keep_owner(const struct fingerprint *file)
{
	return geteuid() == 0 ||
	       (file->uid == geteuid() && (file->gid == getegid() || group_member(file->gid)));
}

struct xattr_sets {
	struct buffer base, host, session;
};

static void xattr_sets_free(struct xattr_sets *sets)
{
	buffer_free(&sets->base);
	buffer_free(&sets->host);
	buffer_free(&sets->session);
}
#define scoped_xattr_sets scoped(xattr_sets_free) struct xattr_sets

static bool xattr_is_in(const struct buffer *set, const struct xattr *xattr)
{
	struct xattr found;

	return xattrs_find(set, xattr->name, &found) && found.size == xattr->size &&
	       memcmp(found.value, xattr->value, xattr->size) == 0;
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

/* The ACL entries that no session can see are nobody's change. */
static int read_visible(const struct change_list *changes, const struct change_side *side,
			struct buffer *set)
{
	int r = content_read_xattrs(changes, side, set);

	/* Where the base's are gone, nothing can be known to be removed. */
	return r == -ESTALE ? 0 : r ?: acl_strip_unseen(set);
}

/* Makes the session's change of one attribute to `merged`, unless the host's own is to stay. */
static int apply_xattr_change(const struct xattr_sets *sets, const char *name, bool host_wins,
			      struct buffer *merged)
{
	struct xattr xattr;

	if (agree_on(&sets->base, &sets->session, name) ||
	    (host_wins && !agree_on(&sets->base, &sets->host, name)))
		return 0;
	if (xattrs_find(&sets->session, name, &xattr))
		return xattrs_set(merged, name, xattr.value, xattr.size);
	(void)xattrs_remove(merged, name);
	return 0;
}

static int read_sets(const struct change_list *changes, const struct change *change,
		     const struct buffer *host, struct xattr_sets *sets)
{
	if (buffer_add(&sets->host, host->data ?: "", host->size) < 0)
		return -ENOMEM;
	return acl_strip_unseen(&sets->host)
		       ?: read_visible(changes, change->before, &sets->base)
		       ?: read_visible(changes, &change->after, &sets->session);
}

static int merge_xattrs(const struct change_list *changes, const struct step *step,
			struct buffer *host)
{
	scoped_xattr_sets sets = { 0 };
	scoped_buffer merged = { 0 };
	struct xattr xattr;

	int r = read_sets(changes, step->change, host, &sets)
			?: buffer_add(&merged, sets.host.data, sets.host.size);
	for (size_t at = 0; r == 0 && xattrs_next(&sets.base, &at, &xattr);)
		r = apply_xattr_change(&sets, xattr.name, step->attrs_yield, &merged);
	for (size_t at = 0; r == 0 && xattrs_next(&sets.session, &at, &xattr);)
		r = apply_xattr_change(&sets, xattr.name, step->attrs_yield, &merged);
	if (r < 0)
		return r;
	r = acl_restore_unseen(&merged, host);
	buffer_truncate(host, 0);
	return r ?: buffer_add(host, merged.data, merged.size);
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
	scoped_xattr_sets sets = { 0 };
	scoped_attrs host = { 0 };

	if ((change->differs & DIFFERS_MODE) && found->mode != change->before->base.mode &&
	    found->mode != change->after.mode)
		return 1;
	if (!(change->differs & DIFFERS_XATTRS))
		return 0;

	int r = read_host_attrs(path, &host) ?: read_sets(changes, change, &host.xattrs, &sets);
	if (r < 0)
		return r == -EACCES ? 0 : r;
	return has_disputed(&sets.base, &sets.session, &sets.host) ||
	       has_disputed(&sets.base, &sets.host, &sets.session);
}

static int attrs_over_host(const struct change_list *changes, const struct step *step,
			   const char *path, struct attrs *ret)
{
	const struct change *change = step->change;
	struct xattr acl;
	int r = read_host_attrs(path, ret);

	if ((change->differs & DIFFERS_MODE) &&
	    !(step->attrs_yield && ret->mode != (change->before->mode & PERMISSION_BITS)))
		ret->mode = change->after.mode & PERMISSION_BITS;
	/* Nobody has consented to the session's bytes under a bit that the host set afterwards. */
	if (change->differs & DIFFERS_CONTENT)
		ret->mode &= change->after.mode | ~(uint32_t)(S_ISUID | S_ISGID);
	if (change->differs & DIFFERS_OWNER) {
		ret->uid = change->after.uid;
		ret->gid = change->after.gid;
	}
	if (r == 0 && (change->differs & DIFFERS_XATTRS))
		r = merge_xattrs(changes, step, &ret->xattrs);
	if (xattrs_find(&ret->xattrs, XATTR_ACL_ACCESS, &acl))
		acl_set_mode(&acl, ret->mode);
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

	if (step->detail->redirect)
		return attrs_of_session(changes, &change->after, ret);
	if (change->kind == CHANGE_RENAMED && same_type(step->detail->source.mode, mode))
		return attrs_over_host(changes, step, change->from, ret);
	if (comes_from_elsewhere(change) && same_type(step->detail->source.mode, mode))
		return attrs_over_origin(changes, change, ret);
	if (same_type(change->before->mode, mode) && same_type(step->detail->host.mode, mode))
		return attrs_over_host(changes, step, change->host_path, ret);
	return attrs_of_session(changes, &change->after, ret);
}
