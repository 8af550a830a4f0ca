#include "sandbox/warm.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "sandbox/kernel.h"

/* Linux's own tree fits. Each entry costs the kernel about 1 KiB, which it can reclaim. */
#define ENTRIES_MAX 150000
#define TIME_MAX_NS (10 * NS_PER_SECOND)
#define STRETCH_ENTRIES 256
#define DEPTH_MAX 64

struct walk {
	DIR *open[DEPTH_MAX];
	size_t depth;
	dev_t device;
	int pace_fd;
	int64_t deadline_ns;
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

/* A listing makes the kernel doubt the directory's access time, so that is asked for again. */
static void leave(struct walk *walk)
{
	scoped_dir *dir = walk->open[--walk->depth];
	struct stat st;

	(void)fstat(dirfd(dir), &st);
}

/* Time spent waiting is not taken from the budget. */
static bool await_turn(struct walk *walk)
{
	const int64_t left_ns = walk->deadline_ns - clock_ns(CLOCK_MONOTONIC);
	char byte = 0;

	if (left_ns < 0 || send(walk->pace_fd, &byte, 1, MSG_NOSIGNAL) != 1 ||
	    read(walk->pace_fd, &byte, 1) != 1)
		return false;
	walk->deadline_ns = clock_ns(CLOCK_MONOTONIC) + left_ns;
	return true;
}

/* The daemon answers a listing with each entry's attributes, so listing is all it takes. */
static void walk_stretch(struct walk *walk)
{
	for (size_t seen = 0; seen < STRETCH_ENTRIES && walk->depth > 0; seen++) {
		DIR *dir = walk->open[walk->depth - 1];
		const struct dirent *entry = readdir(dir);

		if (!entry)
			leave(walk);
		else if (is_worth_entering(entry))
			enter(walk, dirfd(dir), entry->d_name);
	}
}

void warm_tree(const char *path, int pace_fd)
{
	struct walk walk = {
		.pace_fd = pace_fd,
		.deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIME_MAX_NS,
	};
	struct stat root;

	(void)prctl(PR_SET_NAME, "scratchfs-warm");
	if (!await_turn(&walk) ||
	    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) < 0 ||
	    stat("/", &root) < 0)
		return;

	walk.device = root.st_dev;
	enter(&walk, AT_FDCWD, path);
	for (size_t seen = 0; seen < ENTRIES_MAX; seen += STRETCH_ENTRIES) {
		walk_stretch(&walk);
		if (walk.depth == 0 || !await_turn(&walk))
			break;
	}
	while (walk.depth > 0)
		leave(&walk);
}
