#include "sandbox/common/processes.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"
#include "sandbox/common/kernel.h"

/* The line is "PID (NAME) STATE PARENT" and numbers, of which the 16th counts the threads. */
static bool read_process(int proc_fd, const char *pid, struct process *ret)
{
	char path[NAME_MAX + sizeof("/stat")], text[512];

	(void)snprintf(path, sizeof(path), "%s/stat", pid);
	if (kernel_read(proc_fd, path, text, sizeof(text)) < 0)
		return false;

	char *name = strchr(text, '('), *rest = strrchr(text, ')');
	if (!name || !rest || strlen(rest) < sizeof(") S "))
		return false;
	(void)snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(rest - name - 1), name + 1);

	const bool first_thread_ended = rest[2] == 'Z';
	long threads = 0;

	ret->pid = (pid_t)strtol(pid, NULL, 10);
	ret->parent = (pid_t)strtol(rest + 3, &rest, 10);
	for (int field = 0; field < 16; field++)
		threads = strtol(rest, &rest, 10);
	return !first_thread_ended || threads > 1;
}

int processes_read(int proc_fd, struct processes *processes)
{
	scoped_dir *dir = kernel_list(proc_fd, ".");

	if (!dir)
		return negative_errno();
	for (const char *pid; (pid = kernel_next_number(dir));) {
		if (array_reserve(processes->items, processes->capacity, processes->count + 1) < 0)
			return -ENOMEM;
		processes->count += read_process(proc_fd, pid, &processes->items[processes->count]);
	}
	return 0;
}

void processes_free(struct processes *processes)
{
	free(processes->items);
}

static int compare_pid(const void *pid, const void *process)
{
	return *(const pid_t *)pid - ((const struct process *)process)->pid;
}

pid_t processes_job_of(const struct processes *processes, const struct process *process)
{
	if (process->parent <= 1)
		return 0;

	/* Pids that were used again during the reading could form a loop. */
	for (size_t steps = 0; process && steps < processes->count; steps++) {
		if (process->parent == 1)
			return process->pid;
		process = bsearch(&process->parent, processes->items, processes->count,
				  sizeof(*process), compare_pid);
	}
	return 0;
}
