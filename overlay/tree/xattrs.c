#include "overlay/tree/xattrs.h"

#include <linux/limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/codec.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

#define USER_PREFIX "user."

bool xattr_is_carried(const char *name)
{
	return starts_with(name, USER_PREFIX) || strcmp(name, XATTR_ACL_ACCESS) == 0 ||
	       strcmp(name, XATTR_ACL_DEFAULT) == 0;
}

bool xattrs_next(const struct buffer *set, size_t *position, struct xattr *ret)
{
	uint32_t size;

	if (*position >= set->size)
		return false;

	char *name = set->data + *position;
	size_t left = set->size - *position, head = strnlen(name, left) + 1 + sizeof(size);
	if (head > left)
		return false;
	size = (uint32_t)load_little_endian(name + head - sizeof(size), sizeof(size));
	if (size > left - head)
		return false;

	*ret = (struct xattr){ .name = name, .value = name + head, .size = size };
	*position += head + ret->size;
	return true;
}

bool xattrs_find(const struct buffer *set, const char *name, struct xattr *ret)
{
	for (size_t position = 0; xattrs_next(set, &position, ret);)
		if (strcmp(ret->name, name) == 0)
			return true;
	return false;
}

int xattrs_remove(struct buffer *set, const char *name)
{
	struct xattr old;

	if (!xattrs_find(set, name, &old))
		return -ENODATA;

	size_t start = (size_t)(old.name - set->data);
	size_t end = (size_t)(old.value + old.size - set->data);
	memmove(set->data + start, set->data + end, set->size - end);
	buffer_truncate(set, set->size - (end - start));
	return 0;
}

static size_t place_for(const struct buffer *set, const char *name)
{
	size_t place = 0;
	struct xattr xattr;

	for (size_t next = 0; xattrs_next(set, &next, &xattr) && strcmp(xattr.name, name) < 0;)
		place = next;
	return place;
}

int xattrs_set(struct buffer *set, const char *name, const void *value, size_t size)
{
	const size_t name_size = strlen(name) + 1, added = name_size + sizeof(uint32_t) + size;

	(void)xattrs_remove(set, name);
	if (set->size + added > XATTRS_BYTES_MAX)
		return -ENOSPC;

	size_t place = place_for(set, name), after = set->size - place;
	if (!buffer_extend(set, added))
		return -ENOMEM;

	char *at = set->data + place;
	memmove(at + added, at, after);
	at = mempcpy(at, name, name_size);
	save_little_endian(at, size, sizeof(uint32_t));
	if (size > 0)
		memcpy(at + sizeof(uint32_t), value, size);
	return 0;
}

/* Through /proc, because the f*xattr() calls refuse an O_PATH descriptor. */
int xattrs_from_file(int fd, struct buffer *set)
{
	const struct fd_path path = path_of_fd(fd);

	ssize_t length = listxattr(path.text, NULL, 0);
	if (length <= 0)
		return length == 0 || errno == EOPNOTSUPP ? 0 : negative_errno();

	scoped_free char *names = malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
	if (!names)
		return -ENOMEM;
	length = listxattr(path.text, names, XATTR_LIST_MAX);
	if (length < 0)
		return negative_errno();

	char *value = names + XATTR_LIST_MAX;
	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (!xattr_is_carried(name))
			continue;

		/* It may be gone by now, or on a file that the user cannot read. */
		ssize_t size = getxattr(path.text, name, value, XATTR_SIZE_MAX);
		if (size < 0 && errno != ENODATA && errno != EACCES)
			return negative_errno();

		int r = size < 0 ? 0 : xattrs_set(set, name, value, (size_t)size);
		if (r < 0)
			return r;
	}
	return 0;
}
