/* init.h - process 1 of a session, as those outside it see it. */
#pragma once

#include <stdbool.h>

#define INIT_NAME "scratchfs-init"
#define INIT_DESCRIPTION "the session's init"

/* What init finds open. */
#define INIT_CONTROL_FD 3
#define INIT_ROOT_FD 4

/* Where commands reach the daemon. */
#define SANDBOX_DAEMON_SOCKET "/dev/scratchfs"

/* A process inside that works for the daemon, with a command's rights. */
enum sandbox_helper {
	SANDBOX_HELPER_WARM,   /* see warm.h */
	SANDBOX_HELPER_REPLAY, /* see replay.h */
};

/*
 * Init is the calling program, executed again. Its main() must start with this call, which returns
 * at once in any other process.
 */
void sandbox_become_init(char **argv);

/* The directories that sandbox_finish() mounts on. Ends with NULL. */
extern const char *const sandbox_mount_points[];

/* Whether this kernel can keep SANDBOX_NETWORK_HOST from the host's abstract sockets. */
bool sandbox_blocks_abstract_sockets(void);
