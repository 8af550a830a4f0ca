#include "session/control/context.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/io.h"
#include "base/scope.h"
#include "base/text.h"

#define GROUPS_MAX 1024

/* A shell changes these from one command to the next, and the daemon has no use for them. */
static bool is_passing(const char *variable)
{
	static const char *const names[] = { "_=",	 "PWD=",   "OLDPWD=",		"SHLVL=",
					     "COLUMNS=", "LINES=", "SCRATCHFS_SESSION=" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (starts_with(variable, names[i]))
			return true;
	return false;
}

/* Any variable may hold a proxy, a secret to use or one to mask. Their order does not count. */
static uint64_t sum_environment(void)
{
	uint64_t sum = 0;

	for (char **variable = environ; variable && *variable; variable++)
		if (!is_passing(*variable))
			sum += checksum(*variable, strlen(*variable), 0);
	return sum;
}

uint64_t context_add_identity(uint64_t sum, const char *path)
{
	struct stat st = { 0 };

	(void)stat(path, &st);
	const uint64_t identity[] = { st.st_dev, st.st_ino };
	return checksum(identity, sizeof(identity), sum);
}

static uint64_t add_content(uint64_t sum, const char *path)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[4096];

	const ssize_t size = fd < 0 ? 0 : io_read(fd, text, sizeof(text));
	return size > 0 ? checksum(text, (size_t)size, sum) : sum;
}

static uint64_t add_attributes(uint64_t sum)
{
	const int64_t numbers[] = {
		getegid(),
		getpriority(PRIO_PROCESS, 0),
		sched_getscheduler(0),
		syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0),
		prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
		prctl(PR_GET_SECCOMP),
	};
	struct {
		gid_t groups[GROUPS_MAX];
		struct utsname machine;
		cpu_set_t processors;
		rlim_t limits[RLIM_NLIMITS];
	} all;

	memset(&all, 0, sizeof(all));
	(void)!getgroups(GROUPS_MAX, all.groups);
	(void)uname(&all.machine);
	(void)sched_getaffinity(0, sizeof(all.processors), &all.processors);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit = { 0 };

		(void)getrlimit(resource, &limit);
		all.limits[resource] = limit.rlim_max;
	}
	return checksum(&all, sizeof(all), checksum(numbers, sizeof(numbers), sum));
}

uint64_t context_checksum(void)
{
	static const char *const objects[] = { "/",
					       "/proc/self/exe",
					       "/proc/self/ns/mnt",
					       "/proc/self/ns/net",
					       "/proc/self/ns/pid",
					       "/proc/self/ns/user" };
	static const char *const texts[] = { "/proc/self/cgroup", "/proc/self/oom_score_adj",
					     "/proc/self/attr/current" };
	uint64_t sum = add_attributes(sum_environment());

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		sum = context_add_identity(sum, objects[i]);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		sum = add_content(sum, texts[i]);
	return sum;
}
