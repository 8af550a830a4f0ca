#include "sandbox/common/mount.h"

#include <string.h>

#include "base/error.h"
#include "base/path.h"

static int configure(int context_fd, const char *options)
{
	scoped_free char *copy = strdup(options);

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy; rest && *rest;) {
		char *value = strsep(&rest, ",");
		const char *key = strsep(&value, "=");

		if (fsconfig(context_fd, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key,
			     value, 0) < 0)
			return negative_errno();
	}
	return 0;
}

int mount_new(const char *type, const char *source, const char *options, unsigned attributes)
{
	scoped_fd context_fd = fsopen(type, FSOPEN_CLOEXEC);
	if (context_fd < 0 || fsconfig(context_fd, FSCONFIG_SET_STRING, "source", source, 0) < 0)
		return negative_errno();

	int r = configure(context_fd, options);
	if (r < 0)
		return r;
	if (fsconfig(context_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return negative_errno();

	int fd = fsmount(context_fd, FSMOUNT_CLOEXEC, attributes);
	return fd < 0 ? negative_errno() : fd;
}

int mount_copy(int dir_fd, const char *path, unsigned attributes)
{
	const unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
	struct mount_attr change = { .attr_set = attributes, .propagation = MS_PRIVATE };

	scoped_fd fd = open_tree(dir_fd, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
	if (fd < 0 || mount_setattr(fd, "", whole, &change, sizeof(change)) < 0)
		return negative_errno();
	return take_fd(&fd);
}

int mount_attach(int mount_fd, int dir_fd, const char *path)
{
	scoped_fd point_fd = path_open(dir_fd, path, O_PATH, 0);

	if (point_fd < 0)
		return point_fd;
	if (move_mount(mount_fd, "", point_fd, "",
		       MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return negative_errno();
	return 0;
}

int mount_bind(int from_dir_fd, const char *from, int to_dir_fd, const char *to,
	       unsigned attributes)
{
	scoped_fd mount_fd = mount_copy(from_dir_fd, from, attributes);

	return mount_fd < 0 ? mount_fd : mount_attach(mount_fd, to_dir_fd, to);
}
