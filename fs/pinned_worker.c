/*
 * The quickest round trip never leaves one core: the caller sleeps, a worker runs in its place, and
 * the answer wakes the caller where it was. So while callers send requests thick and fast, the
 * supervisor pins a thread, a runner, to the core of each, and the ordinary workers leave the
 * device to them. That is a sprint. All requests are in one queue, but a runner gets its core just
 * when its own caller has added one.
 *
 * Where a core is free, the scheduler would still move the woken caller there, unless the runner
 * has SCHED_IDLE. Such a thread starves beside a busy process, and without privilege cannot leave
 * SCHED_IDLE. So there is also one ordinary runner, for a lone caller on a crowded machine, who has
 * nowhere better to go. Once a runner gets nowhere for a few ticks, all are given every core to
 * finish their requests on, and the workers take over again.
 */
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/param.h>

#include "fs/workers.h"

/* All in ticks of the supervisor. */
#define REQUESTS_PER_TICK_MIN 3
#define BUSY_TICKS_TO_START 4
#define IDLE_TICKS_TO_STALL 4
#define IDLE_TICKS_TO_END 8
#define TICKS_BETWEEN_CHECKS 8 /* of the callers' cores and the machine's load */
#define WORTHWHILE_TICKS 40    /* a sprint that stalls sooner doubles the rest before the next */
#define REST_TICKS_MAX 2048

#define CROWDED_CHECKS_TO_YIELD 4 /* in a row, before the idle-priority runners give way */
#define BUSY_PERCENT_MIN 75 /* of a tick's requests are from busy callers, or it counts as idle */

struct runner {
	struct pinned_worker *pinned_worker;
	pthread_t thread;
	sem_t start;
	atomic_int core;      /* that it is pinned to; -1 while it is not wanted */
	atomic_uint progress; /* odd while it serves a request */

	/* The supervisor's */
	bool started;
	unsigned seen_progress, stuck_ticks;
};

struct pinned_worker {
	struct workers *workers;
	struct runner idle_priority[CALLERS_MAX], plain; /* the first have SCHED_IDLE */
	struct runner *_Atomic running;			 /* one of those two, or NULL */

	/* The supervisor's */
	cpu_set_t allowed;
	uint32_t busy[CALLERS_MAX]; /* the callers of the last tick that suited a sprint */
	unsigned busy_count, running_count;
	unsigned served, served_alone; /* as the workers had counted at the last tick */
	unsigned ticks, busy_ticks, idle_ticks, age_ticks, rest_ticks, rest_ticks_left;
	unsigned crowded_checks;
};

static void *sprint(void *context)
{
	struct runner *runner = context;
	struct workers *workers = runner->pinned_worker->workers;
	scoped_free void *memory = worker_memory_new();

	if (!memory || (runner != &runner->pinned_worker->plain &&
			sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0))
		return NULL; /* every sprint will stall, and so they become rare */
	while (!workers->stopping) {
		if (runner->core < 0) {
			(void)sem_wait(&runner->start);
			continue;
		}

		runner->progress++;
		size_t size = worker_read(workers, memory);
		if (size > 0)
			worker_serve(workers, memory, size);
		runner->progress++;
		if (size == 0)
			(void)workers_await(workers, -1);
	}
	return NULL;
}

/*
 * The supervisor counts itself, and the runners, or before a sprint a spinning worker. Callers may
 * have every core if nothing else wants one.
 */
static bool is_crowded(const struct pinned_worker *pinned_worker, long callers)
{
	const long runnable = proc_read_field(AT_FDCWD, "/proc/loadavg", 3);
	const long own = 1 + MAX(pinned_worker->running_count, 1);
	const long cores = pinned_worker->workers->cores;

	return runnable < 0 || runnable - own > MAX(cores - 1, callers);
}

static bool pin(struct runner *runner, int core)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)core, &one);
	if (!runner->started)
		runner->started = pthread_create(&runner->thread, NULL, sprint, runner) == 0;
	if (!runner->started || pthread_setaffinity_np(runner->thread, sizeof(one), &one) != 0)
		return false;
	runner->stuck_ticks = 0;
	if (atomic_exchange(&runner->core, core) < 0)
		(void)sem_post(&runner->start);
	return true;
}

static void keep_runners(struct pinned_worker *pinned_worker, struct runner *runners,
			 unsigned count)
{
	while (pinned_worker->running_count > count) {
		struct runner *runner = &runners[--pinned_worker->running_count];

		runner->core = -1;
		(void)pthread_setaffinity_np(runner->thread, sizeof(pinned_worker->allowed),
					     &pinned_worker->allowed);
	}
}

/* A runner stays where it is unless it is needed elsewhere: a caller that exits leaves its core. */
static bool follow_callers(struct pinned_worker *pinned_worker, struct runner *runners)
{
	const unsigned count = runners == &pinned_worker->plain ? 1 : pinned_worker->busy_count;
	bool stays[CALLERS_MAX] = { 0 };
	cpu_set_t unserved;

	keep_runners(pinned_worker, runners, count);
	CPU_ZERO(&unserved);
	for (unsigned i = 0; i < count; i++) {
		const long core = caller_core(pinned_worker->workers->fs, pinned_worker->busy[i]);

		if (core >= 0)
			CPU_SET((size_t)core, &unserved);
	}
	for (unsigned i = 0; i < pinned_worker->running_count; i++) {
		const size_t core = (size_t)runners[i].core;

		stays[i] = CPU_ISSET(core, &unserved);
		CPU_CLR(core, &unserved);
	}

	unsigned next = 0;
	for (int core = 0, left = CPU_COUNT(&unserved); left > 0; core++) {
		if (!CPU_ISSET((size_t)core, &unserved))
			continue;
		while (stays[next])
			next++;
		if (!pin(&runners[next++], core))
			return false;
		pinned_worker->running_count = MAX(pinned_worker->running_count, next);
		left--;
	}
	return pinned_worker->running_count > 0;
}

static void rest_longer(struct pinned_worker *pinned_worker)
{
	pinned_worker->rest_ticks = MIN(2 * pinned_worker->rest_ticks + 1, REST_TICKS_MAX);
	pinned_worker->rest_ticks_left = pinned_worker->rest_ticks;
}

static void consider_starting(struct pinned_worker *pinned_worker, bool is_busy)
{
	const struct workers *workers = pinned_worker->workers;
	struct runner *runners =
		workers->crowded ? &pinned_worker->plain : pinned_worker->idle_priority;

	pinned_worker->busy_ticks = is_busy ? pinned_worker->busy_ticks + 1 : 0;
	if (pinned_worker->rest_ticks_left > 0) {
		pinned_worker->rest_ticks_left--;
		return;
	}
	if (pinned_worker->busy_ticks < BUSY_TICKS_TO_START || workers->fs->proc_fd < 0)
		return;

	pinned_worker->busy_ticks = pinned_worker->age_ticks = pinned_worker->idle_ticks = 0;
	if (follow_callers(pinned_worker, runners))
		pinned_worker->running = runners;
	else
		keep_runners(pinned_worker, runners, 0);
}

static void end_sprint(struct pinned_worker *pinned_worker)
{
	keep_runners(pinned_worker, atomic_exchange(&pinned_worker->running, NULL), 0);
}

static bool has_stalled(struct pinned_worker *pinned_worker, struct runner *runners)
{
	const bool is_idle = pinned_worker->idle_ticks >= IDLE_TICKS_TO_STALL;

	for (struct runner *at = runners; at < runners + pinned_worker->running_count; at++) {
		const unsigned progress = at->progress;

		at->stuck_ticks = progress == at->seen_progress ? at->stuck_ticks + 1 : 0;
		at->seen_progress = progress;
		if (progress % 2 == 1 && (is_idle || at->stuck_ticks >= IDLE_TICKS_TO_STALL))
			return true;
	}
	return is_idle && workers_await(pinned_worker->workers, 0);
}

/* Runners that have stalled rest; those no longer the right ones may be replaced at once. */
static bool goes_on(struct pinned_worker *pinned_worker, struct runner *runners)
{
	if (++pinned_worker->age_ticks == WORTHWHILE_TICKS)
		pinned_worker->rest_ticks = 0;
	if (has_stalled(pinned_worker, runners) ||
	    (pinned_worker->age_ticks % TICKS_BETWEEN_CHECKS == 0 &&
	     !follow_callers(pinned_worker, runners))) {
		rest_longer(pinned_worker);
		return false;
	}
	if (pinned_worker->idle_ticks >= IDLE_TICKS_TO_END)
		return false;
	if (runners == &pinned_worker->plain)
		return pinned_worker->workers->crowded;
	return pinned_worker->crowded_checks < CROWDED_CHECKS_TO_YIELD;
}

static bool is_most(unsigned part, unsigned requests)
{
	return part > 0 && 100 * part >= BUSY_PERCENT_MIN * requests;
}

/* False, leaving those of an earlier tick, unless they have sent most of this tick's requests. */
static bool find_busy_callers(struct pinned_worker *pinned_worker, unsigned requests)
{
	struct workers *workers = pinned_worker->workers;
	const unsigned alone = workers->served_alone - pinned_worker->served_alone;
	uint32_t busy[CALLERS_MAX];
	unsigned count = 0, sent = 0;

	pinned_worker->served_alone += alone;
	for (size_t i = 0; requests > 0 && i < CALLERS_MAX; i++) {
		const unsigned of_caller = atomic_exchange(&workers->callers[i].requests, 0);

		if (of_caller >= REQUESTS_PER_TICK_MIN) {
			busy[count++] = workers->callers[i].tid;
			sent += of_caller;
		}
	}

	/* More callers than cores keep the queue full, and then no worker has to be woken. */
	const bool are_several = count > 1 && count <= workers->cores && is_most(sent, requests) &&
				 pinned_worker->running != &pinned_worker->plain;
	if (are_several && (pinned_worker->running_count > 1 || !is_most(alone, requests))) {
		memcpy(pinned_worker->busy, busy, count * sizeof(*busy));
		pinned_worker->busy_count = count;
		return true;
	}
	if (!is_most(alone, requests))
		return false;
	pinned_worker->busy[0] = workers->last_caller;
	pinned_worker->busy_count = 1;
	return true;
}

bool pinned_worker_steer(struct pinned_worker *pinned_worker)
{
	struct workers *workers = pinned_worker->workers;
	struct runner *runners = pinned_worker->running;
	const unsigned requests = workers->served - pinned_worker->served;
	const bool suits = find_busy_callers(pinned_worker, requests);

	pinned_worker->served += requests;
	if (requests > 0 && pinned_worker->ticks++ % TICKS_BETWEEN_CHECKS == 0) {
		workers->crowded = is_crowded(pinned_worker, suits ? pinned_worker->busy_count : 0);
		pinned_worker->crowded_checks =
			workers->crowded ? pinned_worker->crowded_checks + 1 : 0;
	}
	if (!runners) {
		consider_starting(pinned_worker,
				  suits && requests >= REQUESTS_PER_TICK_MIN &&
					  (pinned_worker->busy_count == 1 || !workers->crowded));
		return false;
	}

	pinned_worker->idle_ticks = suits ? 0 : pinned_worker->idle_ticks + 1;
	if (goes_on(pinned_worker, runners))
		return false;
	end_sprint(pinned_worker);
	return true;
}

bool pinned_worker_is_running(const struct pinned_worker *pinned_worker)
{
	return pinned_worker->running;
}

static void init_runner(struct runner *runner, struct pinned_worker *pinned_worker)
{
	runner->pinned_worker = pinned_worker;
	runner->core = -1;
	sem_init(&runner->start, 0, 0);
}

int pinned_worker_open(struct workers *workers)
{
	struct pinned_worker *pinned_worker = calloc(1, sizeof(*pinned_worker));

	if (!pinned_worker)
		return -ENOMEM;
	pinned_worker->workers = workers;
	init_runner(&pinned_worker->plain, pinned_worker);
	for (size_t i = 0; i < CALLERS_MAX; i++)
		init_runner(&pinned_worker->idle_priority[i], pinned_worker);

	/* With too many cores for the set, none is ever spare. */
	if (sched_getaffinity(0, sizeof(pinned_worker->allowed), &pinned_worker->allowed) < 0)
		CPU_ZERO(&pinned_worker->allowed);
	workers->cores = (unsigned)CPU_COUNT(&pinned_worker->allowed);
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
	for (size_t i = 0; i < CALLERS_MAX; i++)
		end_runner(&pinned_worker->idle_priority[i]);
	end_runner(&pinned_worker->plain);
	free(pinned_worker);
}
