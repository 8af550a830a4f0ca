/* acl.h - POSIX ACLs, in the form that the kernel gives them as extended attributes. */
#pragma once

#include <linux/posix_acl_xattr.h>
#include <stdbool.h>
#include <sys/types.h>

#include "overlay/tree/xattrs.h"

#define ACL_HEADER_BYTES sizeof(struct posix_acl_xattr_header)

/* The mode and the ACL say the same of owner, group class and others. These copy each way. */
mode_t acl_to_mode(const struct xattr *acl, mode_t mode);
void acl_set_mode(const struct xattr *acl, mode_t mode);

/* Whether it says no more than a mode can. */
bool acl_is_plain(const struct xattr *acl);

/*
 * Gives a new file what it inherits from its directory's attributes, and narrows *mode by the
 * default ACL or, if there is none, by the umask.
 */
int acl_inherit(const struct buffer *dir_set, mode_t umask, mode_t *mode, struct buffer *set);

/* The one user and the one group that a rootless session can name. */
struct acl_ids {
	uid_t uid;
	gid_t gid;
};

/* Renumbers those two in a set's ACLs, and takes out the entries that name any other. */
int acl_renumber(struct buffer *set, struct acl_ids from, struct acl_ids to);
