#include "base/mountinfo.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/error.h"
#include "base/io.h"

/* The kernel allows 100,000 mounts by default. */
#define MOUNTINFO_BYTES_MAX ((size_t)256 << 20)

/* Undoes, in place, the kernel's octal escapes for blanks and backslashes. */
static const char *unescape(char *field)
{
	char *to = field;

	for (const char *from = field; *from; to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return field;
}

static bool split(char *text, char **fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fields[i] = strsep(&text, " ");
		if (!fields[i])
			return false;
	}
	return true;
}

/* "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS" */
static int parse_line(char *line, struct mount_entry *ret)
{
	char *dash = strstr(line, " - "), *head[5], *tail[3], *colon;

	if (!dash || !split(dash + strlen(" - "), tail, ARRAY_SIZE(tail)) ||
	    !split(line, head, ARRAY_SIZE(head)))
		return -EBADMSG;

	unsigned major = (unsigned)strtoul(head[2], &colon, 10);
	if (*colon != ':')
		return -EBADMSG;
	*ret = (struct mount_entry){
		.id = strtoull(head[0], NULL, 10),
		.parent_id = strtoull(head[1], NULL, 10),
		.device = makedev(major, (unsigned)strtoul(colon + 1, NULL, 10)),
		.root = unescape(head[3]),
		.point = unescape(head[4]),
		.type = unescape(tail[0]),
		.source = unescape(tail[1]),
		.super_options = tail[2],
	};
	return 0;
}

int mountinfo_load(struct mountinfo *mounts)
{
	scoped_fd fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();

	int r = io_read_all(fd, MOUNTINFO_BYTES_MAX, &mounts->text);
	return r < 0 ? r : mountinfo_parse(mounts);
}

int mountinfo_parse(struct mountinfo *mounts)
{
	for (char *rest = mounts->text.data; rest && *rest; mounts->count++) {
		int r = array_reserve(mounts->entries, mounts->capacity, mounts->count + 1);
		if (r == 0)
			r = parse_line(strsep(&rest, "\n"), &mounts->entries[mounts->count]);
		if (r < 0)
			return r;
	}
	return 0;
}

const struct mount_entry *mountinfo_find(const struct mountinfo *mounts, uint64_t id)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (mounts->entries[i].id == id)
			return &mounts->entries[i];
	return NULL;
}

void mountinfo_free(struct mountinfo *mounts)
{
	free(mounts->entries);
	buffer_free(&mounts->text);
	*mounts = (struct mountinfo){ 0 };
}
