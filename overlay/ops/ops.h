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
#include "overlay/overlay.h"

struct node;

/* How long the caller may keep an answer. */
enum validity {
	VALID_UNTIL_NOTICE, /* the observer hears of any change */
	VALID_BRIEFLY,	    /* the host is not watched there: VALID_BRIEFLY_MS */
	VALID_NOW,
};

/* The overlay's own cache and the caller's add up to under a second. */
#define VALID_BRIEFLY_MS 450

struct lookup_result {
	struct node *node; /* NULL, with a validity, where a lookup found nothing */
	struct stat st;
	enum validity validity;
	bool outdated; /* the host changed the content: drop cached data before using this */
};

/* Who makes a node. */
struct maker {
	uid_t uid;
	gid_t gid;
	mode_t umask;
};

/*
 * Hears of changes that did not come through these operations. It is called with the overlay
 * locked, so it may only take note, and must not follow the pointers.
 */
struct overlay_observer {
	void (*name_changed)(void *context, const struct node *dir, const char *name);
	void (*attributes_changed)(void *context, const struct node *node);
	void (*content_changed)(void *context, const struct node *node); /* and attributes */
	void *context;
};

/* NULL ends it. */
void overlay_observe(struct overlay *overlay, const struct overlay_observer *observer);

enum overlay_caller {
	CALLER_SESSION,
	CALLER_READER, /* only reads, which is not remembered; `outdated` stays the session's */
};

/* Says for whom this thread calls from now on. A thread starts as CALLER_SESSION. */
void overlay_set_caller(enum overlay_caller caller);
enum overlay_caller overlay_caller(void);

/* Says which of the session's threads this one calls for from now on. 0 is an unknown one. */
void overlay_set_caller_tid(uint32_t thread);

/* Whether any other has looked up the directory since the last call. It takes no lock. */
bool overlay_others_asked(struct node *dir);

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

/*
 * For refusing at open() what the policy would refuse at write(). An approval that the user gives
 * here, or to overlay_make(), lasts until overlay_end_writing().
 */
int overlay_begin_writing(struct overlay *overlay, struct node *node);
void overlay_end_writing(struct overlay *overlay, struct node *node);

int overlay_readlink(struct overlay *overlay, struct node *node, struct buffer *target);
ssize_t overlay_read(struct overlay *overlay, struct node *node, void *data, size_t size,
		     uint64_t offset);
int overlay_write(struct overlay *overlay, struct node *node, const void *data, size_t size,
		  uint64_t offset, unsigned flags);
int overlay_allocate(struct overlay *overlay, struct node *node, int mode, uint64_t offset,
		     uint64_t length);
off_t overlay_seek(struct overlay *overlay, struct node *node, uint64_t offset, int whence);
int overlay_fsync(struct overlay *overlay, struct node *node);
