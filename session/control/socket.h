/* socket.h - a daemon's socket in a directory of the store, however long its path is. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Replaces a socket that a dead daemon left. */
int control_listen(int dir_fd, const char *name, int *ret_fd, struct error *err);

/* -ECONNRESET if no daemon listens. */
int control_connect(int dir_fd, const char *name, int *ret_fd, pid_t *ret_pid, struct error *err);

/* Refuses another user's peer, and one in or beneath the user namespace `inside_fd`, unless -1. */
int control_check_peer(int socket_fd, int inside_fd, struct error *err);
