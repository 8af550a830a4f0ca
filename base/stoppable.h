/* stoppable.h - a thread that can be asked to end while it waits. A zeroed struct is stopped. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>

struct stoppable {
	bool is_running; /* for its owner, not for the thread */
	pthread_t thread;
	int stop_fd; /* readable once it is to end */
};

/* 0 or a negative errno. The struct must stay where it is. */
int stoppable_start(struct stoppable *stoppable, void *(*run)(void *), void *context);

/* Asks it to end, and waits for that. It can then be started again. */
void stoppable_stop(struct stoppable *stoppable);

enum awakening {
	AWOKE_TO_STOP, /* even if there is an event too */
	AWOKE_BY_EVENT,
	AWOKE_BY_TIMEOUT,
};

/* The thread's own poll() for one descriptor. With a negative one it only pauses. */
enum awakening stoppable_wait(const struct stoppable *stoppable, int fd, short events,
			      int timeout_ms);
