/* processes.h - who is running in a session, as its /proc tells. */
#pragma once

#include <stddef.h>

#include "base/process.h"

struct processes {
	struct process_stat *items; /* by pid, without zombies */
	size_t count, capacity;
};

/* Fills a zeroed struct. It needs no FUSE. 0 or a negative errno. */
int processes_read(int proc_fd, struct processes *processes);
void processes_free(struct processes *processes);

/* The child of init's that a process descends from; 0 for init and for its own children. */
pid_t processes_job_of(const struct processes *processes, const struct process_stat *process);
