/*
 * The quickest round trip never leaves one core: the caller sleeps, a worker runs in its place, and
 * the answer wakes the caller where it was. So while one caller sends requests thick and fast, the
 * sentry pins a thread to that caller's core, and the ordinary workers leave the device to it.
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

/* All in ticks of the sentry. */
#define REQUESTS_PER_TICK_MIN 3
#define BUSY_TICKS_TO_START 4
#define IDLE_TICKS_TO_STALL 4
#define IDLE_TICKS_TO_END 8
#define TICKS_BETWEEN_CHECKS 8 /* of the caller's core and the machine's load */
#define WORTHWHILE_TICKS 40    /* a sprint that stalls sooner doubles the rest before the next */
#define REST_TICKS_MAX 2048

#define CROWDED_CHECKS_TO_YIELD 4 /* in a row, before the meek runner gives way */
#define ALONE_PERCENT_MIN 75	  /* of the requests in a tick, which otherwise counts as idle */

struct runner {
	struct sprinter *sprinter;
	pthread_t thread;
	sem_t start;
	atomic_bool serving;
	bool started; /* the sentry's */
};

struct sprinter {
	struct workers *workers;
	struct runner meek, plain; /* the first has SCHED_IDLE */
	struct runner *_Atomic running;

	/* The sentry's */
	cpu_set_t allowed;
	int core;		       /* that the runner is pinned to, or -1 */
	unsigned served, served_alone; /* as the workers had counted at the last tick */
	unsigned ticks, busy_ticks, idle_ticks, age_ticks, rest_ticks, rest_ticks_left;
	unsigned crowded_checks;
};

static void *sprint(void *context)
{
	struct runner *runner = context;
	struct sprinter *sprinter = runner->sprinter;
	struct workers *workers = sprinter->workers;
	scoped_free void *memory = worker_memory_new();

	if (!memory || (runner == &sprinter->meek &&
			sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0))
		return NULL; /* every sprint will stall, and so they become rare */
	while (!workers->stopping) {
		if (sprinter->running != runner) {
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

/* The sentry counts itself, and at the start of a sprint a spinning worker too. */
static bool has_core_to_spare(const struct sprinter *sprinter)
{
	long runnable = proc_read_field(AT_FDCWD, "/proc/loadavg", 3);

	return runnable >= 0 && runnable <= CPU_COUNT(&sprinter->allowed) + 1;
}

static bool move_to_caller(struct sprinter *sprinter, const struct runner *runner)
{
	const struct workers *workers = sprinter->workers;
	const long core = caller_core(workers->fs, workers->last_caller);
	cpu_set_t one;

	/* One that has exited leaves its core to the next. */
	if (core < 0 || core == sprinter->core)
		return sprinter->core >= 0;

	CPU_ZERO(&one);
	CPU_SET((size_t)core, &one);
	sprinter->core = (int)core;
	return pthread_setaffinity_np(runner->thread, sizeof(one), &one) == 0;
}

static void rest_longer(struct sprinter *sprinter)
{
	sprinter->rest_ticks = MIN(2 * sprinter->rest_ticks + 1, REST_TICKS_MAX);
	sprinter->rest_ticks_left = sprinter->rest_ticks;
}

static void consider_starting(struct sprinter *sprinter, bool is_busy)
{
	struct runner *runner = sprinter->workers->crowded ? &sprinter->plain : &sprinter->meek;

	sprinter->busy_ticks = is_busy ? sprinter->busy_ticks + 1 : 0;
	if (sprinter->rest_ticks_left > 0) {
		sprinter->rest_ticks_left--;
		return;
	}
	if (sprinter->busy_ticks < BUSY_TICKS_TO_START || sprinter->workers->fs->proc_fd < 0)
		return;

	sprinter->busy_ticks = 0;
	if (!runner->started)
		runner->started = pthread_create(&runner->thread, NULL, sprint, runner) == 0;
	if (!runner->started || !move_to_caller(sprinter, runner))
		return;
	sprinter->age_ticks = sprinter->idle_ticks = 0;
	sprinter->running = runner;
	(void)sem_post(&runner->start);
}

static void end_sprint(struct sprinter *sprinter)
{
	const struct runner *runner = atomic_exchange(&sprinter->running, NULL);

	sprinter->core = -1;
	if (runner)
		(void)pthread_setaffinity_np(runner->thread, sizeof(sprinter->allowed),
					     &sprinter->allowed);
}

/* A runner that has stalled rests; one that is no longer the right one may be replaced at once. */
static bool goes_on(struct sprinter *sprinter, const struct runner *runner)
{
	const struct workers *workers = sprinter->workers;

	if (++sprinter->age_ticks == WORTHWHILE_TICKS)
		sprinter->rest_ticks = 0;
	if ((sprinter->idle_ticks >= IDLE_TICKS_TO_STALL &&
	     (runner->serving || workers_await(workers, 0))) ||
	    (sprinter->age_ticks % TICKS_BETWEEN_CHECKS == 0 &&
	     !move_to_caller(sprinter, runner))) {
		rest_longer(sprinter);
		return false;
	}
	return sprinter->idle_ticks < IDLE_TICKS_TO_END &&
	       (runner == &sprinter->plain ? workers->crowded
					   : sprinter->crowded_checks < CROWDED_CHECKS_TO_YIELD);
}

bool sprinter_steer(struct sprinter *sprinter)
{
	struct workers *workers = sprinter->workers;
	const struct runner *runner = sprinter->running;
	const unsigned alone = workers->served_alone - sprinter->served_alone;
	const unsigned requests = workers->served - sprinter->served;
	const bool suits = alone > 0 && 100 * alone >= ALONE_PERCENT_MIN * requests;

	sprinter->served += requests;
	sprinter->served_alone += alone;
	if (requests > 0 && sprinter->ticks++ % TICKS_BETWEEN_CHECKS == 0) {
		workers->crowded = !has_core_to_spare(sprinter);
		sprinter->crowded_checks = workers->crowded ? sprinter->crowded_checks + 1 : 0;
	}
	if (!runner) {
		consider_starting(sprinter, suits && requests >= REQUESTS_PER_TICK_MIN);
		return false;
	}

	sprinter->idle_ticks = suits ? 0 : sprinter->idle_ticks + 1;
	if (goes_on(sprinter, runner))
		return false;
	end_sprint(sprinter);
	return true;
}

bool sprinter_is_running(const struct sprinter *sprinter)
{
	return sprinter->running;
}

int sprinter_open(struct workers *workers)
{
	struct sprinter *sprinter = calloc(1, sizeof(*sprinter));

	if (!sprinter)
		return -ENOMEM;
	sprinter->workers = workers;
	sprinter->core = -1;
	sprinter->meek.sprinter = sprinter->plain.sprinter = sprinter;
	sem_init(&sprinter->meek.start, 0, 0);
	sem_init(&sprinter->plain.start, 0, 0);
	if (sched_getaffinity(0, sizeof(sprinter->allowed), &sprinter->allowed) < 0)
		CPU_ZERO(&sprinter->allowed); /* too many cores for the set: none is ever spare */
	workers->sprinter = sprinter;
	return 0;
}

static void end_runner(struct runner *runner)
{
	if (!runner->started)
		return;
	(void)sem_post(&runner->start);
	pthread_join(runner->thread, NULL);
}

void sprinter_close(struct sprinter *sprinter)
{
	if (!sprinter)
		return;
	end_sprint(sprinter);
	end_runner(&sprinter->meek);
	end_runner(&sprinter->plain);
	free(sprinter);
}
