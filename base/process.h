/* process.h - what /proc/PID/stat says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_stat {
	pid_t pid, parent, group, session;
	char name[16]; /* the process's own choice of bytes */
	char state;    /* of its first thread, as `ps` shows it */
	unsigned threads;
	uint64_t start_ticks;
	bool is_bare_fork; /* it has executed nothing, so its command line is its parent's */
};

/* `proc_fd` is the top of a proc filesystem. Gives false if the process is gone. */
bool process_read_stat(int proc_fd, pid_t pid, struct process_stat *ret);

/* Whether a process of the caller's own /proc is stopped, by a signal or by a debugger. */
bool process_is_suspended(pid_t pid);
