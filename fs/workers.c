/*
 * Most of a request's round trip is waking a sleeping core. So a worker that has just answered
 * spins for a moment, expecting the next request, and the others stay off the device, where the
 * kernel would wake one of them for every request.
 *
 * One more worker, the supervisor, wakes every TICK while there is traffic. If requests are waiting
 * and no worker is looking for them, because all are busy or blocked, it becomes a worker
 * and another takes its place. A worker that finds another already looking retires. So there are as
 * many as the load needs, one slow request delays the rest by a tick or two, and nothing runs
 * while the session is idle.
 */
#include "fs/workers.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "fs/quirks.h"

#define SPIN_NS (100 * INT64_C(1000))
#define SKIPPED_SPINS_MAX 256
#define TICK_NS (500 * INT64_C(1000))
#define SPRINT_TICK_NS NS_PER_MS
#define CROWDED_TICK_NS (2 * NS_PER_MS) /* there, each tick takes a core from someone */
#define QUIET_TICKS 40 /* it ticks on through a shorter pause, which spares waking it */
#define READ_AHEAD_OFFSET_MIN ((uint64_t)1 << 20)
#define FUSE_REQUEST_BYTES_MAX (TRANSFER_BYTES_MAX + 4096)

_Thread_local struct serving serving;

static void *run_supervisor(void *context);

/* With the lock held. */
static int add_thread(struct workers *workers, void *(*run)(void *))
{
	if (workers->thread_count == WORKERS_MAX || workers->stopping)
		return -EAGAIN;

	int r = pthread_create(&workers->threads[workers->thread_count], NULL, run, workers);
	if (r == 0)
		workers->thread_count++;
	return -r;
}

void *worker_memory_new(void)
{
	char *memory = malloc(FUSE_REQUEST_BYTES_MAX + TRANSFER_BYTES_MAX);

	serving.reply_buffer = memory ? memory + FUSE_REQUEST_BYTES_MAX : NULL;
	return memory;
}

size_t worker_read(struct workers *workers, void *memory)
{
	ssize_t size = read(workers->device_fd, memory, FUSE_REQUEST_BYTES_MAX);

	if (size < 0 && (errno == ENODEV || errno == ECONNABORTED || errno == EPERM))
		workers->stopping = true; /* unmounted */
	return size < (ssize_t)sizeof(struct fuse_in_header) ? 0 : (size_t)size;
}

static void wake_supervisor(struct workers *workers)
{
	scoped_lock(&workers->lock);

	workers->quiet = false;
	pthread_cond_signal(&workers->traffic);
}

/* The caller does not wait for read-ahead, which is therefore best served on another core. */
static bool is_read_ahead(const struct fuse_in_header *header)
{
	return header->opcode == FUSE_READ &&
	       ((const struct fuse_read_in *)(header + 1))->offset >= READ_AHEAD_OFFSET_MIN;
}

static void note_caller(struct workers *workers, const struct fuse_in_header *header)
{
	struct recent_caller *caller = &workers->callers[header->pid % CALLERS_MAX];

	if (header->pid && header->pid != workers->last_caller)
		workers->last_caller = caller->tid = header->pid;
	else if (!is_read_ahead(header))
		workers->served_alone++;
	if (header->pid && !is_read_ahead(header))
		caller->requests++;
}

void worker_serve(struct workers *workers, void *memory, size_t size)
{
	const struct fuse_buf request = { .mem = memory, .size = size };
	const struct fuse_in_header *header = memory;

	workers->served++;
	if (workers->quiet)
		wake_supervisor(workers);
	note_caller(workers, header);
	serving.fs = workers->fs;
	serving.caller_tid = header->pid;
	overlay_set_caller_tid(header->pid);
	tally_begin(workers->fs, header->opcode);
	quirks_mend_request(memory);
	fuse_session_process_buf(workers->fs->session, &request);
	tally_end();
}

bool workers_await(const struct workers *workers, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = workers->device_fd, .events = POLLIN },
		{ .fd = workers->stop_fd, .events = POLLIN },
	};

	return poll(fds, 2, timeout_ms) != 0;
}

/* A worker counts its request before it reads `quiet`, so one of the two sees the other. */
static void sleep_while_quiet(struct workers *workers, unsigned served)
{
	workers->quiet = true;
	while (workers->quiet && workers->served == served && workers->looking > 0 &&
	       !workers->stopping)
		pthread_cond_wait(&workers->traffic, &workers->lock);
	workers->quiet = false;
}

static int64_t tick_ns(const struct workers *workers)
{
	if (workers->crowded)
		return CROWDED_TICK_NS;
	return pinned_worker_is_running(workers->pinned_worker) ? SPRINT_TICK_NS : TICK_NS;
}

/* On a crowded machine, workers that are getting on have half of the cores at most. */
static bool needs_another(const struct workers *workers, unsigned working, bool has_progressed)
{
	if (pinned_worker_is_running(workers->pinned_worker) || workers->looking > 0)
		return false;
	if (has_progressed && workers->crowded && working >= workers->cores / 2)
		return false;
	return workers_await(workers, 0);
}

/* With the lock held. Returns when this thread is needed as a worker, or all are stopping. */
static void stand_supervisor(struct workers *workers)
{
	unsigned idle_ticks = 0;
	bool needed = false;

	while (!workers->stopping && !needed) {
		const struct timespec tick = timespec_from_ns(tick_ns(workers));
		const unsigned served = workers->served;
		const unsigned working = workers->thread_count - workers->resting - 1;

		pthread_mutex_unlock(&workers->lock);
		(void)nanosleep(&tick, NULL);
		needed = pinned_worker_steer(workers->pinned_worker) ||
			 needs_another(workers, working, workers->served != served);
		pthread_mutex_lock(&workers->lock);

		idle_ticks = workers->served == served ? idle_ticks + 1 : 0;
		if (!needed && idle_ticks >= QUIET_TICKS)
			sleep_while_quiet(workers, served);
	}
}

static void await_turn(struct workers *workers)
{
	scoped_lock(&workers->lock);

	workers->resting++;
	while (workers->supervisor_posted && !workers->stopping)
		pthread_cond_wait(&workers->vacancy, &workers->lock);
	workers->resting--;

	workers->supervisor_posted = true;
	stand_supervisor(workers);
	workers->supervisor_posted = false;
	if (workers->resting > 0)
		pthread_cond_signal(&workers->vacancy);
	else
		(void)add_thread(workers, run_supervisor);
}

static bool is_wanted(const struct workers *workers)
{
	return !workers->stopping && !pinned_worker_is_running(workers->pinned_worker);
}

struct spins {
	unsigned skips, skips_left;
};

/*
 * On a crowded machine a spin takes a core from the caller, so there is none. The caller may also
 * be waiting for this very core, so each spin that finds nothing doubles the number skipped.
 */
static size_t spin_for_request(struct workers *workers, void *memory, struct spins *spins)
{
	size_t size = worker_read(workers, memory);

	if (size > 0 || workers->crowded)
		return size;
	if (spins->skips_left > 0) {
		spins->skips_left--;
		return 0;
	}
	for (const int64_t until = clock_ns(CLOCK_MONOTONIC) + SPIN_NS;
	     size == 0 && is_wanted(workers) && clock_ns(CLOCK_MONOTONIC) < until;)
		size = worker_read(workers, memory);
	spins->skips = size > 0 ? spins->skips / 2 : MIN(2 * spins->skips + 1, SKIPPED_SPINS_MAX);
	spins->skips_left = size > 0 ? 0 : spins->skips;
	return size;
}

/* The size of the next request, or 0 if this worker is not needed. */
static size_t next_request(struct workers *workers, void *memory, struct spins *spins)
{
	const bool alone = workers->looking++ == 0;
	size_t size = alone && is_wanted(workers) ? spin_for_request(workers, memory, spins) : 0;

	while (size == 0 && alone && is_wanted(workers)) {
		(void)workers_await(workers, -1);
		size = worker_read(workers, memory);
	}
	workers->looking--;
	return size;
}

static void *run_worker(void *context)
{
	struct workers *workers = context;
	scoped_free void *memory = worker_memory_new();
	struct spins spins = { 0 };

	while (memory && !workers->stopping) {
		size_t size = next_request(workers, memory, &spins);

		if (size > 0)
			worker_serve(workers, memory, size);
		else
			await_turn(workers);
	}
	return NULL;
}

static void *run_supervisor(void *context)
{
	await_turn(context);
	return run_worker(context);
}

int workers_start(struct fs *fs)
{
	struct workers *workers = calloc(1, sizeof(*workers));

	if (!workers)
		return -ENOMEM;
	fs->workers = workers;
	workers->fs = fs;
	workers->device_fd = fuse_session_fd(fs->session);
	workers->stop_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->vacancy, NULL);
	pthread_cond_init(&workers->traffic, NULL);
	if (workers->stop_fd < 0 || fcntl(workers->device_fd, F_SETFL, O_NONBLOCK) < 0)
		return negative_errno();

	scoped_lock(&workers->lock);
	int r = pinned_worker_open(workers);
	if (r == 0)
		r = add_thread(workers, run_worker);
	return r < 0 ? r : add_thread(workers, run_supervisor);
}

void workers_stop(struct fs *fs)
{
	struct workers *workers = fs->workers;

	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	pthread_cond_broadcast(&workers->vacancy);
	pthread_cond_broadcast(&workers->traffic);
	pthread_mutex_unlock(&workers->lock);
	(void)eventfd_write(workers->stop_fd, 1);

	for (unsigned i = 0; i < workers->thread_count; i++)
		pthread_join(workers->threads[i], NULL);
	pinned_worker_close(workers->pinned_worker);
	close_fd_at(&workers->stop_fd);
	free(workers);
}
