/*
 * launch.h - bringing init into being.
 *
 * A clone of the daemon gets the new namespaces, mounts FUSE, hands the connection back, and then
 * executes the program again to become init. That leaves it nothing of the daemon's.
 */
#pragma once

#include "sandbox/sandbox.h"

struct cgroup;

struct init_process {
	pid_t pid; /* 0 if there is none */
	int control_fd;
	int user_namespace_fd;
};

/* Fills `init`, which is to be given to launch_end() even on failure. */
int launch_init(const struct sandbox_config *config, const struct cgroup *cgroup,
		struct init_process *init, int *ret_fuse_fd, struct error *err);

/* Kills init and reaps it. */
void launch_end(struct init_process *init);
