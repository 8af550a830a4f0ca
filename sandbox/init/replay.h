/*
 * replay.h - raising inotify events inside for changes that the host made.
 *
 * FUSE cannot raise one, but a system call can. So this helper repeats each change, and the daemon,
 * which knows its process id, answers as if it had been made, and changes nothing.
 *
 * The helper first sends its id as a pid_t. It answers each request with an int, 0 or an errno, and
 * makes no call between requests. It never acts on another mount, where its calls would be real.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum replay_call {
	REPLAY_MAKE,
	REPLAY_REMOVE,
	REPLAY_RENAME,
	REPLAY_WRITE,
	REPLAY_CLOSE,
	REPLAY_SET_ATTRIBUTES,
	REPLAY_LOOK_AGAIN, /* has the kernel ask about the name, whatever it has cached */
};

/* It is sent only as far as the end of its paths. */
struct replay_request {
	enum replay_call call;
	bool is_directory;
	char paths[2 * PATH_MAX]; /* absolute; the second, for a rename, follows the first's NUL */
};

/* Returns when the socket ends. */
void replay_serve(const char *root, int socket_fd);
