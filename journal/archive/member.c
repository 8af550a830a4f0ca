#include "journal/archive/member.h"

#include <linux/xattr.h>
#include <string.h>

#include "base/codec.h"
#include "overlay/tree/xattrs.h"

void member_free(struct member *member)
{
	buffer_free(&member->name);
	buffer_free(&member->facts);
	buffer_free(&member->xattrs);
}

static void sum_number(SHA2_CTX *sum, uint64_t number)
{
	uint8_t bytes[sizeof(number)];

	save_little_endian(bytes, number, sizeof(bytes));
	SHA256Update(sum, bytes, sizeof(bytes));
}

static void sum_field(SHA2_CTX *sum, const struct buffer *field)
{
	sum_number(sum, field->size);
	if (field->size > 0)
		SHA256Update(sum, (const uint8_t *)field->data, field->size);
}

void member_sum(const struct member *member, SHA2_CTX *sum)
{
	sum_field(sum, &member->name);
	sum_field(sum, &member->facts);
	sum_field(sum, &member->xattrs);
	sum_number(sum, member->size);
}

int member_keep_portable(const struct buffer *set, struct buffer *portable)
{
	const char *last = XATTR_USER_PREFIX;
	struct xattr xattr;

	for (size_t start = 0, at = 0; xattrs_next(set, &at, &xattr); start = at) {
		if (strncmp(xattr.name, XATTR_USER_PREFIX, XATTR_USER_PREFIX_LEN) != 0)
			continue;
		if (strcmp(xattr.name, last) <= 0 || strlen(xattr.name) > XATTR_NAME_MAX ||
		    at > XATTRS_BYTES_MAX)
			return -EINVAL;
		if (buffer_add(portable, set->data + start, at - start) < 0)
			return -ENOMEM;
		last = xattr.name;
	}
	return 0;
}
