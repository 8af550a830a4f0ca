#include "sandbox/common/processes.h"

#include "base/array.h"
#include "base/error.h"
#include "base/kernel.h"
#include "base/scope.h"

int processes_read(int proc_fd, struct processes *processes)
{
	scoped_dir *dir = kernel_list(proc_fd, ".");

	if (!dir)
		return negative_errno();
	for (const char *pid; (pid = kernel_next_number(dir));) {
		struct process_stat process;

		if (!process_read_stat(proc_fd, (pid_t)strtol(pid, NULL, 10), &process) ||
		    (process.state == 'Z' && process.threads <= 1))
			continue;
		if (array_reserve(processes->items, processes->capacity, processes->count + 1) < 0)
			return -ENOMEM;
		processes->items[processes->count++] = process;
	}
	return 0;
}

void processes_free(struct processes *processes)
{
	free(processes->items);
}

static int compare_pid(const void *pid, const void *process)
{
	return *(const pid_t *)pid - ((const struct process_stat *)process)->pid;
}

pid_t processes_job_of(const struct processes *processes, const struct process_stat *process)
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
