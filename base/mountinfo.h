/* mountinfo.h - the calling process's mounts. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct mount_entry {
	uint64_t id, parent_id; /* as in statx()'s stx_mnt_id */
	dev_t device;
	const char *root;  /* the directory of its filesystem that is mounted */
	const char *point; /* where */
	const char *type, *source;
	const char *super_options;
};

struct mountinfo {
	struct mount_entry *entries; /* in the kernel's order; the strings lie in `text` */
	size_t count, capacity;
	struct buffer text;
};

/* Fills a zeroed struct, which is to be freed even on failure. 0 or a negative errno. */
int mountinfo_load(struct mountinfo *mounts);

/* The same for one whose `text` has been filled, which it cuts up. */
int mountinfo_parse(struct mountinfo *mounts);

/* NULL if there is no such mount. */
const struct mount_entry *mountinfo_find(const struct mountinfo *mounts, uint64_t id);

void mountinfo_free(struct mountinfo *mounts);
#define scoped_mountinfo scoped(mountinfo_free) struct mountinfo
