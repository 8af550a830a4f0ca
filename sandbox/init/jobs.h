/*
 * jobs.h - init's children.
 *
 * A job is a child that init forked. A monitor is a subreaper, and exits with 0 only once nothing
 * is left beneath it. So any other child of init's is a stray, left by a monitor that was killed or
 * whose client died, and is killed. That is how a command's whole tree ends.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The id of a job that is not a command. */
#define JOB_INTERNAL 0
#define JOB_ANY UINT64_MAX

struct jobs {
	struct job *items;
	size_t count, capacity;
	struct waiter *waiters;
	size_t waiter_count, waiter_capacity;
	int proc_fd;
	int exits_fd;  /* gets a PACKET_GONE for each command */
	bool sweeping; /* strays may be left */
};

/*
 * Like fork(), with a negative errno. Init takes *channel_fd, if it is one, and closes it when the
 * job's tree is gone, which is how the client learns of that.
 */
pid_t jobs_fork(struct jobs *jobs, uint64_t id, int *channel_fd);

/* Collects the children that have ended, and kills strays and jobs whose grace is over. */
void jobs_reap(struct jobs *jobs);

/* Whether jobs_reap() has more to do, which no SIGCHLD need announce. */
bool jobs_are_ending(const struct jobs *jobs);

/* See sandbox_terminate(). Takes JOB_ANY. Copies of `gone_fd` stay open until the end. */
int jobs_terminate(struct jobs *jobs, uint64_t id, int grace_ms, int gone_fd);

/* Whether the job, or any process that it may have started, is left. Takes JOB_ANY. */
bool jobs_has(const struct jobs *jobs, uint64_t id);
