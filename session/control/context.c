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
#include "sandbox/net/secrets.h"

#define GROUPS_MAX 1024

/* Of all the environments that a daemon takes. That is enough for some thousand commands. */
#define ENVIRONMENT_BYTES_MAX ((size_t)1 << 20)

/* A daemon reads these once, or keeps what it found through them. */
static bool is_lasting(const char *variable)
{
	static const char *const prefixes[] = {
		"HOME=",	   "XDG_CONFIG_HOME=", "GIT_CONFIG",	    "LD_",
		"SSL_CERT_DIR=",   "SCRATCHFS_FAULT=", "SCRATCHFS_LINGER=", "SCRATCHFS_STEPS=",
		"SCRATCHFS_WARM=",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(variable, prefixes[i]))
			return true;
	for (const struct trust_variable *trust = trust_variables; trust->name; trust++)
		if (starts_with(variable, trust->name))
			return true;
	return false;
}

uint64_t context_sum_variables(bool (*counts)(const char *variable))
{
	uint64_t sum = 0;

	for (char **variable = environ; variable && *variable; variable++)
		if (counts(*variable))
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

uint64_t context_of_process(pid_t pid)
{
	char path[sizeof("/proc/-2147483648/oom_score_adj")];
	struct {
		int64_t priority, scheduler, io_priority;
		cpu_set_t processors;
		rlim_t limits[RLIM_NLIMITS];
	} all = { getpriority(PRIO_PROCESS, (id_t)pid), sched_getscheduler(pid),
		  syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, pid) };

	(void)sched_getaffinity(pid, sizeof(all.processors), &all.processors);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit = { 0 };

		(void)prlimit(pid, resource, NULL, &limit);
		all.limits[resource] = limit.rlim_max;
	}
	(void)snprintf(path, sizeof(path), "/proc/%d/oom_score_adj", pid);
	return add_content(checksum(&all, sizeof(all), 0), path);
}

static uint64_t add_attributes(uint64_t sum)
{
	const int64_t numbers[] = { getegid(), prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
				    prctl(PR_GET_SECCOMP) };
	gid_t groups[GROUPS_MAX] = { 0 };
	struct utsname machine = { 0 };

	(void)!getgroups(GROUPS_MAX, groups);
	(void)uname(&machine);
	sum = checksum(numbers, sizeof(numbers), sum);
	return checksum(groups, sizeof(groups), checksum(&machine, sizeof(machine), sum));
}

uint64_t context_checksum(void)
{
	static const char *const objects[] = { "/",
					       "/proc/self/exe",
					       "/proc/self/ns/mnt",
					       "/proc/self/ns/net",
					       "/proc/self/ns/pid",
					       "/proc/self/ns/user" };
	static const char *const texts[] = { "/proc/self/cgroup", "/proc/self/attr/current" };
	uint64_t sum =
		add_attributes(context_of_process(getpid()) + context_sum_variables(is_lasting));

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		sum = context_add_identity(sum, objects[i]);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		sum = add_content(sum, texts[i]);
	return sum;
}

void context_describe(struct fields *request)
{
	fields_add_decimal(request, "context", context_checksum());
	for (char **variable = environ; variable && *variable; variable++)
		fields_add_string(request, "variable", *variable);
}

/* ---- Taking another process's environment ---- */

/* None is ever freed or changed: another thread may be reading it. Copied strings follow it. */
struct environment {
	struct environment *previous;
	size_t total_bytes; /* with those before it */
	char *variables[];
};

static struct environment *latest;

/* Steps through `environ`, and gives the string that stands there if it is the same. */
static char *next_unchanged(char ***at, const char *variable)
{
	char *present = *at && **at ? *(*at)++ : NULL;

	return present && strcmp(present, variable) == 0 ? present : NULL;
}

int context_take_environment(const struct fields *request, struct error *err)
{
	size_t count = 0, text_bytes = 0;
	char **at = environ;

	for (struct field field = { 0 }; fields_next(request, "variable", &field); count++)
		text_bytes += next_unchanged(&at, field.value) ? 0 : field.size + 1;
	if (text_bytes == 0 && !(at && *at))
		return 0;

	const size_t bytes = sizeof(*latest) + (count + 1) * sizeof(char *) + text_bytes;
	const size_t total_bytes = bytes + (latest ? latest->total_bytes : 0);
	if (total_bytes > ENVIRONMENT_BYTES_MAX)
		return error_set(err, ESTALE, "the daemon has had too many environments");

	struct environment *next = calloc(1, bytes);
	if (!next)
		return error_no_memory(err);
	*next = (struct environment){ latest, total_bytes };

	char **variable = next->variables, *text = (char *)(variable + count + 1);
	at = environ;
	for (struct field field = { 0 }; fields_next(request, "variable", &field); variable++) {
		*variable = next_unchanged(&at, field.value);
		if (*variable)
			continue;
		*variable = text;
		text = mempcpy(text, field.value, field.size + 1);
	}
	latest = next;
	__atomic_store_n(&environ, next->variables, __ATOMIC_RELEASE);
	return 0;
}
