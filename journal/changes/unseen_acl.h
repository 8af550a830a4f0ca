/*
 * unseen_acl.h - the ACL entries that name other users and groups.
 *
 * An ordinary user's session has no numbers for those, so it can neither see nor copy them, and
 * their absence from its side is no change. Root's sees all. Sets are those of xattrs.h.
 */
#pragma once

#include "base/buffer.h"

int acl_strip_unseen(struct buffer *set);

/* Where an ACL of `host` has such entries, the one in `set` gets exactly those. */
int acl_restore_unseen(struct buffer *set, const struct buffer *host);
