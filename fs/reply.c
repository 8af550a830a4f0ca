#include "fs/server.h"

#define FOREVER_SECONDS 1e9

static double seconds_of(enum validity validity)
{
	switch (validity) {
	case VALID_UNTIL_NOTICE:
		return FOREVER_SECONDS;
	case VALID_BRIEFLY:
		return VALID_BRIEFLY_MS / 1000.0;
	case VALID_NOW:
		break;
	}
	return 0;
}

int drop_cached(const struct fs *fs, fuse_ino_t id, enum cached what)
{
	return fuse_lowlevel_notify_inval_inode(fs->session, id, what == CACHED_ALL ? 0 : -1, 0);
}

/*
 * Where the host is not watched, the request that finds a change is the one that is about to use
 * the file, so the old pages must go before it is answered. Its caller holds no page locks.
 */
static void drop_if_outdated(const struct fs *fs, const struct lookup_result *found)
{
	if (found->outdated && found->validity != VALID_UNTIL_NOTICE)
		(void)drop_cached(fs, id_of_node(fs, found->node), CACHED_ALL);
}

void void_answers(const struct fs *fs, fuse_ino_t id)
{
	(void)drop_cached(fs, id, CACHED_ATTRIBUTES);
}

void void_answers_about_dir(const struct fs *fs, fuse_ino_t dir)
{
	if (overlay_others_asked(node_of_id(fs, dir)))
		void_answers(fs, dir);
}

void reply_status(fuse_req_t request, int result)
{
	(void)fuse_reply_err(request, -result);
}

void reply_attributes(fuse_req_t request, int result, const struct lookup_result *found)
{
	if (result < 0) {
		reply_status(request, result);
		return;
	}
	drop_if_outdated(fuse_req_userdata(request), found);
	(void)fuse_reply_attr(request, &found->st, seconds_of(found->validity));
}

struct fuse_entry_param entry_of_lookup(const struct fs *fs, const struct lookup_result *found)
{
	return (struct fuse_entry_param){
		.ino = found->node ? id_of_node(fs, found->node) : 0,
		.attr = found->st,
		.attr_timeout = seconds_of(found->validity),
		.entry_timeout = seconds_of(found->validity),
	};
}

void reply_entry(fuse_req_t request, int result, const struct lookup_result *found,
		 const struct fuse_file_info *file)
{
	const struct fs *fs = fuse_req_userdata(request);

	if (result < 0) {
		reply_status(request, result);
		return;
	}

	const struct fuse_entry_param entry = entry_of_lookup(fs, found);
	drop_if_outdated(fs, found);
	result =
		file ? fuse_reply_create(request, &entry, file) : fuse_reply_entry(request, &entry);
	if (result < 0 && found->node)
		overlay_forget(fs->overlay, found->node, 1); /* the kernel never got it */
}
