/* member.h - what the writer and the reader of a session file share. Private. */
#pragma once

#include "base/buffer.h"
#include "journal/archive/digest.h"

#define PARCEL_FORMAT 1

/* The names of members. A side's is SIDE/AREA/PATH. */
#define MEMBER_HEADING "scratchfs-session"
#define MEMBER_END "end"
#define SIDE_BEFORE "before"
#define SIDE_AFTER "after"
#define AREA_WORKSPACE "workspace"
#define AREA_HOME "home"
#define AREA_ROOT "root"

/* The extended attributes of a member: a JSON object, and a set as in overlay/tree/xattrs.h. */
#define ATTRIBUTE_FACTS "scratchfs.facts"
#define ATTRIBUTE_XATTRS "scratchfs.xattrs"

/* A member, but for its data. A zeroed struct is empty. */
struct member {
	struct buffer name, facts, xattrs;
	uint64_t size;
};

void member_free(struct member *member);
#define scoped_member scoped(member_free) struct member

/* Adds it to the file's checksum. Its data follows it there. */
void member_sum(const struct member *member, SHA2_CTX *sum);

/*
 * Fills an empty set with the user.* attributes of another: an ACL names one machine's users.
 * -EINVAL if they are out of order or too large.
 */
int member_keep_portable(const struct buffer *set, struct buffer *portable);
