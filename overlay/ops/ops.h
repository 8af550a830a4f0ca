/*
 * ops.h - filesystem operations on an overlay's nodes.
 *
 * These mirror what a kernel asks of a filesystem, and rely on it as a filesystem does: the caller
 * has checked permissions by mode, and that a directory is not moved into itself. All return a
 * negative errno on failure.
 *
 * A call that fills a struct lookup_result gives the caller one reference to the node, to be
 * returned with overlay_forget(). The root needs none.
 */
#pragma once

#include "base/buffer.h"
#include "overlay/caching.h"
#include "overlay/hooks.h"

/* Who makes a node. */
struct maker {
	uid_t uid;
	gid_t gid;
	mode_t umask;
};

struct node *overlay_root(struct overlay *overlay);
void overlay_forget(struct overlay *overlay, struct node *node, uint64_t references);

/* ---- Names ---- */

int overlay_lookup(struct overlay *overlay, struct node *dir, const char *name,
		   struct lookup_result *ret);

/* `mode` has the type; `target` is for symlinks. A NULL name makes an unlinked file. */
int overlay_make(struct overlay *overlay, struct node *dir, const char *name, mode_t mode,
		 const char *target, const struct maker *maker, struct lookup_result *ret);
int overlay_link(struct overlay *overlay, struct node *node, struct node *dir, const char *name,
		 struct lookup_result *ret);
int overlay_unlink(struct overlay *overlay, struct node *dir, const char *name);
int overlay_rmdir(struct overlay *overlay, struct node *dir, const char *name);

/* What a rename has moved. */
struct moves {
	struct move {
		const struct node *node;
		bool reparented; /* a directory with a new "..": its cached listing is wrong */
	} items[2];
	size_t count;
};

/* `flags` as for renameat2(). */
int overlay_rename(struct overlay *overlay, struct node *from_dir, const char *from_name,
		   struct node *to_dir, const char *to_name, unsigned flags, struct moves *ret);

/* Receives a listing. It is called with the overlay locked. */
struct lister {
	/* `entry` has no node for "." and "..". Returns false, taking no reference, when full. */
	bool (*add)(void *context, const char *name, const struct lookup_result *entry,
		    uint64_t next);
	void *context;
	size_t names_max; /* no more than this many can fit */
};

/* Lists from `position`: 0, or a `next` from before. A name that stays is listed exactly once. */
int overlay_list(struct overlay *overlay, struct node *dir, uint64_t position,
		 const struct lister *lister);

/* ---- Attributes ---- */

enum attribute {
	SET_MODE = 1 << 0,
	SET_UID = 1 << 1,
	SET_GID = 1 << 2,
	SET_SIZE = 1 << 3,
	SET_ATIME = 1 << 4, /* both take UTIME_NOW */
	SET_MTIME = 1 << 5,
	SET_UNPRIVILEGED = 1 << 6, /* clear setuid and setgid, as a write does */
};

/* Neither gives a reference. */
int overlay_getattr(struct overlay *overlay, struct node *node, struct lookup_result *ret);
int overlay_setattr(struct overlay *overlay, struct node *node, unsigned which,
		    const struct stat *values, struct lookup_result *ret);

/* Fills an empty buffer with a set as in xattrs.h. */
int overlay_get_xattrs(struct overlay *overlay, struct node *node, struct buffer *set);

/* `flags` as for setxattr(). A NULL value removes the attribute. */
int overlay_set_xattr(struct overlay *overlay, struct node *node, const char *name,
		      const void *value, size_t size, int flags);

int overlay_statfs(struct overlay *overlay, struct statvfs *ret);

/* Frees what space it can, so that a call that gave -ENOSPC is worth making once more. */
int overlay_reclaim(struct overlay *overlay);

/* ---- Content ---- */

enum write_flag {
	WRITE_APPEND = 1 << 0,	     /* at the true end, should the host have moved it */
	WRITE_UNPRIVILEGED = 1 << 1, /* clear setuid and setgid */
};

int overlay_readlink(struct overlay *overlay, struct node *node, struct buffer *target);
ssize_t overlay_read(struct overlay *overlay, struct node *node, void *data, size_t size,
		     uint64_t offset);
int overlay_write(struct overlay *overlay, struct node *node, const void *data, size_t size,
		  uint64_t offset, unsigned flags);
int overlay_allocate(struct overlay *overlay, struct node *node, int mode, uint64_t offset,
		     uint64_t length);
off_t overlay_seek(struct overlay *overlay, struct node *node, uint64_t offset, int whence);
int overlay_fsync(struct overlay *overlay, struct node *node);
