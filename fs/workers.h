/* workers.h - what the workers share with the pinned worker, which stands in for them. Private. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "fs/server.h"

#define WORKERS_MAX 128 /* each request that waits, for a hung mount or for the user, takes one */
#define CALLERS_MAX 64	/* that are told apart, and can each have a runner */

struct workers {
	struct fs *fs;
	int device_fd, stop_fd;
	atomic_bool stopping;
	atomic_bool crowded; /* the machine has no core to spare, as the supervisor last saw it */
	atomic_uint looking; /* workers that will read the next request */
	atomic_uint served;  /* counts requests, and wraps */
	atomic_uint served_alone; /* of those, the ones that gain from a sprint */
	atomic_uint last_caller;  /* its thread id in the session, or 0 */
	struct recent_caller {
		atomic_uint tid, requests; /* since the last tick; read-ahead is not counted */
	} callers[CALLERS_MAX];
	struct pinned_worker *pinned_worker;
	unsigned cores; /* that the daemon may use */

	pthread_mutex_t lock;
	pthread_cond_t vacancy; /* the supervisor's post is free */
	pthread_cond_t traffic; /* for the supervisor: a request has come */
	bool supervisor_posted;
	atomic_bool quiet; /* the supervisor is asleep; read without the lock */
	unsigned resting;  /* threads that wait for the post */
	pthread_t threads[WORKERS_MAX];
	unsigned thread_count;
};

/* ---- workers.c ---- */

/* Room for one thread's requests and answers. The thread frees it. */
void *worker_memory_new(void);

/* Does not wait. The size of the request that was read, or 0. */
size_t worker_read(struct workers *workers, void *memory);
void worker_serve(struct workers *workers, void *memory, size_t size);

/* Whether a request came, or the workers are stopping, before the time was up. */
bool workers_await(const struct workers *workers, int timeout_ms);

/* ---- pinned_worker.c ---- */

int pinned_worker_open(struct workers *workers);
void pinned_worker_close(struct pinned_worker *pinned_worker); /* once the supervisor has ended */

/* Whether the workers should leave the device to the pinned worker. */
bool pinned_worker_is_running(const struct pinned_worker *pinned_worker);

/* For the supervisor, at each tick: starts, steers or ends a sprint. True if it ended one. */
bool pinned_worker_steer(struct pinned_worker *pinned_worker);
