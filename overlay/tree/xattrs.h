/*
 * xattrs.h - a file's extended attributes as one run of bytes.
 *
 * Each attribute is its name, a NUL, its value's size as 32 bits little-endian, and the value.
 * They are sorted by name, so equal sets are equal bytes. Only user.* attributes and POSIX ACLs
 * are carried: the others mean something to the host's kernel that a session must not claim.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

#define XATTRS_BYTES_MAX ((size_t)256 << 10) /* ext4 gives a file 4 KiB; XFS 64 KiB a value */
#define XATTR_ACL_ACCESS "system.posix_acl_access"
#define XATTR_ACL_DEFAULT "system.posix_acl_default"

/* Points into the set. */
struct xattr {
	const char *name;
	char *value;
	size_t size;
};

bool xattr_is_carried(const char *name);

/* Steps through the set from *position, which starts at 0. Stops at the end or at damage. */
bool xattrs_next(const struct buffer *set, size_t *position, struct xattr *ret);
bool xattrs_find(const struct buffer *set, const char *name, struct xattr *ret);

/* -ENOSPC past XATTRS_BYTES_MAX. `value` must not point into the set. */
int xattrs_set(struct buffer *set, const char *name, const void *value, size_t size);

/* -ENODATA if there is none. */
int xattrs_remove(struct buffer *set, const char *name);

/* Fills an empty set from a host file. `fd` may be O_PATH. */
int xattrs_from_file(int fd, struct buffer *set);
