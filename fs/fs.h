/*
 * fs.h - serving an overlay to the kernel through FUSE.
 *
 * Use: mount with FS_MOUNT_OPTIONS, fs_start(), and once the session's processes are gone,
 * fs_stop(). The kernel caches without expiry, and is told what the host changes.
 */
#pragma once

#include "base/error.h"
#include "overlay/ino_set.h"
#include "overlay/overlay.h"

/* To follow "fd=N,user_id=U,group_id=G,". */
#define FS_MOUNT_OPTIONS "rootmode=40000,default_permissions,allow_other"

struct fs;
struct sandbox;

enum fs_opens {
	FS_OPENS_UNSEEN,  /* the kernel never asks, which saves two requests a file */
	FS_OPENS_CHECKED, /* for policies that must refuse a write at open() */
};

/* Takes `fuse_fd`, even on failure, and borrows the overlay. Starts threads. */
int fs_start(struct overlay *overlay, int fuse_fd, enum fs_opens opens, struct fs **ret,
	     struct error *err);

/*
 * Returns once the kernel has dropped all that the host, or an amendment, outdated before the
 * call. Use it before starting a command.
 */
void fs_catch_up(struct fs *fs);

/*
 * For when no process is left and nobody else uses the overlay. Until the next fs_catch_up(), none
 * of the host's files is open and no thread runs. The kernel keeps its caches.
 */
void fs_rest(struct fs *fs);

/* Borrows it until fs_stop(). Call it after sandbox_finish(), before any command runs. */
void fs_set_sandbox(struct fs *fs, struct sandbox *sandbox);

/* The files that programs in the session watch with inotify. */
void fs_find_watched(const struct fs *fs, struct ino_set *watched);

/* For the overlay's hooks: whether only its request keeps this thread's caller from dying. */
bool fs_caller_is_killed(void);

/* Times are from reading a request to answering it. The two percentiles are upper bounds. */
struct fs_requests {
	const char *kind;
	uint64_t count, total_ns, median_ns, p99_ns, max_ns;
};

/* Steps through the kinds of request that have come, from *position, which starts at 0. */
bool fs_next_requests(const struct fs *fs, size_t *position, struct fs_requests *ret);

/* Counts from nothing again. */
void fs_forget_requests(struct fs *fs);

/* How many requests have read, written, made or removed something. */
uint64_t fs_count_work(const struct fs *fs);

/* Accepts NULL. Ends the threads and closes the connection. */
void fs_stop(struct fs *fs);
