/*
 * sockets.h - keeping the host's sockets bound while their servers restart.
 *
 * A mount holds one inode, and a server that restarts makes a new one. So a thread watches the way
 * to each socket, and has it mounted again when it is another.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"
#include "policy/load/resolve.h"

/* Set the first three members, and zero the rest. */
struct sockets {
	/* Mounts `source` on `target`, in place of the socket that may be there. */
	int (*bind)(void *context, const char *source, const char *target, struct error *err);
	void *context;

	pthread_mutex_t lock; /* of the rest; held around bind() */
	struct followed_socket *items;
	size_t count, capacity;
	bool watching; /* so the rest is set */
	int inotify_fd, stop_fd;
	pthread_t thread;
};

/*
 * Binds it, and follows it in place of any other that has the same target. `links` reads the
 * symlinks on the way, from any thread, and gives -EPERM for one that must not be followed.
 */
int sockets_add(struct sockets *sockets, const char *source, const char *target,
		struct link_reader links, struct error *err);

/* Calls unbind(), and if that succeeds stops following those at and beneath `path`. */
int sockets_remove(struct sockets *sockets, const char *path,
		   int (*unbind)(void *context, const char *path, struct error *err),
		   struct error *err);

/* Does now what the thread is about to. */
void sockets_catch_up(struct sockets *sockets);

void sockets_free(struct sockets *sockets);
