#include "sandbox/identity.h"

#include <fcntl.h>
#include <string.h>

#include "base/buffer.h"
#include "base/kernel.h"

/* The kernel takes up to 340 ranges, and prints each in 33 bytes. */
#define MAP_BYTES_MAX (340 * 33 + 1)

struct sandbox_user sandbox_user(bool as_root)
{
	if (geteuid() == 0)
		return (struct sandbox_user){ IDENTITY_REAL_ROOT, 0, getegid() };
	if (as_root)
		return (struct sandbox_user){ IDENTITY_FAKE_ROOT, 0, 0 };
	return (struct sandbox_user){ IDENTITY_USER, geteuid(), getegid() };
}

/* Maps to itself every id that exists here, which in a container is not every number. */
static int map_all(int process_fd, const char *own_map, const char *name)
{
	char text[MAP_BYTES_MAX];
	scoped_buffer map = { 0 };

	int r = kernel_read(AT_FDCWD, own_map, text, sizeof(text));
	for (char *rest = text; r == 0 && rest && *rest;) {
		char *field = strsep(&rest, "\n");
		unsigned long first = strtoul(field, &field, 10);

		(void)strtoul(field, &field, 10);
		r = buffer_printf(&map, "%lu %lu %lu\n", first, first, strtoul(field, NULL, 10));
	}
	return r < 0 ? r : kernel_write(process_fd, name, "%s", map.data ? map.data : "");
}

int identity_map(int process_fd, struct sandbox_user user)
{
	if (user.identity == IDENTITY_REAL_ROOT) {
		int r = map_all(process_fd, "/proc/self/uid_map", "uid_map");
		return r < 0 ? r : map_all(process_fd, "/proc/self/gid_map", "gid_map");
	}

	int r = kernel_write(process_fd, "uid_map", "%u %u 1\n", user.uid, geteuid());
	if (r == 0)
		r = kernel_write(process_fd, "setgroups", "deny");
	return r < 0 ? r : kernel_write(process_fd, "gid_map", "%u %u 1\n", user.gid, getegid());
}
