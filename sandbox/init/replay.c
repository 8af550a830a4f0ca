#include "sandbox/init/replay.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"

static int open_on_mount(int dir_fd, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
		.resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS,
	};

	return (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
}

/* Cuts `path` short. */
static int open_parent(int root_fd, char *path, const char **ret_name)
{
	char *slash = strrchr(path, '/');

	*slash = '\0';
	*ret_name = slash + 1;
	return open_on_mount(root_fd, slash == path ? "." : path + 1, O_PATH | O_DIRECTORY);
}

/* Setting the time of modification alone raises IN_MODIFY, and setting both IN_ATTRIB. */
static int set_times(int dir_fd, const char *name, long access_time)
{
	const struct timespec times[] = { { .tv_nsec = access_time }, { .tv_nsec = UTIME_NOW } };
	scoped_fd fd = open_on_mount(dir_fd, name, O_PATH);

	return fd < 0 ? -1 : utimensat(fd, "", times, AT_EMPTY_PATH);
}

static int close_after_writing(int dir_fd, const char *name)
{
	scoped_fd fd = open_on_mount(dir_fd, name, O_WRONLY | O_NONBLOCK);

	return fd < 0 ? -1 : 0;
}

static int rename_to(int root_fd, int dir_fd, const char *name, char *to_path)
{
	const char *to_name;
	scoped_fd to_dir_fd = open_parent(root_fd, to_path, &to_name);

	return to_dir_fd < 0 ? -1 : renameat(dir_fd, name, to_dir_fd, to_name);
}

static int make_call(int root_fd, int dir_fd, const char *name,
		     const struct replay_request *request, char *to_path)
{
	switch (request->call) {
	case REPLAY_MAKE:
	case REPLAY_LOOK_AGAIN:
		return request->is_directory ? mkdirat(dir_fd, name, S_IRWXU)
					     : mknodat(dir_fd, name, S_IFREG | S_IRWXU, 0);
	case REPLAY_REMOVE:
		return unlinkat(dir_fd, name, request->is_directory ? AT_REMOVEDIR : 0);
	case REPLAY_RENAME:
		return rename_to(root_fd, dir_fd, name, to_path);
	case REPLAY_WRITE:
		return set_times(dir_fd, name, UTIME_OMIT);
	case REPLAY_CLOSE:
		return close_after_writing(dir_fd, name);
	case REPLAY_SET_ATTRIBUTES:
		return set_times(dir_fd, name, UTIME_NOW);
	}
	errno = EINVAL;
	return -1;
}

static int replay(int root_fd, struct replay_request *request)
{
	char *to_path = strchr(request->paths, '\0') + 1;
	const char *name;
	struct stat st;

	scoped_fd dir_fd = open_parent(root_fd, request->paths, &name);
	if (dir_fd < 0 || make_call(root_fd, dir_fd, name, request, to_path) < 0)
		return errno;

	/* A process that is in the real directory already has no path until that is found again. */
	if (request->call == REPLAY_MAKE && request->is_directory)
		(void)fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW);
	return 0;
}

void replay_serve(const char *root, int socket_fd)
{
	scoped_fd root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const pid_t pid = getpid();
	struct replay_request request;

	(void)prctl(PR_SET_NAME, "scratchfs-event");
	if (root_fd < 0 || send(socket_fd, &pid, sizeof(pid), MSG_NOSIGNAL) < 0)
		return;
	while (recv(socket_fd, &request, sizeof(request), 0) > 0) {
		const int result = replay(root_fd, &request);

		if (send(socket_fd, &result, sizeof(result), MSG_NOSIGNAL) < 0)
			return;
	}
}
