/*
 * The quickest round trip never leaves one core: the caller sleeps, a worker runs in its place, and
 * the answer wakes the caller where it was. So while one caller sends requests thick and fast, the
 * supervisor pins a thread to that caller's core, and the ordinary workers leave the device to it.
 *
 * Where a core is free, the scheduler would still move the woken caller there, unless that thread
 * has SCHED_IDLE. Such a thread starves beside a busy process, and without privilege cannot leave
 * SCHED_IDLE. So there are two runners: that one, and an ordinary one for a crowded machine, where
 * the caller has nowhere better to go. Once a runner gets nowhere for a few ticks, it is given
 * every core to finish its request on, and the workers take over again.
 */
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/param.h>

#include "fs/workers.h"

/* All in ticks of the supervisor. */
#define REQUESTS_PER_TICK_MIN 3
#define BUSY_TICKS_TO_START 4
#define IDLE_TICKS_TO_STALL 4
#define IDLE_TICKS_TO_END 8
#define TICKS_BETWEEN_CHECKS 8 /* of the caller's core and the machine's load */
#define WORTHWHILE_TICKS 40    /* a sprint that stalls sooner doubles the rest before the next */
#define REST_TICKS_MAX 2048

#define CROWDED_CHECKS_TO_YIELD 4 /* in a row, before the idle-priority runner gives way */
#define ALONE_PERCENT_MIN 75	  /* of the requests in a tick, which otherwise counts as idle */

struct runner {
	struct pinned_worker *pinned_worker;
	pthread_t thread;
	sem_t start;
	atomic_bool serving;
	bool started; /* the supervisor's */
};

struct pinned_worker {
	struct workers *workers;
	struct runner idle_priority, plain; /* the first has SCHED_IDLE */
	struct runner *_Atomic running;

	/* The supervisor's */
	cpu_set_t allowed;
	int core;		       /* that the runner is pinned to, or -1 */
	unsigned served, served_alone; /* as the workers had counted at the last tick */
	unsigned ticks, busy_ticks, idle_ticks, age_ticks, rest_ticks, rest_ticks_left;
	unsigned crowded_checks;
};

static void *sprint(void *context)
{
	struct runner *runner = context;
	struct pinned_worker *pinned_worker = runner->pinned_worker;
	struct workers *workers = pinned_worker->workers;
	scoped_free void *memory = worker_memory_new();

	if (!memory || (runner == &pinned_worker->idle_priority &&
			sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0))
		return NULL; /* every sprint will stall, and so they become rare */
	while (!workers->stopping) {
		if (pinned_worker->running != runner) {
			(void)sem_wait(&runner->start);
			continue;
		}

		runner->serving = true;
		size_t size = worker_read(workers, memory);
		if (size > 0)
			worker_serve(workers, memory, size);
		runner->serving = false;
		if (size == 0)
			(void)workers_await(workers, -1);
	}
	return NULL;
}

/* The supervisor counts itself, and at the start of a sprint a spinning worker too. */
static bool has_core_to_spare(const struct pinned_worker *pinned_worker)
{
	long runnable = proc_read_field(AT_FDCWD, "/proc/loadavg", 3);

	return runnable >= 0 && runnable <= CPU_COUNT(&pinned_worker->allowed) + 1;
}

static bool move_to_caller(struct pinned_worker *pinned_worker, const struct runner *runner)
{
	const struct workers *workers = pinned_worker->workers;
	const long core = caller_core(workers->fs, workers->last_caller);
	cpu_set_t one;

	/* One that has exited leaves its core to the next. */
	if (core < 0 || core == pinned_worker->core)
		return pinned_worker->core >= 0;

	CPU_ZERO(&one);
	CPU_SET((size_t)core, &one);
	pinned_worker->core = (int)core;
	return pthread_setaffinity_np(runner->thread, sizeof(one), &one) == 0;
}

static void rest_longer(struct pinned_worker *pinned_worker)
{
	pinned_worker->rest_ticks = MIN(2 * pinned_worker->rest_ticks + 1, REST_TICKS_MAX);
	pinned_worker->rest_ticks_left = pinned_worker->rest_ticks;
}

static void consider_starting(struct pinned_worker *pinned_worker, bool is_busy)
{
	struct runner *runner = pinned_worker->workers->crowded ? &pinned_worker->plain
								: &pinned_worker->idle_priority;

	pinned_worker->busy_ticks = is_busy ? pinned_worker->busy_ticks + 1 : 0;
	if (pinned_worker->rest_ticks_left > 0) {
		pinned_worker->rest_ticks_left--;
		return;
	}
	if (pinned_worker->busy_ticks < BUSY_TICKS_TO_START ||
	    pinned_worker->workers->fs->proc_fd < 0)
		return;

	pinned_worker->busy_ticks = 0;
	if (!runner->started)
		runner->started = pthread_create(&runner->thread, NULL, sprint, runner) == 0;
	if (!runner->started || !move_to_caller(pinned_worker, runner))
		return;
	pinned_worker->age_ticks = pinned_worker->idle_ticks = 0;
	pinned_worker->running = runner;
	(void)sem_post(&runner->start);
}

static void end_sprint(struct pinned_worker *pinned_worker)
{
	const struct runner *runner = atomic_exchange(&pinned_worker->running, NULL);

	pinned_worker->core = -1;
	if (runner)
		(void)pthread_setaffinity_np(runner->thread, sizeof(pinned_worker->allowed),
					     &pinned_worker->allowed);
}

/* A runner that has stalled rests; one that is no longer the right one may be replaced at once. */
static bool goes_on(struct pinned_worker *pinned_worker, const struct runner *runner)
{
	const struct workers *workers = pinned_worker->workers;

	if (++pinned_worker->age_ticks == WORTHWHILE_TICKS)
		pinned_worker->rest_ticks = 0;
	if ((pinned_worker->idle_ticks >= IDLE_TICKS_TO_STALL &&
	     (runner->serving || workers_await(workers, 0))) ||
	    (pinned_worker->age_ticks % TICKS_BETWEEN_CHECKS == 0 &&
	     !move_to_caller(pinned_worker, runner))) {
		rest_longer(pinned_worker);
		return false;
	}
	return pinned_worker->idle_ticks < IDLE_TICKS_TO_END &&
	       (runner == &pinned_worker->plain
			? workers->crowded
			: pinned_worker->crowded_checks < CROWDED_CHECKS_TO_YIELD);
}

bool pinned_worker_steer(struct pinned_worker *pinned_worker)
{
	struct workers *workers = pinned_worker->workers;
	const struct runner *runner = pinned_worker->running;
	const unsigned alone = workers->served_alone - pinned_worker->served_alone;
	const unsigned requests = workers->served - pinned_worker->served;
	const bool suits = alone > 0 && 100 * alone >= ALONE_PERCENT_MIN * requests;

	pinned_worker->served += requests;
	pinned_worker->served_alone += alone;
	if (requests > 0 && pinned_worker->ticks++ % TICKS_BETWEEN_CHECKS == 0) {
		workers->crowded = !has_core_to_spare(pinned_worker);
		pinned_worker->crowded_checks =
			workers->crowded ? pinned_worker->crowded_checks + 1 : 0;
	}
	if (!runner) {
		consider_starting(pinned_worker, suits && requests >= REQUESTS_PER_TICK_MIN);
		return false;
	}

	pinned_worker->idle_ticks = suits ? 0 : pinned_worker->idle_ticks + 1;
	if (goes_on(pinned_worker, runner))
		return false;
	end_sprint(pinned_worker);
	return true;
}

bool pinned_worker_is_running(const struct pinned_worker *pinned_worker)
{
	return pinned_worker->running;
}

int pinned_worker_open(struct workers *workers)
{
	struct pinned_worker *pinned_worker = calloc(1, sizeof(*pinned_worker));

	if (!pinned_worker)
		return -ENOMEM;
	pinned_worker->workers = workers;
	pinned_worker->core = -1;
	pinned_worker->idle_priority.pinned_worker = pinned_worker->plain.pinned_worker =
		pinned_worker;
	sem_init(&pinned_worker->idle_priority.start, 0, 0);
	sem_init(&pinned_worker->plain.start, 0, 0);
	if (sched_getaffinity(0, sizeof(pinned_worker->allowed), &pinned_worker->allowed) < 0)
		CPU_ZERO(&pinned_worker
				  ->allowed); /* too many cores for the set: none is ever spare */
	workers->pinned_worker = pinned_worker;
	return 0;
}

static void end_runner(struct runner *runner)
{
	if (!runner->started)
		return;
	(void)sem_post(&runner->start);
	pthread_join(runner->thread, NULL);
}

void pinned_worker_close(struct pinned_worker *pinned_worker)
{
	if (!pinned_worker)
		return;
	end_sprint(pinned_worker);
	end_runner(&pinned_worker->idle_priority);
	end_runner(&pinned_worker->plain);
	free(pinned_worker);
}
