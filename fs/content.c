/*
 * Requests about what a file holds. There are no handlers for locks, flush or copy_file_range:
 * the kernel then keeps locks itself, stops flushing, and copies through its own cache.
 */
#include <fcntl.h>

#include "fs/server.h"

static bool opens_for_writing(const struct fuse_file_info *file)
{
	return (file->flags & O_ACCMODE) != O_RDONLY;
}

/* After one ENOSYS the kernel opens and closes every file by itself, and keeps its pages. */
static void do_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	int r = fs->opens == FS_OPENS_UNSEEN ? -ENOSYS : 0;

	if (r == 0 && opens_for_writing(file) && !is_replayed(request))
		r = overlay_begin_writing(fs->overlay, node_of_id(fs, id));
	file->keep_cache = true;
	if (r < 0)
		reply_status(request, r);
	else
		(void)fuse_reply_open(request, file);
}

static void do_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	if (opens_for_writing(file))
		overlay_end_writing(fs->overlay, node_of_id(fs, id));
	reply_status(request, 0);
}

static void do_readlink(fuse_req_t request, fuse_ino_t id)
{
	const struct fs *fs = fuse_req_userdata(request);
	scoped_buffer target = { 0 };

	int r = overlay_readlink(fs->overlay, node_of_id(fs, id), &target);
	if (r < 0)
		reply_status(request, r);
	else
		(void)fuse_reply_buf(request, target.data, target.size);
}

static void do_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
		    maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	char *data = serving.reply_buffer;

	ssize_t count = size > TRANSFER_BYTES_MAX ? -EINVAL
						  : overlay_read(fs->overlay, node_of_id(fs, id),
								 data, size, (uint64_t)offset);
	notifier_await_own(fs->notifier);
	if (count < 0)
		reply_status(request, (int)count);
	else
		(void)fuse_reply_buf(request, data, (size_t)count);
}

static void do_write(fuse_req_t request, fuse_ino_t id, const char *data, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	unsigned flags = 0;

	/* Pages from a shared mapping come on nobody's behalf, and go where they are told. */
	if (!file->writepage && file->flags & O_APPEND)
		flags |= WRITE_APPEND;
	if (!file->writepage && fuse_req_ctx(request)->uid != 0)
		flags |= WRITE_UNPRIVILEGED;

	const struct change_site site = { offset == 0 && !(flags & WRITE_APPEND) ? FS_OVERWRITE
										 : FS_WRITE,
					  id, .is_of_mapping = file->writepage };
	int r = witnessed(request, site,
			  with_room(fs, overlay_write(fs->overlay, node_of_id(fs, id), data, size,
						      (uint64_t)offset, flags)));
	notifier_await_own(fs->notifier);
	if (r < 0)
		reply_status(request, r);
	else
		(void)fuse_reply_write(request, size);
}

static void do_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t length,
			 maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	const struct change_site site = { FS_WRITE, id };
	int r = witnessed(request, site,
			  with_room(fs, overlay_allocate(fs->overlay, node_of_id(fs, id), mode,
							 (uint64_t)offset, (uint64_t)length)));
	void_answers(fs, id);
	reply_status(request, r);
}

static void do_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
		     maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	off_t found = offset < 0 ? -ENXIO
				 : overlay_seek(fs->overlay, node_of_id(fs, id), (uint64_t)offset,
						whence);
	if (found < 0)
		reply_status(request, (int)found);
	else
		(void)fuse_reply_lseek(request, found);
}

static void do_fsync(fuse_req_t request, fuse_ino_t id, maybe_unused int data_only,
		     maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	reply_status(request, overlay_fsync(fs->overlay, node_of_id(fs, id)));
}

void add_content_requests(struct fuse_lowlevel_ops *ops)
{
	ops->open = do_open;
	ops->release = do_release;
	ops->readlink = do_readlink;
	ops->read = do_read;
	ops->write = do_write;
	ops->fallocate = do_fallocate;
	ops->lseek = do_lseek;
	ops->fsync = do_fsync;
	ops->fsyncdir = do_fsync;
}
