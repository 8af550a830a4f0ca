#include "base/process.h"

#include <fcntl.h>
#include <string.h>

#include "base/kernel.h"
#include "base/scope.h"

/* The line is "PID (NAME) STATE" and numbers. These are their places as proc(5) counts them. */
enum stat_field {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_SESSION = 6,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START = 22,
};

#define PF_FORKNOEXEC 0x40 /* the kernel's, in STAT_FLAGS */

bool process_read_stat(int proc_fd, pid_t pid, struct process_stat *ret)
{
	char path[sizeof("-2147483648/stat")], text[512];
	uint64_t fields[STAT_START + 1];

	(void)snprintf(path, sizeof(path), "%d/stat", pid);
	if (kernel_read(proc_fd, path, text, sizeof(text)) < 0)
		return false;

	char *name = strchr(text, '('), *name_end = strrchr(text, ')');
	if (!name || !name_end || strlen(name_end) < sizeof(") S "))
		return false;

	char *rest = name_end + strlen(") S");
	for (int field = STAT_PARENT; field <= STAT_START; field++)
		fields[field] = strtoull(rest, &rest, 10);
	*ret = (struct process_stat){
		.pid = pid,
		.parent = (pid_t)fields[STAT_PARENT],
		.group = (pid_t)fields[STAT_GROUP],
		.session = (pid_t)fields[STAT_SESSION],
		.state = name_end[strlen(") ")],
		.threads = (unsigned)fields[STAT_THREADS],
		.start_ticks = fields[STAT_START],
		.is_bare_fork = fields[STAT_FLAGS] & PF_FORKNOEXEC,
	};
	(void)snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(name_end - name - 1), name + 1);
	return true;
}

bool process_is_suspended(pid_t pid)
{
	scoped_fd proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct process_stat process;

	return proc_fd >= 0 && process_read_stat(proc_fd, pid, &process) &&
	       (process.state == 'T' || process.state == 't');
}
