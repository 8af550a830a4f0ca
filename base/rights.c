#include "base/rights.h"

#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/scope.h"

union control {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(RIGHTS_MAX * sizeof(int))];
};

ssize_t rights_send(int socket_fd, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .bytes = { 0 } };
	struct iovec piece = { (void *)data, size };
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };

	if (fd_count > RIGHTS_MAX)
		return -EINVAL;
	if (fd_count > 0) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
		control.aligned.cmsg_level = SOL_SOCKET;
		control.aligned.cmsg_type = SCM_RIGHTS;
		control.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
	}

	ssize_t n = TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL));
	return n < 0 ? negative_errno() : n;
}

ssize_t rights_receive(int socket_fd, void *data, size_t size, int *fds, size_t fd_count, int flags)
{
	union control control = { .bytes = { 0 } };
	struct iovec piece = { data, size };
	/* With no room for padding, the kernel installs no more descriptors than fit. */
	struct msghdr message = { .msg_iov = &piece,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(fd_count * sizeof(int)) };

	if (fd_count > RIGHTS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;

	ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, flags | MSG_CMSG_CLOEXEC));
	if (n < 0)
		return negative_errno();

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (fd_count > 0 && header && header->cmsg_level == SOL_SOCKET &&
	    header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.bytes + CMSG_LEN(0), header->cmsg_len - CMSG_LEN(0));
	if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return n;
	for (size_t i = 0; i < fd_count; i++)
		close_fd_at(&fds[i]);
	return -EMSGSIZE;
}
