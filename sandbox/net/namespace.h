/*
 * namespace.h - sockets in a session's network namespaces, for a daemon that stays outside them.
 *
 * A socket belongs for good to the namespace that it was made in, and the daemon, as the owner of
 * the session's user namespace, may do all else with it. Only making one takes a process inside.
 * A process with threads cannot go there, so each call forks a child that does, and exits.
 */
#pragma once

#include <stddef.h>

struct socket_kind {
	int family, type, protocol;
};

enum namespace_choice {
	NAMESPACE_SAME, /* as the given socket's */
	NAMESPACE_NEW,	/* beside it; the sockets keep it alive */
};

/* The namespace that the socket is in: a descriptor or a negative errno. */
int namespace_of_socket(int socket_fd);

/*
 * Opens a non-blocking socket of each kind. Where the kernel lacks IPv6, an AF_INET6 stream is
 * made with AF_INET, and any other AF_INET6 socket is -1. Returns 0 or a negative errno.
 */
int namespace_open_sockets(int member_fd, enum namespace_choice choice,
			   const struct socket_kind *kinds, size_t count, int *ret_fds);

enum {
	SOCKET_STOCK_SIZE = 16,
};

/* TCP sockets for both families, made many to a fork. There is no locking. */
struct socket_stock {
	int member_fd; /* a borrowed socket of the namespace */
	int fds[SOCKET_STOCK_SIZE];
	size_t count;
};

/* A descriptor or a negative errno. */
int socket_stock_take(struct socket_stock *stock);
void socket_stock_free(struct socket_stock *stock);
