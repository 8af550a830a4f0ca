#include "sandbox/net/namespace.h"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/child.h"
#include "base/error.h"
#include "base/rights.h"
#include "base/scope.h"
#include "sandbox/net/endpoint.h"

int namespace_of_socket(int socket_fd)
{
	int fd = ioctl(socket_fd, SIOCGSKNS);

	return fd < 0 ? negative_errno() : fd;
}

static int enter(int member_fd, enum namespace_choice choice)
{
	scoped_fd network_fd = namespace_of_socket(member_fd);
	if (network_fd < 0)
		return network_fd;

	scoped_fd user_fd = ioctl(network_fd, NS_GET_USERNS);
	if (user_fd < 0 || setns(user_fd, CLONE_NEWUSER) < 0)
		return negative_errno();
	if (choice == NAMESPACE_NEW)
		return unshare(CLONE_NEWNET) < 0 ? negative_errno() : 0;
	return setns(network_fd, CLONE_NEWNET) < 0 ? negative_errno() : 0;
}

static int open_socket(const struct socket_kind *kind, int *ret_fd)
{
	*ret_fd = socket(kind->family, kind->type | ENDPOINT_SOCKET_FLAGS, kind->protocol);
	if (*ret_fd < 0 && errno == EAFNOSUPPORT && kind->family == AF_INET6) {
		if (kind->type != SOCK_STREAM)
			return 0;
		*ret_fd = socket(AF_INET, kind->type | ENDPOINT_SOCKET_FLAGS, kind->protocol);
	}
	return *ret_fd < 0 ? negative_errno() : 0;
}

/* Runs in the child of a process with threads: system calls only. */
static void send_sockets(int channel_fd, int result, const struct socket_kind *kinds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		scoped_fd fd = -1;

		if (result == 0)
			result = open_socket(&kinds[i], &fd);
		if (rights_send(channel_fd, &result, sizeof(result), &fd, fd >= 0) < 0 ||
		    result < 0)
			return;
	}
}

static int receive_sockets(int channel_fd, size_t count, int *fds)
{
	for (size_t i = 0; i < count; i++) {
		int result = -ECHILD;
		ssize_t size = rights_receive(channel_fd, &result, sizeof(result), &fds[i], 1, 0);

		if (size < 0 || result < 0) {
			while (i > 0)
				close_fd_at(&fds[--i]);
			return size < 0 ? (int)size : result;
		}
	}
	return 0;
}

int namespace_open_sockets(int member_fd, enum namespace_choice choice,
			   const struct socket_kind *kinds, size_t count, int *ret_fds)
{
	int channel[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
		return negative_errno();
	scoped_fd ours = channel[0];
	scoped_fd theirs = channel[1];

	pid_t child = fork();
	if (child < 0)
		return negative_errno();
	if (child == 0) {
		close_fd_at(&ours);
		send_sockets(theirs, enter(member_fd, choice), kinds, count);
		_exit(0);
	}

	close_fd_at(&theirs);
	int r = receive_sockets(ours, count, ret_fds);
	close_fd_at(&ours);
	(void)child_wait(child);
	return r;
}

int socket_stock_take(struct socket_stock *stock)
{
	if (stock->count == 0) {
		struct socket_kind kinds[SOCKET_STOCK_SIZE];

		for (size_t i = 0; i < SOCKET_STOCK_SIZE; i++)
			kinds[i] = (struct socket_kind){ AF_INET6, SOCK_STREAM };
		int r = namespace_open_sockets(stock->member_fd, NAMESPACE_SAME, kinds,
					       SOCKET_STOCK_SIZE, stock->fds);
		if (r < 0)
			return r;
		stock->count = SOCKET_STOCK_SIZE;
	}
	return stock->fds[--stock->count];
}

void socket_stock_free(struct socket_stock *stock)
{
	while (stock->count > 0)
		close_fd_at(&stock->fds[--stock->count]);
}
