#include "sandbox/init/warm.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/string_list.h"

/* Linux's own tree fits. Each entry costs the kernel about 1 KiB, which it can reclaim. */
#define ENTRIES_MAX 150000
#define TIME_MAX_NS (10 * NS_PER_SECOND)
#define STRETCH_ENTRIES 256

/* Requests are served in turn, so one walker would fall behind the 20 threads of `git status`. */
#define HELPERS_MAX 31

struct warming_walk {
	dev_t device;
	int pace_fd;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t news;
	struct string_list waiting; /* the paths of directories */
	unsigned listing;	    /* how many walkers may yet add to those */
	pthread_t helpers[HELPERS_MAX];
	unsigned helper_count;
	size_t seen;
	int64_t deadline_ns;
	bool spent;
};

static void *run_walker(void *context);

/* Time spent waiting is not taken from the budget. */
static bool await_turn(struct warming_walk *walk)
{
	const int64_t left_ns = walk->deadline_ns - clock_ns(CLOCK_MONOTONIC);
	char byte = 0;

	if (left_ns < 0 || walk->seen >= ENTRIES_MAX ||
	    send(walk->pace_fd, &byte, 1, MSG_NOSIGNAL) != 1 || read(walk->pace_fd, &byte, 1) != 1)
		return false;
	walk->deadline_ns = clock_ns(CLOCK_MONOTONIC) + left_ns;
	return true;
}

/* Commands seldom look at all of what is in these, and they are often most of the tree. */
static bool is_worth_entering(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && path_is_name(entry->d_name) &&
	       strcmp(entry->d_name, ".git") != 0 && strcmp(entry->d_name, "node_modules") != 0;
}

/* With the lock held. Threads are added only while all are busy. */
static void call_walker(struct warming_walk *walk)
{
	if (walk->listing <= walk->helper_count)
		pthread_cond_signal(&walk->news);
	else if (walk->helper_count < HELPERS_MAX && !walk->spent &&
		 pthread_create(&walk->helpers[walk->helper_count], NULL, run_walker, walk) == 0)
		walk->helper_count++;
}

/* False once the budget is spent. */
static bool take_in(struct warming_walk *walk, const char *dir_path, const struct dirent *entry)
{
	scoped_buffer path = { 0 };
	scoped_lock(&walk->lock);

	if (is_worth_entering(entry) && buffer_add_string(&path, dir_path) == 0 &&
	    path_append(&path, entry->d_name) == 0 && string_list_add(&walk->waiting, path.data))
		call_walker(walk);
	if (!walk->spent && ++walk->seen % STRETCH_ENTRIES == 0)
		walk->spent = !await_turn(walk);
	return !walk->spent;
}

/*
 * The daemon answers a listing with each entry's attributes, so listing is all it takes. Granted
 * directories are left out, since the daemon does not serve them.
 */
static void list(struct warming_walk *walk, const char *path)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
	scoped_dir *dir = take_fd_as_dir(&fd);
	const struct dirent *entry;
	struct stat st;

	if (!dir || fstat(dirfd(dir), &st) < 0 || st.st_dev != walk->device)
		return;
	while ((entry = readdir(dir)) && take_in(walk, path, entry))
		continue;
	(void)fstat(dirfd(dir), &st); /* the listing made the kernel doubt its access time */
}

static void *run_walker(void *context)
{
	struct warming_walk *walk = context;
	scoped_lock(&walk->lock);

	while (!walk->spent && (walk->waiting.count > 0 || walk->listing > 0)) {
		if (walk->waiting.count == 0) {
			pthread_cond_wait(&walk->news, &walk->lock);
			continue;
		}

		scoped_free char *path = walk->waiting.items[--walk->waiting.count];
		walk->listing++;
		pthread_mutex_unlock(&walk->lock);
		list(walk, path);
		pthread_mutex_lock(&walk->lock);
		walk->listing--;
	}
	pthread_cond_broadcast(&walk->news);
	return NULL;
}

void warm_tree(const char *path, int pace_fd)
{
	struct warming_walk walk = {
		.pace_fd = pace_fd,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.news = PTHREAD_COND_INITIALIZER,
		.deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIME_MAX_NS,
	};
	struct stat root;

	(void)prctl(PR_SET_NAME, "scratchfs-warm");
	if (!await_turn(&walk) ||
	    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0 ||
	    stat("/", &root) < 0 || !string_list_add(&walk.waiting, path))
		return;

	walk.device = root.st_dev;
	(void)run_walker(&walk);
	for (unsigned i = 0; i < walk.helper_count; i++)
		pthread_join(walk.helpers[i], NULL);
	string_list_free(&walk.waiting);
}
