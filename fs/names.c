/* Requests about names in directories. */
#include <linux/fuse.h>

#include "fs/server.h"

/* The least room that a name takes in a listing. */
#define LISTED_BYTES_MIN (sizeof(struct fuse_direntplus) + 8)

static void do_lookup(fuse_req_t request, fuse_ino_t dir, const char *name)
{
	struct fs *fs = fuse_req_userdata(request);
	struct lookup_result found;

	if (is_replayed(request) && replayer_answer_lookup(request, dir, name))
		return;

	int r = overlay_lookup(fs->overlay, node_of_id(fs, dir), name, &found);
	if (r == 0)
		builds_prepare(fs, name, &found);
	reply_entry(request, r, &found, NULL);
}

static void do_forget(fuse_req_t request, fuse_ino_t id, uint64_t references)
{
	const struct fs *fs = fuse_req_userdata(request);

	overlay_forget(fs->overlay, node_of_id(fs, id), references);
	fuse_reply_none(request);
}

static void do_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
	const struct fs *fs = fuse_req_userdata(request);

	for (size_t i = 0; i < count; i++)
		overlay_forget(fs->overlay, node_of_id(fs, forgets[i].ino), forgets[i].nlookup);
	fuse_reply_none(request);
}

static void make(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
		 const char *target, struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	const struct fuse_ctx *caller = fuse_req_ctx(request);
	const struct maker maker = { caller->uid, caller->gid, caller->umask };
	struct lookup_result made;

	if (is_replayed(request)) {
		replayer_answer_make(request, mode);
		return;
	}

	const struct change_site site = { S_ISDIR(mode) ? FS_MAKE_DIRECTORY : FS_MAKE,
					  name ? dir : 0, name };
	int r = witnessed(request, site,
			  with_room(fs, overlay_make(fs->overlay, node_of_id(fs, dir), name, mode,
						     target, &maker, &made)));
	if (name)
		void_answers_about_dir(fs, dir);
	if (file)
		file->keep_cache = true;
	reply_entry(request, r, &made, file);
}

static void do_mknod(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
		     maybe_unused dev_t device)
{
	make(request, dir, name, mode, NULL, NULL);
}

static void do_mkdir(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode)
{
	make(request, dir, name, S_IFDIR | mode, NULL, NULL);
}

static void do_symlink(fuse_req_t request, const char *target, fuse_ino_t dir, const char *name)
{
	make(request, dir, name, S_IFLNK | ACCESSPERMS, target, NULL);
}

/* Refused, the kernel uses mknod from then on, which no release follows. */
static void do_create(fuse_req_t request, fuse_ino_t dir, const char *name, mode_t mode,
		      struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	if (fs->opens == FS_OPENS_UNSEEN)
		reply_status(request, -ENOSYS);
	else
		make(request, dir, name, mode, NULL, file);
}

#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
static void do_tmpfile(fuse_req_t request, fuse_ino_t dir, mode_t mode, struct fuse_file_info *file)
{
	make(request, dir, NULL, S_IFREG | mode, NULL, file);
}
#endif

static void do_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t dir, const char *name)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct lookup_result linked;

	const struct change_site site = { FS_MAKE, dir, name };
	int r = witnessed(request, site,
			  with_room(fs, overlay_link(fs->overlay, node_of_id(fs, id),
						     node_of_id(fs, dir), name, &linked)));
	void_answers_about_dir(fs, dir);
	reply_entry(request, r, &linked, NULL);
}

static void remove_name(fuse_req_t request, fuse_ino_t dir, const char *name,
			int (*remove)(struct overlay *, struct node *, const char *))
{
	const struct fs *fs = fuse_req_userdata(request);
	const struct change_site site = { FS_REMOVE, dir, name };

	if (is_replayed(request)) {
		replayer_answer_remove(request);
		return;
	}

	int r = witnessed(request, site, remove(fs->overlay, node_of_id(fs, dir), name));
	void_answers_about_dir(fs, dir);
	reply_status(request, r);
}

static void do_unlink(fuse_req_t request, fuse_ino_t dir, const char *name)
{
	remove_name(request, dir, name, overlay_unlink);
}

static void do_rmdir(fuse_req_t request, fuse_ino_t dir, const char *name)
{
	remove_name(request, dir, name, overlay_rmdir);
}

static void do_rename(fuse_req_t request, fuse_ino_t from_dir, const char *from_name,
		      fuse_ino_t to_dir, const char *to_name, unsigned flags)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct moves moves;

	if (is_replayed(request)) {
		replayer_answer_rename(request);
		return;
	}

	const struct change_site site = { flags & RENAME_EXCHANGE ? FS_EXCHANGE : FS_RENAME,
					  from_dir, from_name, to_dir, to_name };
	int r = witnessed(request, site,
			  overlay_rename(fs->overlay, node_of_id(fs, from_dir), from_name,
					 node_of_id(fs, to_dir), to_name, flags, &moves));
	for (size_t i = 0; i < moves.count; i++) {
		const fuse_ino_t id = id_of_node(fs, moves.items[i].node);

		if (moves.items[i].reparented)
			(void)drop_cached(fs, id, CACHED_ALL);
		else
			void_answers(fs, id);
	}
	void_answers_about_dir(fs, from_dir);
	void_answers_about_dir(fs, to_dir);
	reply_status(request, r);
}

struct page {
	fuse_req_t request;
	char *data;
	size_t size, capacity;
};

static bool add_to_page(void *context, const char *name, const struct lookup_result *found,
			uint64_t next)
{
	struct page *page = context;
	const struct fuse_entry_param entry =
		entry_of_lookup(fuse_req_userdata(page->request), found);
	const size_t room = page->capacity - page->size;

	size_t size = fuse_add_direntry_plus(page->request, page->data + page->size, room, name,
					     &entry, (off_t)next);
	if (size > room)
		return false;
	page->size += size;
	return true;
}

static void do_readdirplus(fuse_req_t request, fuse_ino_t dir, size_t size, off_t position,
			   maybe_unused struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);
	struct page page = {
		.request = request,
		.data = serving.reply_buffer,
		.capacity = size < TRANSFER_BYTES_MAX ? size : TRANSFER_BYTES_MAX,
	};
	const struct lister lister = { add_to_page, &page, page.capacity / LISTED_BYTES_MIN };

	int r = overlay_list(fs->overlay, node_of_id(fs, dir), (uint64_t)position, &lister);
	if (r < 0)
		reply_status(request, r);
	else
		(void)fuse_reply_buf(request, page.data, page.size);
}

/* Refused, the kernel stops asking, and caches listings. */
static void do_opendir(fuse_req_t request, maybe_unused fuse_ino_t dir,
		       maybe_unused struct fuse_file_info *file)
{
	reply_status(request, -ENOSYS);
}

void add_name_requests(struct fuse_lowlevel_ops *ops)
{
	ops->lookup = do_lookup;
	ops->forget = do_forget;
	ops->forget_multi = do_forget_multi;
	ops->mknod = do_mknod;
	ops->mkdir = do_mkdir;
	ops->symlink = do_symlink;
	ops->create = do_create;
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 17)
	ops->tmpfile = do_tmpfile;
#endif
	ops->link = do_link;
	ops->unlink = do_unlink;
	ops->rmdir = do_rmdir;
	ops->rename = do_rename;
	ops->opendir = do_opendir;
	ops->readdirplus = do_readdirplus;
}
