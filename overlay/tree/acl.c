#include "overlay/tree/acl.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#define ENTRY_BYTES sizeof(struct posix_acl_xattr_entry)
#define PLAIN_ENTRIES 3

static size_t entry_count(const struct xattr *acl)
{
	return acl->size < ACL_HEADER_BYTES ? 0 : (acl->size - ACL_HEADER_BYTES) / ENTRY_BYTES;
}

/* Values in a set are not aligned. */
static struct posix_acl_xattr_entry get_entry(const struct xattr *acl, size_t index)
{
	struct posix_acl_xattr_entry entry;

	memcpy(&entry, acl->value + ACL_HEADER_BYTES + index * ENTRY_BYTES, ENTRY_BYTES);
	return entry;
}

static void put_entry(const struct xattr *acl, size_t index, struct posix_acl_xattr_entry entry)
{
	memcpy(acl->value + ACL_HEADER_BYTES + index * ENTRY_BYTES, &entry, ENTRY_BYTES);
}

bool acl_is_plain(const struct xattr *acl)
{
	return entry_count(acl) <= PLAIN_ENTRIES;
}

/* Where an entry's rights stand in the mode, or -1. A mask stands in for the group. */
static int shift_in_mode(const struct xattr *acl, struct posix_acl_xattr_entry entry)
{
	switch (le16toh(entry.e_tag)) {
	case ACL_USER_OBJ:
		return 6;
	case ACL_GROUP_OBJ:
		return acl_is_plain(acl) ? 3 : -1;
	case ACL_MASK:
		return 3;
	case ACL_OTHER:
		return 0;
	default:
		return -1;
	}
}

mode_t acl_to_mode(const struct xattr *acl, mode_t mode)
{
	for (size_t i = 0; i < entry_count(acl); i++) {
		const struct posix_acl_xattr_entry entry = get_entry(acl, i);
		int shift = shift_in_mode(acl, entry);

		if (shift >= 0)
			mode = (mode & ~(7U << shift)) | (le16toh(entry.e_perm) & 7U) << shift;
	}
	return mode;
}

void acl_set_mode(const struct xattr *acl, mode_t mode)
{
	for (size_t i = 0; i < entry_count(acl); i++) {
		struct posix_acl_xattr_entry entry = get_entry(acl, i);
		int shift = shift_in_mode(acl, entry);

		if (shift < 0)
			continue;
		entry.e_perm = htole16((uint16_t)(mode >> shift & 7));
		put_entry(acl, i, entry);
	}
}

int acl_inherit(const struct buffer *dir_set, mode_t umask, mode_t *mode, struct buffer *set)
{
	struct xattr inherited, own;
	int r = 0;

	if (!xattrs_find(dir_set, XATTR_ACL_DEFAULT, &inherited)) {
		*mode &= ~(umask & ACCESSPERMS);
		return 0;
	}

	*mode &= acl_to_mode(&inherited, *mode);
	if (S_ISDIR(*mode))
		r = xattrs_set(set, XATTR_ACL_DEFAULT, inherited.value, inherited.size);
	if (r == 0 && !acl_is_plain(&inherited))
		r = xattrs_set(set, XATTR_ACL_ACCESS, inherited.value, inherited.size);
	if (r == 0 && xattrs_find(set, XATTR_ACL_ACCESS, &own))
		acl_set_mode(&own, *mode);
	return r;
}

static int renumber_one(struct buffer *set, const char *name, struct acl_ids from,
			struct acl_ids to)
{
	scoped_buffer kept = { 0 };
	struct xattr acl;

	if (!xattrs_find(set, name, &acl) || entry_count(&acl) == 0)
		return 0;

	int r = buffer_add(&kept, acl.value, ACL_HEADER_BYTES);
	for (size_t i = 0; r == 0 && i < entry_count(&acl); i++) {
		struct posix_acl_xattr_entry entry = get_entry(&acl, i);
		const unsigned tag = le16toh(entry.e_tag);

		if (tag == ACL_USER || tag == ACL_GROUP) {
			if (le32toh(entry.e_id) != (tag == ACL_USER ? from.uid : from.gid))
				continue;
			entry.e_id = htole32(tag == ACL_USER ? to.uid : to.gid);
		}
		r = buffer_add(&kept, &entry, ENTRY_BYTES);
	}
	return r < 0 ? r : xattrs_set(set, name, kept.data, kept.size);
}

int acl_renumber(struct buffer *set, struct acl_ids from, struct acl_ids to)
{
	int r = renumber_one(set, XATTR_ACL_ACCESS, from, to);

	return r < 0 ? r : renumber_one(set, XATTR_ACL_DEFAULT, from, to);
}
