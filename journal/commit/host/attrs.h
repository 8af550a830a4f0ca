/* attrs.h - a host file's mode, owner and extended attributes. Descriptors may be O_PATH. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

#define PERMISSION_BITS ((uint32_t)07777)
#define ID_UNCHANGED UINT32_MAX

struct attrs {
	uint32_t mode;	   /* without the type */
	uint32_t uid, gid; /* or ID_UNCHANGED */
	bool has_xattrs;   /* if not, a file's are left as they are */
	struct buffer xattrs;
};

static inline struct attrs attrs_of_mode(uint32_t mode)
{
	return (struct attrs){ mode & PERMISSION_BITS, ID_UNCHANGED, ID_UNCHANGED };
}

/* Fills a zeroed struct. */
int attrs_read(int fd, struct attrs *ret);
int attrs_copy(const struct attrs *from, struct attrs *ret);

bool attrs_equal(const struct attrs *a, const struct attrs *b);

/* Changes only what differs, so it can be repeated, and needs no rights where nothing does. */
int attrs_apply(int fd, const struct attrs *attrs);

/* As attrs_apply(), for a file that was just made and has no xattrs. */
int attrs_apply_new(int fd, const struct attrs *attrs);

/* Whether attrs_apply() would find nothing to do: 1, 0 or a negative errno. */
int attrs_match(int fd, const struct attrs *attrs);

/*
 * Gives a new, empty file what no session sees of its predecessor, as far as the user may: inode
 * flags, and xattrs such as a security label. Only `old_fd` may be O_PATH.
 */
void attrs_inherit_unseen(int old_fd, int fd);

void attrs_free(struct attrs *attrs);
#define scoped_attrs scoped(attrs_free) struct attrs
