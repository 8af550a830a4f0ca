/*
 * The quickest round trip never leaves one core: the caller sleeps, a worker runs in its place, and
 * the answer wakes the caller where it was. The scheduler allows that only if the worker has
 * SCHED_IDLE; otherwise it moves the caller to another core, which then has to be woken.
 *
 * Such a worker starves beside a busy process, and without privilege it cannot leave SCHED_IDLE.
 * So it is a thread of its own, the sprinter, which the sentry lets run only while requests come
 * thick and fast and the machine has a core to spare. Once it gets nowhere for a few ticks, it
 * is given every core to finish its request on, and the ordinary workers take over again.
 */
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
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

#define STAT_FIELDS_TO_PROCESSOR 37 /* in /proc/PID/stat, from the end of the name */

struct sprinter {
	struct workers *workers;
	pthread_t thread;
	sem_t start;
	atomic_bool running, serving;

	/* The sentry's */
	bool started;
	cpu_set_t allowed;
	int core; /* that it is pinned to, or -1 */
	unsigned ticks, served, busy_ticks, idle_ticks, age_ticks, rest_ticks, rest_ticks_left;
};

static void *sprint(void *context)
{
	struct sprinter *sprinter = context;
	struct workers *workers = sprinter->workers;
	scoped_free void *memory = worker_memory_new();

	if (!memory || sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0)
		return NULL; /* every sprint will stall, and so they become rare */
	while (!workers->stopping) {
		if (!sprinter->running) {
			(void)sem_wait(&sprinter->start);
			continue;
		}

		sprinter->serving = true;
		size_t size = worker_read(workers, memory);
		if (size > 0)
			worker_serve(workers, memory, size);
		sprinter->serving = false;
		if (size == 0)
			(void)workers_await(workers, -1);
	}
	return NULL;
}

/* The number that follows `spaces` spaces after the text's last ')', or its start; else -1. */
static long read_field(int dir_fd, const char *path, int spaces)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return -1;

	const char *at = strrchr(text, ')') ?: text;
	while (at && spaces-- > 0)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) : -1;
}

/* The sentry counts itself, and at the start of a sprint a spinning worker too. */
static bool has_core_to_spare(const struct sprinter *sprinter)
{
	long runnable = read_field(AT_FDCWD, "/proc/loadavg", 3);

	return runnable >= 0 && runnable <= CPU_COUNT(&sprinter->allowed) + 1;
}

static bool move_to_caller(struct sprinter *sprinter)
{
	const struct workers *workers = sprinter->workers;
	const unsigned caller = workers->last_caller;
	char path[sizeof("4294967295/task/4294967295/stat")];
	cpu_set_t one;

	(void)snprintf(path, sizeof(path), "%u/task/%u/stat", caller, caller);

	long core = read_field(workers->fs->proc_fd, path, STAT_FIELDS_TO_PROCESSOR);
	if (core < 0 || core == sprinter->core)
		return sprinter->core >=
		       0; /* a caller that has exited leaves its core to the next */

	CPU_ZERO(&one);
	CPU_SET((size_t)core, &one);
	sprinter->core = (int)core;
	return pthread_setaffinity_np(sprinter->thread, sizeof(one), &one) == 0;
}

static void rest_longer(struct sprinter *sprinter)
{
	sprinter->rest_ticks = MIN(2 * sprinter->rest_ticks + 1, REST_TICKS_MAX);
	sprinter->rest_ticks_left = sprinter->rest_ticks;
}

static void consider_starting(struct sprinter *sprinter, unsigned requests)
{
	sprinter->busy_ticks = requests >= REQUESTS_PER_TICK_MIN ? sprinter->busy_ticks + 1 : 0;
	if (sprinter->rest_ticks_left > 0) {
		sprinter->rest_ticks_left--;
		return;
	}
	if (sprinter->busy_ticks < BUSY_TICKS_TO_START || sprinter->workers->fs->proc_fd < 0)
		return;

	sprinter->busy_ticks = 0;
	if (sprinter->workers->crowded)
		return;
	if (!sprinter->started)
		sprinter->started = pthread_create(&sprinter->thread, NULL, sprint, sprinter) == 0;
	if (!sprinter->started || !move_to_caller(sprinter))
		return;
	sprinter->age_ticks = sprinter->idle_ticks = 0;
	sprinter->running = true;
	(void)sem_post(&sprinter->start);
}

static void end_sprint(struct sprinter *sprinter)
{
	sprinter->running = false;
	sprinter->core = -1;
	(void)pthread_setaffinity_np(sprinter->thread, sizeof(sprinter->allowed),
				     &sprinter->allowed);
}

bool sprinter_steer(struct sprinter *sprinter)
{
	const unsigned served = sprinter->workers->served, requests = served - sprinter->served;

	sprinter->served = served;
	if (requests > 0 && sprinter->ticks++ % TICKS_BETWEEN_CHECKS == 0)
		sprinter->workers->crowded = !has_core_to_spare(sprinter);
	if (!sprinter->running) {
		consider_starting(sprinter, requests);
		return false;
	}

	sprinter->idle_ticks = requests == 0 ? sprinter->idle_ticks + 1 : 0;
	if (++sprinter->age_ticks == WORTHWHILE_TICKS)
		sprinter->rest_ticks = 0;

	bool stalled = sprinter->idle_ticks >= IDLE_TICKS_TO_STALL &&
		       (sprinter->serving || workers_await(sprinter->workers, 0));
	if (!stalled && sprinter->age_ticks % TICKS_BETWEEN_CHECKS == 0)
		stalled = !move_to_caller(sprinter);
	if (!stalled && sprinter->idle_ticks < IDLE_TICKS_TO_END)
		return false;

	if (stalled)
		rest_longer(sprinter);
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
	sem_init(&sprinter->start, 0, 0);
	if (sched_getaffinity(0, sizeof(sprinter->allowed), &sprinter->allowed) < 0)
		CPU_ZERO(&sprinter->allowed); /* too many cores for the set: none is ever spare */
	workers->sprinter = sprinter;
	return 0;
}

void sprinter_close(struct sprinter *sprinter)
{
	if (sprinter && sprinter->started) {
		end_sprint(sprinter);
		(void)sem_post(&sprinter->start);
		pthread_join(sprinter->thread, NULL);
	}
	free(sprinter);
}
