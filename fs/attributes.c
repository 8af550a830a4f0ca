/* Requests about what a file is, rather than what it holds. */
#include <string.h>

#include "base/array.h"
#include "fs/server.h"
#include "overlay/tree/xattrs.h"

static void do_getattr(fuse_req_t request, fuse_ino_t id, maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct lookup_result found;

	int r = overlay_getattr(fs->overlay, node_of_id(fs, id), &found);

	/* The kernel would end the watches of a directory whose last events are still to come. */
	if (r == 0 && found.st.st_nlink == 0 && is_replayed(request))
		found.st.st_nlink = 1;
	reply_attributes(request, r, &found);
}

static unsigned attributes_of(int to_set)
{
	static const struct {
		int fuse;
		enum attribute ours;
	} map[] = {
		{ FUSE_SET_ATTR_MODE, SET_MODE },   { FUSE_SET_ATTR_UID, SET_UID },
		{ FUSE_SET_ATTR_GID, SET_GID },	    { FUSE_SET_ATTR_SIZE, SET_SIZE },
		{ FUSE_SET_ATTR_ATIME, SET_ATIME }, { FUSE_SET_ATTR_MTIME, SET_MTIME },
	};
	unsigned which = 0;

	for (size_t i = 0; i < ARRAY_SIZE(map); i++)
		which |= to_set & map[i].fuse ? map[i].ours : 0;
	return which;
}

static void do_setattr(fuse_req_t request, fuse_ino_t id, struct stat *values, int to_set,
		       maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	unsigned which = attributes_of(to_set);
	struct lookup_result found;

	if (is_replayed(request)) {
		int r = overlay_getattr(fs->overlay, node_of_id(fs, id), &found);

		found.outdated = false;
		reply_attributes(request, r, &found);
		return;
	}

	/* A request that sets nothing is the kernel's way to have setuid cleared before a write. */
	if ((which == 0 || which & SET_SIZE) && fuse_req_ctx(request)->uid != 0)
		which |= SET_UNPRIVILEGED;
	if (to_set & FUSE_SET_ATTR_ATIME_NOW)
		values->st_atim.tv_nsec = UTIME_NOW;
	if (to_set & FUSE_SET_ATTR_MTIME_NOW)
		values->st_mtim.tv_nsec = UTIME_NOW;

	const struct change_site site = { which & SET_SIZE ? FS_TRUNCATE : FS_SET_ATTRIBUTES,
					  which & (SET_SIZE | SET_MODE | SET_UID | SET_GID) ? id
											    : 0 };
	int r = witnessed(request, site,
			  with_room(fs, overlay_setattr(fs->overlay, node_of_id(fs, id), which,
							values, &found)));
	found.outdated = false; /* the caller may hold the locks that dropping pages needs */
	reply_attributes(request, r, &found);
}

/* `room` is 0 when the caller only asks how much there is. */
static void reply_bytes(fuse_req_t request, const char *data, size_t size, size_t room)
{
	if (room == 0)
		(void)fuse_reply_xattr(request, size);
	else if (size > room)
		reply_status(request, -ERANGE);
	else
		(void)fuse_reply_buf(request, data, size);
}

static void do_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t room)
{
	const struct fs *fs = fuse_req_userdata(request);
	scoped_buffer set = { 0 };
	struct xattr found;

	int r = xattr_is_carried(name) ? overlay_get_xattrs(fs->overlay, node_of_id(fs, id), &set)
				       : 0;
	if (r == 0 && xattrs_find(&set, name, &found))
		reply_bytes(request, found.value, found.size, room);
	else
		reply_status(request, r < 0 ? r : -ENODATA);
}

static void do_listxattr(fuse_req_t request, fuse_ino_t id, size_t room)
{
	const struct fs *fs = fuse_req_userdata(request);
	scoped_buffer set = { 0 };
	scoped_buffer names = { 0 };
	struct xattr xattr;

	int r = overlay_get_xattrs(fs->overlay, node_of_id(fs, id), &set);
	for (size_t position = 0; r == 0 && xattrs_next(&set, &position, &xattr);)
		r = buffer_add(&names, xattr.name, strlen(xattr.name) + 1);
	if (r < 0)
		reply_status(request, r);
	else
		reply_bytes(request, names.data, names.size, room);
}

static void do_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value,
			size_t size, int flags)
{
	const struct fs *fs = fuse_req_userdata(request);

	const struct change_site site = { FS_SET_ATTRIBUTES, id };
	int r = witnessed(request, site,
			  with_room(fs, overlay_set_xattr(fs->overlay, node_of_id(fs, id), name,
							  value, size, flags)));
	void_answers(fs, id);
	reply_status(request, r);
}

static void do_removexattr(fuse_req_t request, fuse_ino_t id, const char *name)
{
	do_setxattr(request, id, name, NULL, 0, 0);
}

static void do_statfs(fuse_req_t request, maybe_unused fuse_ino_t id)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct statvfs room;

	int r = overlay_statfs(fs->overlay, &room);
	if (r < 0)
		reply_status(request, r);
	else
		(void)fuse_reply_statfs(request, &room);
}

void add_attribute_requests(struct fuse_lowlevel_ops *ops)
{
	ops->getattr = do_getattr;
	ops->setattr = do_setattr;
	ops->getxattr = do_getxattr;
	ops->listxattr = do_listxattr;
	ops->setxattr = do_setxattr;
	ops->removexattr = do_removexattr;
	ops->statfs = do_statfs;
}
