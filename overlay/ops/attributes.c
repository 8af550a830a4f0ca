#include "overlay/ops/attributes.h"

#include <string.h>
#include <sys/xattr.h>

#include "overlay/host/follow.h"
#include "overlay/ops/content.h"
#include "overlay/ops/through.h"
#include "overlay/tree/acl.h"
#include "overlay/tree/builds.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

int overlay_getattr(struct overlay *overlay, struct node *node, struct lookup_result *ret)
{
	scoped_shard(overlay, node);

	int r = follow_node(overlay, node);
	if (r == 0)
		node_describe(overlay, NULL, node, ret);
	return r;
}

/* Going back to the mode that the host's file is shown with is no change. */
static void set_mode(struct node *node, mode_t mode)
{
	struct record *record = node->record;

	record->mode = node_type(node) | (mode & ALLPERMS);
	if (node_is_host(node) && (mode & ALLPERMS) == node->seen.shown_mode) {
		record->flags &= ~(uint32_t)NODE_OWNS_MODE;
		record->base.version.mode = node->seen.version.mode;
	} else if (!node_has(node, NODE_OWNS_MODE)) {
		record->flags |= NODE_OWNS_MODE;
		record->base.version.mode = node->seen.version.mode;
	}
}

static void set_owner(struct node *node, uid_t uid, gid_t gid)
{
	struct record *record = node->record;

	record->uid = uid;
	record->gid = gid;
	record->flags |= NODE_OWNS_OWNER;
	if (node_is_host(node) && uid == node->seen.version.uid && gid == node->seen.version.gid)
		record->flags &= ~(uint32_t)NODE_OWNS_OWNER;
}

static int64_t time_to_set(const struct record *record, struct timespec time)
{
	return time.tv_nsec == UTIME_NOW ? record->ctime_ns : timespec_to_ns(time);
}

static void set_record(struct overlay *overlay, struct node *node, unsigned which,
		       const struct stat *values)
{
	struct record *record = node->record;
	struct stat old;

	node_stat(overlay, node, &old);
	record_touch_status(overlay, node);
	if (which & (SET_UID | SET_GID) && overlay->config.owners == OWNERS_REAL)
		set_owner(node, which & SET_UID ? values->st_uid : old.st_uid,
			  which & SET_GID ? values->st_gid : old.st_gid);
	if (which & (SET_UID | SET_GID | SET_UNPRIVILEGED))
		content_drop_privileges(overlay, node);
	if (which & SET_MODE)
		set_mode(node, values->st_mode);
	if (which & (SET_ATIME | SET_MTIME)) {
		record->atime_ns =
			time_to_set(record, which & SET_ATIME ? values->st_atim : old.st_atim);
		record->mtime_ns =
			time_to_set(record, which & SET_MTIME ? values->st_mtim : old.st_mtim);
		record->flags |= NODE_OWNS_TIMES;
		builds_note_write(node);
	}
}

static int set_in_layer(struct overlay *overlay, struct node *node, unsigned which,
			const struct stat *values)
{
	const struct sqlite_change change = {
		.kind = which & SET_SIZE ? SQLITE_CHANGE_RESIZE : SQLITE_CHANGE_ATTRIBUTES,
		.offset = (uint64_t)values->st_size,
	};
	scoped_sqlite_step step = sqlite_step_begin_on(overlay, node, change);

	int r = which & SET_SIZE ? content_truncate(overlay, node, (uint64_t)values->st_size)
				 : record_node(overlay, node);
	if (r < 0)
		return r;
	set_record(overlay, node, which, values);
	return 0;
}

int overlay_setattr(struct overlay *overlay, struct node *node, unsigned which,
		    const struct stat *values, struct lookup_result *ret)
{
	scoped_shard(overlay, node);

	if (node->directory || node_follows_host(node))
		tree_widen(overlay);

	int r = follow_node(overlay, node);
	if (r < 0)
		return r;

	const int route =
		guard_content(overlay, node, which & SET_SIZE ? CONTENT_CUT : CONTENT_KEPT,
			      (uint64_t)values->st_size);
	if (route < 0)
		return route;
	if (route == ROUTE_LAYER && (which & SET_MTIME) && node_follows_host(node))
		overlay_git.before_touching(overlay, node);
	r = route == ROUTE_HOST ? through_setattr(overlay, node, which, values)
				: set_in_layer(overlay, node, which, values);
	if (r < 0)
		return r;
	if (which & SET_SIZE)
		through_login(overlay, node);
	node_describe(overlay, NULL, node, ret);
	return 0;
}

static int load_host_xattrs(struct overlay *overlay, struct node *node, struct buffer *set)
{
	scoped_buffer path = { 0 };
	scoped_probe(probe);

	if (node->no_xattrs || node->mount_kind == MOUNT_PSEUDO)
		return 0;
	tree_await_host(overlay);

	int r = node_host_path(overlay, node, &path);
	if (r < 0)
		return r == -ESTALE ? 0 : r;

	const struct host_file expected = node->seen;
	const struct yield yield = tree_yield(overlay);
	int fd = host_open_file(overlay->host, path.data, &expected, HOST_OPEN_INODE, &probe);
	r = fd < 0 ? fd : xattrs_from_file(fd, set);
	close_fd_at(&fd);
	tree_resume(yield);

	node->no_xattrs = r == 0 && set->size == 0 &&
			  probe.file.version.ctime_ns == node->seen.version.ctime_ns;
	return r == -ESTALE ? 0 : r;
}

int attributes_load_xattrs(struct overlay *overlay, struct node *node, struct buffer *set)
{
	struct xattr acl;
	int r = 0;

	if (!node_has(node, NODE_OWNS_XATTRS))
		r = load_host_xattrs(overlay, node, set);
	if (r == 0 && node_has(node, NODE_OWNS_XATTRS)) {
		buffer_truncate(set, 0);
		r = body_read_all(node->record->xattrs, XATTRS_BYTES_MAX, set);
	}
	if (r == 0 && node_has(node, NODE_OWNS_MODE) && xattrs_find(set, XATTR_ACL_ACCESS, &acl))
		acl_set_mode(&acl, node_mode(node));
	return r == -EBADMSG ? -EIO : r;
}

int attributes_store_xattrs(struct overlay *overlay, const struct buffer *set, struct body **ret)
{
	*ret = NULL;
	return set->size > 0 ? body_from_bytes(overlay->config.store, set->data, set->size, ret)
			     : 0;
}

enum numbering {
	FOR_SESSION,
	FOR_HOST,
};

static int renumber(const struct overlay *overlay, struct buffer *set, enum numbering numbering)
{
	const struct acl_ids session = { overlay->config.uid, overlay->config.gid };

	if (overlay->config.owners == OWNERS_REAL || set->size == 0)
		return 0;

	const struct acl_ids host = { geteuid(), getegid() };
	return numbering == FOR_HOST ? acl_renumber(set, session, host)
				     : acl_renumber(set, host, session);
}

int overlay_get_xattrs(struct overlay *overlay, struct node *node, struct buffer *set)
{
	scoped_shard(overlay, node);

	int r = attributes_load_xattrs(overlay, node, set);
	return r < 0 ? r : renumber(overlay, set, FOR_SESSION);
}

/* A NULL value removes. As in ext4, an ACL that a mode can express is kept as that mode alone. */
static int edit_set(struct buffer *set, const struct xattr *edit, int flags)
{
	bool is_access = strcmp(edit->name, XATTR_ACL_ACCESS) == 0;
	bool is_acl = is_access || strcmp(edit->name, XATTR_ACL_DEFAULT) == 0;
	struct xattr old;
	bool exists = xattrs_find(set, edit->name, &old);

	if (is_acl && (!edit->value || (is_access && acl_is_plain(edit))))
		return exists ? xattrs_remove(set, edit->name) : 0;
	if (!edit->value)
		return xattrs_remove(set, edit->name);
	if (exists ? flags & XATTR_CREATE : flags & XATTR_REPLACE)
		return exists ? -EEXIST : -ENODATA;
	return xattrs_set(set, edit->name, edit->value, edit->size);
}

static int set_xattr_in_layer(struct overlay *overlay, struct node *node, const struct xattr *edit,
			      int flags)
{
	scoped_buffer set = { 0 };
	scoped_body *base = NULL;
	scoped_body *edited = NULL;

	int r = attributes_load_xattrs(overlay, node, &set);
	if (r < 0)
		return r;
	r = node_has(node, NODE_OWNS_XATTRS) ? 0 : attributes_store_xattrs(overlay, &set, &base);
	if (r < 0)
		return r;

	r = edit_set(&set, edit, flags);
	if (r < 0)
		return r;
	r = attributes_store_xattrs(overlay, &set, &edited);
	if (r < 0)
		return r;
	r = record_node(overlay, node);
	if (r < 0)
		return r;

	struct record *record = node->record;
	if (!node_has(node, NODE_OWNS_XATTRS))
		record->base.xattrs = take_ptr(base);
	body_close(record->xattrs);
	record->xattrs = take_ptr(edited);
	record->flags |= NODE_OWNS_XATTRS;
	if (edit->value && strcmp(edit->name, XATTR_ACL_ACCESS) == 0)
		set_mode(node, acl_to_mode(edit, node_mode(node)));
	record_touch_status(overlay, node);
	return 0;
}

int overlay_set_xattr(struct overlay *overlay, struct node *node, const char *name,
		      const void *value, size_t size, int flags)
{
	scoped_tree(overlay);
	scoped_buffer alone = { 0 };
	struct xattr edit = { .name = name };

	if (!xattr_is_carried(name))
		return value ? -EOPNOTSUPP : -ENODATA;

	int r = value ? xattrs_set(&alone, name, value, size) : 0;
	if (r < 0)
		return r;
	r = renumber(overlay, &alone, FOR_HOST);
	if (r < 0)
		return r;
	r = guard_node(overlay, node);
	if (r < 0)
		return r;

	(void)xattrs_find(&alone, name, &edit);
	return r == ROUTE_HOST ? through_set_xattr(overlay, node, &edit, flags)
			       : set_xattr_in_layer(overlay, node, &edit, flags);
}
