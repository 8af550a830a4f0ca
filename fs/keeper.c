/*
 * A file that the host removes is lost to the session unless the daemon has it open by then. So
 * while commands run, a thread keeps telling the overlay which files they have open or mapped.
 */
#include <sys/param.h>

#include "fs/server.h"

/* The longest is within the time for which the overlay keeps a file open after a read. */
#define PAUSE_MIN_NS (250 * NS_PER_MS)
#define KEEPER_PAUSE_MAX_NS (4 * NS_PER_SECOND)
#define PAUSE_PER_WORK 100 /* so that it takes a hundredth of a core */

#define EMPTY_ROUNDS_MAX 20 /* a command may be slow to appear */

struct keeper {
	struct fs *fs;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t news;
	unsigned rounds_left; /* unless they find a process */
	bool looking, stopping;
};

struct round {
	size_t processes;
	int64_t work_ns;
};

static struct round keep_files_in_use(const struct fs *fs)
{
	const int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	scoped_ino_set in_use = { 0 };
	struct round round = { 0 };

	round.processes = usage_find(fs, USAGE_OPEN, &in_use);
	round.work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	overlay_keep_open(fs->overlay, &in_use);
	return round;
}

static int64_t pause_after(const struct round *round)
{
	return MIN(MAX(PAUSE_PER_WORK * round->work_ns, PAUSE_MIN_NS), KEEPER_PAUSE_MAX_NS);
}

/* With the lock held. False when it is time to stop. */
static bool await_round(struct keeper *keeper, const struct round *last)
{
	int64_t since_ns = clock_ns(CLOCK_MONOTONIC);

	while (!keeper->stopping) {
		const int64_t due_ns = since_ns + pause_after(last);
		const struct timespec until = timespec_from_ns(due_ns);

		if (keeper->rounds_left == 0) {
			pthread_cond_wait(&keeper->news, &keeper->lock);
			since_ns = clock_ns(CLOCK_MONOTONIC);
		} else if (clock_ns(CLOCK_MONOTONIC) < due_ns) {
			pthread_cond_clockwait(&keeper->news, &keeper->lock, CLOCK_MONOTONIC,
					       &until);
		} else {
			return true;
		}
	}
	return false;
}

static void *run_keeper(void *context)
{
	struct keeper *keeper = context;
	struct round last = { 0 };
	scoped_lock(&keeper->lock);

	while (await_round(keeper, &last)) {
		keeper->rounds_left--;
		keeper->looking = true;
		pthread_mutex_unlock(&keeper->lock);
		last = keep_files_in_use(keeper->fs);
		pthread_mutex_lock(&keeper->lock);
		keeper->looking = false;
		pthread_cond_broadcast(&keeper->news);

		if (last.processes > 0)
			keeper->rounds_left = EMPTY_ROUNDS_MAX;
	}
	return NULL;
}

int keeper_start(struct fs *fs)
{
	scoped_free struct keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper)
		return -ENOMEM;
	keeper->fs = fs;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->news, NULL);

	int r = pthread_create(&keeper->thread, NULL, run_keeper, keeper);
	if (r == 0)
		fs->keeper = take_ptr(keeper);
	return -r;
}

void keeper_wake(struct keeper *keeper)
{
	scoped_lock(&keeper->lock);

	keeper->rounds_left = EMPTY_ROUNDS_MAX;
	pthread_cond_broadcast(&keeper->news);
}

void keeper_rest(struct keeper *keeper)
{
	scoped_lock(&keeper->lock);

	while (keeper->looking)
		pthread_cond_wait(&keeper->news, &keeper->lock);
	keeper->rounds_left = 0;
}

void keeper_stop(struct keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->stopping = true;
	pthread_cond_broadcast(&keeper->news);
	pthread_mutex_unlock(&keeper->lock);
	pthread_join(keeper->thread, NULL);
	free(keeper);
}
