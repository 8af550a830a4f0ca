#include "session/control/socket.h"

#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/path.h"

/* An address holds 108 bytes, so it goes by way of the directory's descriptor. */
static struct sockaddr_un address_in(int dir_fd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/%.64s",
		       path_of_fd(dir_fd).text, name);
	return address;
}

int control_listen(int dir_fd, const char *name, int *ret_fd, struct error *err)
{
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(dir_fd, name);

	(void)unlinkat(dir_fd, name, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return error_set(err, errno, "make the session's control socket: %m");
	*ret_fd = take_fd(&fd);
	return 0;
}

static int check_user(int socket_fd, pid_t *ret_pid, struct error *err)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return error_set(err, errno, "identify the control socket's peer: %m");
	if (peer.uid != geteuid())
		return error_set(err, EPERM,
				 "the session's daemon and this command belong to "
				 "different users");
	*ret_pid = peer.pid;
	return 0;
}

int control_connect(int dir_fd, const char *name, int *ret_fd, pid_t *ret_pid, struct error *err)
{
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(dir_fd, name);

	if (fd < 0 ||
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			return error_set(err, ECONNRESET, "the session has no daemon");
		return error_set(err, errno, "connect to the session's daemon: %m");
	}

	int r = check_user(fd, ret_pid, err);
	if (r == 0)
		*ret_fd = take_fd(&fd);
	return r;
}

/*
 * The daemon owns the sandbox's user namespace, and so may look at every process in it. One that
 * it may not look at, or that has no number in its PID namespace, is outside.
 */
static bool may_be_inside(pid_t pid, int inside_fd)
{
	char path[sizeof("/proc/-2147483648/ns/user")];
	struct stat inside, st;

	(void)snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return pid != 0 && errno != EACCES;
	if (fstat(inside_fd, &inside) < 0)
		return true;

	while (fstat(fd, &st) == 0 && (st.st_dev != inside.st_dev || st.st_ino != inside.st_ino)) {
		int parent_fd = ioctl(fd, NS_GET_PARENT);

		if (parent_fd < 0)
			return errno != EPERM;
		close_fd_at(&fd);
		fd = parent_fd;
	}
	return true;
}

int control_check_peer(int socket_fd, int inside_fd, struct error *err)
{
	pid_t pid = 0;

	int r = check_user(socket_fd, &pid, err);
	if (r == 0 && inside_fd >= 0 && may_be_inside(pid, inside_fd))
		return error_set(err, EPERM, "a session cannot be controlled from inside");
	return r;
}
