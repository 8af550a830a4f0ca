#include "overlay/tree/stat.h"

#include <sys/param.h>

#include "overlay/tree/ino.h"

#define STAT_BLOCK_BYTES 4096

static bool is_other_name(const struct node *node, const struct host_file *file)
{
	if (node->directory || !node_is_host(node) || file->version.nlink < 2 ||
	    !host_file_is_same(&node->seen, file))
		return false;
	return node->seen.birth || fingerprint_same_content(&node->seen.version, &file->version);
}

/*
 * A node that was committed keeps the number that it had, though its new inode has another. One
 * that has this very inode and no row is only waiting for the news that the host moved it.
 */
static bool holds_number(const struct node *node, const struct host_file *file)
{
	if (!node->record)
		return node->names && node->seen.version.ino != file->version.ino;
	return node->record->names > 0 &&
	       !(node->directory && host_file_is_same(&node->seen, file));
}

/* 1 if another node shows this number, unless that is the file itself. */
static int find_holder(struct overlay *overlay, uint64_t ino, const struct host_file *file,
		       struct node **ret_twin)
{
	struct node *node;
	bool taken = false;
	uint64_t id;

	if (overlay->root->stored && store_find_inode(overlay->config.store, ino, &id) == 0) {
		int r = load_node(overlay, id, &node);
		if (r < 0)
			return r;
	}
	for (node = NULL; (node = node_find_by_ino(overlay, ino, node));) {
		if (is_other_name(node, file)) {
			*ret_twin = node;
			return 0;
		}
		taken |= holds_number(node, file);
	}
	return taken;
}

int ino_for_host(struct overlay *overlay, const struct host_file *file, uint64_t *ret_ino,
		 struct node **ret_twin)
{
	uint64_t ino = file->version.ino;
	int r = 1;

	if (file->device != overlay->workspace_device) {
		uint32_t number;

		r = store_device_number(overlay->config.store, file->device, &number);
		if (r < 0)
			return r;
		number = INO_TAG_FIRST_DEVICE + number % (INO_TAGS - INO_TAG_FIRST_DEVICE);
		ino ^= (uint64_t)number << INO_TAG_SHIFT;
	}

	*ret_twin = NULL;
	for (uint64_t reuse = 0; reuse < INO_REUSES; reuse++) {
		*ret_ino = ino ^ reuse << INO_REUSE_SHIFT;
		r = find_holder(overlay, *ret_ino, file, ret_twin);
		if (r <= 0)
			break;
	}
	return MIN(r, 0);
}

mode_t node_mode(const struct node *node)
{
	if (node_has(node, NODE_OWNS_MODE))
		return node->record->mode;
	return node_type(node) | node->seen.shown_mode;
}

uint32_t node_links(const struct overlay *overlay, const struct node *node)
{
	const struct record *record = node->record;
	int64_t links = node_is_host(node) ? node->seen.version.nlink : 0;
	bool named = node == overlay->root || (record ? record->names > 0 : node->names != NULL);

	if (node->directory && !named)
		return 0;
	if (node->directory && node_is_host(node) && links < 2)
		return 1; /* the host does not count subdirectories */
	if (node_is_host(node) && !node->origin && node != overlay->root)
		links = 0;
	links += record ? record->link_delta : 0;
	return (uint32_t)MAX(links, node->directory ? 2 : named);
}

bool node_shows_own_times(const struct node *node)
{
	return node_has(node, NODE_OWNS_TIMES) &&
	       !(node_follows_host(node) && node->seen.version.ctime_ns > node->record->ctime_ns);
}

static void fill_size(const struct node *node, struct stat *st)
{
	if (S_ISCHR(st->st_mode) || S_ISBLK(st->st_mode)) {
		st->st_rdev = node->seen.blocks;
	} else if (node_follows_host(node)) {
		st->st_size = (off_t)node->seen.version.size;
		st->st_blocks = (blkcnt_t)node->seen.blocks;
	} else if (node->directory) {
		st->st_size = STAT_BLOCK_BYTES;
		st->st_blocks = STAT_BLOCK_BYTES / 512;
	} else {
		st->st_size = (off_t)body_size(node->record->body);
		st->st_blocks = (blkcnt_t)body_blocks(node->record->body);
	}
}

void node_stat(const struct overlay *overlay, const struct node *node, struct stat *ret)
{
	const struct fingerprint *host = &node->seen.version;
	const struct record *record = node->record;
	bool own_times = node_shows_own_times(node), own_owner = node_has(node, NODE_OWNS_OWNER);

	*ret = (struct stat){
		.st_ino = node->ino,
		.st_mode = node_mode(node),
		.st_nlink = node_links(overlay, node),
		.st_uid = overlay->config.uid,
		.st_gid = overlay->config.gid,
		.st_blksize = STAT_BLOCK_BYTES,
		.st_atim = timespec_from_ns(own_times ? record->atime_ns : node->seen.atime_ns),
		.st_mtim = timespec_from_ns(own_times ? record->mtime_ns : host->mtime_ns),
		.st_ctim = timespec_from_ns(MAX(host->ctime_ns, record ? record->ctime_ns : 0)),
	};
	if (overlay->config.owners == OWNERS_REAL) {
		ret->st_uid = own_owner ? record->uid : host->uid;
		ret->st_gid = own_owner ? record->gid : host->gid;
	}
	fill_size(node, ret);
}
