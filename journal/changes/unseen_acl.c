#include "journal/changes/unseen_acl.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "overlay/tree/acl.h"

int acl_strip_unseen(struct buffer *set)
{
	const struct acl_ids own = { geteuid(), getegid() };

	return own.uid == 0 ? 0 : acl_renumber(set, own, own);
}

enum entry_kind {
	ENTRY_OF_MODE = 1 << 0, /* the owner, the group, the mask, the others */
	ENTRY_SEEN = 1 << 1,
	ENTRY_UNSEEN = 1 << 2,
};

static enum entry_kind kind_of(const struct posix_acl_xattr_entry *entry)
{
	const unsigned tag = le16toh(entry->e_tag);

	if (tag != ACL_USER && tag != ACL_GROUP)
		return ENTRY_OF_MODE;
	return le32toh(entry->e_id) == (tag == ACL_USER ? geteuid() : getegid()) ? ENTRY_SEEN
										 : ENTRY_UNSEEN;
}

static int add_entries(struct buffer *entries, const struct xattr *acl, unsigned kinds)
{
	struct posix_acl_xattr_entry entry;

	for (size_t at = ACL_HEADER_BYTES; at + sizeof(entry) <= acl->size; at += sizeof(entry)) {
		memcpy(&entry, acl->value + at, sizeof(entry));
		if ((kind_of(&entry) & kinds) && buffer_add(entries, &entry, sizeof(entry)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The kernel wants them by tag, and then by number. */
static int compare_entries(const void *left, const void *right)
{
	const struct posix_acl_xattr_entry *a = left, *b = right;
	const uint32_t a_id = le32toh(a->e_id), b_id = le32toh(b->e_id);

	return (le16toh(a->e_tag) - le16toh(b->e_tag)) ?: (a_id > b_id) - (a_id < b_id);
}

static int restore_one(struct buffer *set, const struct xattr *host)
{
	const size_t entry_bytes = sizeof(struct posix_acl_xattr_entry);
	scoped_buffer acl = { 0 };
	struct xattr own;

	if (buffer_add(&acl, host->value, ACL_HEADER_BYTES) < 0 ||
	    add_entries(&acl, host, ENTRY_UNSEEN) < 0)
		return -ENOMEM;
	if (acl.size == ACL_HEADER_BYTES)
		return 0;

	/* Named entries need a mask, which a plain ACL lacks. */
	const bool has_own = xattrs_find(set, host->name, &own) && !acl_is_plain(&own);
	if (add_entries(&acl, has_own ? &own : host, ENTRY_OF_MODE | (has_own ? ENTRY_SEEN : 0)) <
	    0)
		return -ENOMEM;
	qsort(acl.data + ACL_HEADER_BYTES, (acl.size - ACL_HEADER_BYTES) / entry_bytes, entry_bytes,
	      compare_entries);
	return xattrs_set(set, host->name, acl.data, acl.size);
}

int acl_restore_unseen(struct buffer *set, const struct buffer *host)
{
	static const char *const names[] = { XATTR_ACL_ACCESS, XATTR_ACL_DEFAULT };
	struct xattr acl;

	for (size_t i = 0; geteuid() != 0 && i < ARRAY_SIZE(names); i++) {
		int r = xattrs_find(host, names[i], &acl) && acl.size > ACL_HEADER_BYTES
				? restore_one(set, &acl)
				: 0;
		if (r < 0)
			return r;
	}
	return 0;
}
