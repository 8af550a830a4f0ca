#include "sandbox/init/jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/kernel.h"
#include "base/scope.h"
#include "sandbox/common/packet.h"
#include "sandbox/common/processes.h"

struct job {
	uint64_t id;
	pid_t pid; /* 0 once it is reaped */
	int channel_fd;
	int64_t deadline_ns; /* for SIGKILL; 0 until it has been sent SIGTERM */
};

struct waiter {
	uint64_t id;
	int fd; /* closed once that job is gone */
};

static struct job *find_pid(const struct jobs *jobs, pid_t pid)
{
	for (size_t i = 0; i < jobs->count; i++)
		if (jobs->items[i].pid == pid)
			return &jobs->items[i];
	return NULL;
}

pid_t jobs_fork(struct jobs *jobs, uint64_t id, int *channel_fd)
{
	if (array_reserve(jobs->items, jobs->capacity, jobs->count + 1) < 0)
		return -ENOMEM;

	pid_t pid = fork();
	if (pid < 0)
		return negative_errno();
	if (pid > 0)
		jobs->items[jobs->count++] = (struct job){ id, pid, take_fd(channel_fd) };
	return pid;
}

/* Init must not block here: the daemon's reader may be waiting for init. */
static bool daemon_has_room(const struct jobs *jobs)
{
	return poll(&(struct pollfd){ jobs->exits_fd, POLLOUT }, 1, 0) == 1;
}

static void retire(struct jobs *jobs, struct job *job)
{
	if (job->id != JOB_INTERNAL)
		(void)packet_send(jobs->exits_fd, (struct outgoing){ PACKET_GONE, .id = job->id });
	close_fd_at(&job->channel_fd);
	*job = jobs->items[--jobs->count];
}

static bool is_child(pid_t pid)
{
	siginfo_t info;

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Says whether there may be more. Each stray that dies hands its own children to init. */
static bool kill_strays(const struct jobs *jobs)
{
	scoped_dir *processes = kernel_list(jobs->proc_fd, ".");
	bool found = !processes;

	for (const char *name; processes && (name = kernel_next_number(processes));) {
		pid_t pid = (pid_t)strtol(name, NULL, 10);

		if (is_child(pid) && !find_pid(jobs, pid)) {
			(void)kill(pid, SIGKILL);
			found = true;
		}
	}
	return found;
}

static void note_status(struct jobs *jobs, struct job *job, int status)
{
	if (WIFSTOPPED(status)) {
		/* A stopped monitor would not notice its client's death. */
		(void)kill(job->pid, SIGCONT);
	} else {
		job->pid = 0;
		jobs->sweeping |= status != 0;
	}
}

static void kill_overdue(const struct jobs *jobs)
{
	const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	for (const struct job *job = jobs->items; job < jobs->items + jobs->count; job++)
		if (job->pid > 0 && job->deadline_ns && job->deadline_ns <= now_ns)
			(void)kill(job->pid, SIGKILL);
}

static void release_waiters(struct jobs *jobs)
{
	for (size_t i = jobs->waiter_count; i-- > 0;) {
		if (jobs_has(jobs, jobs->waiters[i].id))
			continue;
		close_fd_at(&jobs->waiters[i].fd);
		jobs->waiters[i] = jobs->waiters[--jobs->waiter_count];
	}
}

void jobs_reap(struct jobs *jobs)
{
	struct job *job;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
		job = find_pid(jobs, pid);
		if (job)
			note_status(jobs, job, status);
	}

	jobs->sweeping = jobs->sweeping && kill_strays(jobs);
	while (!jobs->sweeping && (job = find_pid(jobs, 0)) && daemon_has_room(jobs))
		retire(jobs, job);
	release_waiters(jobs);
	kill_overdue(jobs);
}

/* A stopped process acts on SIGTERM only once it is continued. */
static void ask_to_end(const struct processes *all, const struct job *job)
{
	for (size_t i = 0; job->pid > 0 && i < all->count; i++) {
		if (processes_job_of(all, &all->items[i]) != job->pid)
			continue;
		(void)kill(all->items[i].pid, SIGTERM);
		(void)kill(all->items[i].pid, SIGCONT);
	}
}

static int add_waiter(struct jobs *jobs, uint64_t id, int gone_fd)
{
	if (array_reserve(jobs->waiters, jobs->waiter_capacity, jobs->waiter_count + 1) < 0)
		return -ENOMEM;

	int fd = fcntl(gone_fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return negative_errno();
	jobs->waiters[jobs->waiter_count++] = (struct waiter){ id, fd };
	return 0;
}

int jobs_terminate(struct jobs *jobs, uint64_t id, int grace_ms, int gone_fd)
{
	const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + grace_ms * NS_PER_MS;
	scoped(processes_free) struct processes all = { 0 };

	int r = processes_read(jobs->proc_fd, &all);
	if (r < 0)
		return r;
	for (struct job *job = jobs->items; job < jobs->items + jobs->count; job++) {
		if (job->id == JOB_INTERNAL || (id != JOB_ANY && id != job->id))
			continue;
		if (!job->deadline_ns)
			ask_to_end(&all, job);
		if (!job->deadline_ns || deadline_ns < job->deadline_ns)
			job->deadline_ns = deadline_ns;

		r = add_waiter(jobs, job->id, gone_fd);
		if (r < 0)
			return r;
	}
	return 0;
}

bool jobs_are_ending(const struct jobs *jobs)
{
	return jobs->waiter_count > 0 || find_pid(jobs, 0);
}

bool jobs_has(const struct jobs *jobs, uint64_t id)
{
	for (size_t i = 0; i < jobs->count; i++) {
		const struct job *job = &jobs->items[i];

		if ((id == JOB_ANY || job->id == id) && (job->pid > 0 || jobs->sweeping))
			return true;
	}
	return false;
}
