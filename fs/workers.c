/*
 * Most of a request's round trip is waking a sleeping core. So a worker that has just answered
 * spins for a moment, expecting the next request, and the others stay off the device, where the
 * kernel would wake one of them for every request.
 *
 * One more worker, the sentry, wakes every TICK while there is traffic. If requests are waiting
 * and no worker is looking for them, because all are busy or blocked, it becomes a worker and
 * another takes its place. A worker that finds another already looking retires. So there are as
 * many as the load needs, one slow request delays the rest by a tick at most, and nothing runs
 * while the session is idle.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "fs/server.h"

#define WORKERS_MAX 128 /* each request that waits, for a hung mount or for the user, takes one */
#define SPIN_NS (100 * INT64_C(1000))
#define TICK_NS (500 * INT64_C(1000))
#define REQUEST_BYTES_MAX (TRANSFER_BYTES_MAX + 4096)

struct workers {
	struct fs *fs;
	int device_fd, stop_fd;
	atomic_bool stopping;
	atomic_uint looking; /* workers that will read the next request */

	pthread_mutex_t lock;
	pthread_cond_t vacancy; /* the sentry's post is free */
	pthread_cond_t traffic; /* for the sentry: the last worker has woken */
	bool sentry_posted;
	bool quiet;	  /* the only worker is asleep on the device */
	unsigned resting; /* threads that wait for the post */
	pthread_t threads[WORKERS_MAX];
	unsigned thread_count;
};

static _Thread_local char *reply_buffer;

static void *run_sentry(void *context);

char *worker_buffer(void)
{
	return reply_buffer;
}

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

static bool requests_are_waiting(const struct workers *workers)
{
	struct pollfd device = { .fd = workers->device_fd, .events = POLLIN };

	return poll(&device, 1, 0) > 0;
}

/* With the lock held. Returns when this thread is needed as a worker, or all are stopping. */
static void stand_sentry(struct workers *workers)
{
	const struct timespec tick = timespec_from_ns(TICK_NS);
	bool needed = false;

	while (!workers->stopping && !needed) {
		if (workers->quiet) {
			pthread_cond_wait(&workers->traffic, &workers->lock);
			continue;
		}
		pthread_mutex_unlock(&workers->lock);
		(void)nanosleep(&tick, NULL);
		needed = workers->looking == 0 && requests_are_waiting(workers);
		pthread_mutex_lock(&workers->lock);
	}
}

static void await_turn(struct workers *workers)
{
	scoped_lock(&workers->lock);

	workers->resting++;
	while (workers->sentry_posted && !workers->stopping)
		pthread_cond_wait(&workers->vacancy, &workers->lock);
	workers->resting--;

	workers->sentry_posted = true;
	stand_sentry(workers);
	workers->sentry_posted = false;
	if (workers->resting > 0)
		pthread_cond_signal(&workers->vacancy);
	else
		(void)add_thread(workers, run_sentry);
}

static void set_quiet(struct workers *workers, bool quiet)
{
	scoped_lock(&workers->lock);

	workers->quiet = quiet;
	if (!quiet)
		pthread_cond_signal(&workers->traffic);
}

/* The sentry goes on ticking through a short pause, which spares waking it after each. */
static void sleep_on_device(struct workers *workers)
{
	const int pause_ms = 20;
	struct pollfd fds[] = {
		{ .fd = workers->device_fd, .events = POLLIN },
		{ .fd = workers->stop_fd, .events = POLLIN },
	};

	if (poll(fds, 2, pause_ms) != 0)
		return;
	set_quiet(workers, true);
	(void)poll(fds, 2, -1);
	set_quiet(workers, false);
}

/* The size of the next request, or 0 if this worker is not needed. */
static size_t next_request(struct workers *workers, void *buffer)
{
	int64_t spin_until = 0;
	ssize_t size = 0;

	if (workers->looking++ > 0) {
		workers->looking--;
		return 0;
	}
	while (!workers->stopping &&
	       (size = read(workers->device_fd, buffer, REQUEST_BYTES_MAX)) < 0) {
		if (errno == ENODEV || errno == ECONNABORTED || errno == EPERM) {
			workers->stopping = true; /* unmounted */
			break;
		}

		const int64_t now = clock_ns(CLOCK_MONOTONIC);
		if (spin_until == 0)
			spin_until = now + SPIN_NS;
		else if (now > spin_until)
			sleep_on_device(workers);
	}
	workers->looking--;
	return size > 0 ? (size_t)size : 0;
}

static void *run_worker(void *context)
{
	struct workers *workers = context;
	scoped_free char *memory = malloc(REQUEST_BYTES_MAX + TRANSFER_BYTES_MAX);

	if (!memory)
		return NULL;
	reply_buffer = memory + REQUEST_BYTES_MAX;
	while (!workers->stopping) {
		const struct fuse_buf request = { .mem = memory,
						  .size = next_request(workers, memory) };

		if (request.size > 0)
			fuse_session_process_buf(workers->fs->session, &request);
		else
			await_turn(workers);
	}
	return NULL;
}

static void *run_sentry(void *context)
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
	int r = add_thread(workers, run_worker);
	return r < 0 ? r : add_thread(workers, run_sentry);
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
	close_fd_at(&workers->stop_fd);
	free(workers);
}
