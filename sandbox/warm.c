#include "sandbox/warm.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "sandbox/kernel.h"

/* A command that is over by then pays nothing for the walk. */
#define DELAY_NS (10 * NS_PER_MS)

/* Linux's own tree fits. Each entry costs the kernel about 1 KiB, which it can reclaim. */
#define ENTRIES_MAX 150000
#define TIME_MAX_NS (10 * NS_PER_SECOND)
#define DEPTH_MAX 64

struct walk {
	DIR *open[DEPTH_MAX];
	size_t depth;
	dev_t device;
};

/* Commands seldom look at all of what is in these, and they are often most of the tree. */
static bool is_worth_entering(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && path_is_name(entry->d_name) &&
	       strcmp(entry->d_name, ".git") != 0 && strcmp(entry->d_name, "node_modules") != 0;
}

/* Stays out of granted directories, which the daemon does not serve. */
static void enter(struct walk *walk, int dir_fd, const char *name)
{
	scoped_dir *dir = walk->depth < DEPTH_MAX ? kernel_list(dir_fd, name) : NULL;
	struct stat st;

	if (dir && fstat(dirfd(dir), &st) == 0 && st.st_dev == walk->device)
		walk->open[walk->depth++] = take_ptr(dir);
}

/* The daemon answers a listing with each entry's attributes, so listing is all it takes. */
void warm_tree(const char *path)
{
	const struct timespec delay = timespec_from_ns(DELAY_NS);
	const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIME_MAX_NS;
	struct walk walk = { 0 };
	struct stat root;

	(void)prctl(PR_SET_NAME, "scratchfs-warm");
	(void)nanosleep(&delay, NULL);
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0 ||
	    stat("/", &root) < 0)
		return;

	walk.device = root.st_dev;
	enter(&walk, AT_FDCWD, path);
	for (size_t seen = 0; walk.depth > 0; seen++) {
		DIR *dir = walk.open[walk.depth - 1];
		bool spent = seen >= ENTRIES_MAX || clock_ns(CLOCK_MONOTONIC) > deadline_ns;
		const struct dirent *entry = spent ? NULL : readdir(dir);

		if (!entry)
			(void)closedir(walk.open[--walk.depth]);
		else if (is_worth_entering(entry))
			enter(&walk, dirfd(dir), entry->d_name);
	}
}
