/*
 * A file that the host removes is lost to the session unless the daemon has it open by then. So
 * while commands run, a thread keeps telling the overlay which files they have open or mapped.
 */
#include <sys/param.h>

#include "fs/server.h"

/* The longest is within the time for which the overlay keeps a file open after a read. */
#define PAUSE_MIN_NS (250 * NS_PER_MS)
#define PAUSE_MAX_NS (4 * NS_PER_SECOND)
#define PAUSE_PER_WORK 100 /* so that it takes a hundredth of a core */

#define EMPTY_ROUNDS_MAX 40 /* a command may be slow to appear */

struct keeper {
	struct fs *fs;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t news;
	unsigned rounds_left; /* unless they find a process */
	bool looking, stopping;
};

/* Whether there are any processes. */
static bool keep_files_in_use(const struct fs *fs, int64_t *ret_pause_ns)
{
	const int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	scoped_ino_set in_use = { 0 };

	const size_t processes = usage_find(fs, USAGE_OPEN, &in_use);
	const int64_t pause_ns = PAUSE_PER_WORK * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	*ret_pause_ns = MIN(MAX(pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
	overlay_keep_open(fs->overlay, &in_use);
	return processes > 0;
}

/* With the lock held. False when it is time to stop. */
static bool await_round(struct keeper *keeper, int64_t pause_ns)
{
	do {
		while (keeper->rounds_left == 0 && !keeper->stopping)
			pthread_cond_wait(&keeper->news, &keeper->lock);

		const struct timespec until =
			timespec_from_ns(clock_ns(CLOCK_MONOTONIC) + pause_ns);
		while (!keeper->stopping && pthread_cond_clockwait(&keeper->news, &keeper->lock,
								   CLOCK_MONOTONIC, &until) == 0)
			continue;
	} while (keeper->rounds_left == 0 && !keeper->stopping);
	return !keeper->stopping;
}

static void *run_keeper(void *context)
{
	struct keeper *keeper = context;
	scoped_lock(&keeper->lock);

	for (int64_t pause_ns = PAUSE_MIN_NS; await_round(keeper, pause_ns);) {
		keeper->rounds_left--;
		keeper->looking = true;
		pthread_mutex_unlock(&keeper->lock);
		const bool has_processes = keep_files_in_use(keeper->fs, &pause_ns);
		pthread_mutex_lock(&keeper->lock);
		keeper->looking = false;
		if (has_processes)
			keeper->rounds_left = EMPTY_ROUNDS_MAX;
		pthread_cond_broadcast(&keeper->news);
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
