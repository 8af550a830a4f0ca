/*
 * A seccomp filter hands each call to a thread of the child itself. That thread also keeps the
 * account that a power cut would settle: which filesystems have changes that are not synced.
 */
#include "tests/unit/commit/tracer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"

#define DEVICES_MAX 4

enum effect {
	READS,
	OPENS,	      /* and changes something if it creates */
	COPIES,	      /* into a file that it has just created */
	CHANGES_FD,   /* the filesystem of its first argument */
	CHANGES_PATH, /* one that it names by a path: counted against them all */
	RENAMES,
	SYNCS_FILE,
	SYNCS_FILESYSTEM,
};

static struct call {
	const char *name;
	enum effect effect;
	int number;
} calls[] = {
	{ "openat" },
	{ "openat2", OPENS },
	{ "newfstatat" },
	{ "fstat" },
	{ "statx" },
	{ "read" },
	{ "pread64" },
	{ "readlinkat" },
	{ "getdents64" },
	{ "lseek" },
	{ "faccessat2" },
	{ "listxattr" },
	{ "getxattr" },
	{ "getrandom" },
	{ "flock" },
	{ "ioctl" },
	{ "copy_file_range", COPIES },
	{ "symlinkat", CHANGES_PATH },
	{ "chmod", CHANGES_PATH },
	{ "fchmodat", CHANGES_PATH },
	{ "setxattr", CHANGES_PATH },
	{ "removexattr", CHANGES_PATH },
	{ "write", CHANGES_FD },
	{ "pwrite64", CHANGES_FD },
	{ "ftruncate", CHANGES_FD },
	{ "mkdirat", CHANGES_FD },
	{ "mknodat", CHANGES_FD },
	{ "linkat", CHANGES_FD },
	{ "unlinkat", CHANGES_FD },
	{ "fchmod", CHANGES_FD },
	{ "fchownat", CHANGES_FD },
	{ "fremovexattr", CHANGES_FD },
	{ "utimensat", CHANGES_FD },
	{ "renameat", RENAMES },
	{ "renameat2", RENAMES },
	{ "fsync", SYNCS_FILE },
	{ "syncfs", SYNCS_FILESYSTEM },
};

static struct trace *trace; /* shared with the parent */
static struct fault fault;
static atomic_int listener = -1;

static struct {
	dev_t device;
	bool unsynced;
} devices[DEVICES_MAX];
static size_t device_count;
static int unsynced_journal_fd = -1;

static bool *unsynced_flag(int fd)
{
	struct stat st = { 0 };
	size_t i = 0;

	(void)fstat(fd, &st);
	while (i < device_count && devices[i].device != st.st_dev)
		i++;
	if (i == DEVICES_MAX)
		abort();
	device_count += i == device_count;
	devices[i].device = st.st_dev;
	return &devices[i].unsynced;
}

static void note_journal_step(int dir_fd, const char *state)
{
	trace->journal_steps++;
	unsynced_journal_fd = dir_fd;
	for (size_t i = 0; i < device_count; i++)
		if (devices[i].unsynced && strcmp(state, "settled") != 0)
			trace->sync_fault = "the journal went on before the files were synced";
}

/* The caller's memory is this thread's too. */
static const void *argument(const struct seccomp_data *data, size_t index)
{
	return (const void *)(uintptr_t)data->args[index]; /* NOLINT(performance-no-int-to-ptr) */
}

static bool only_reads(const struct call *call, const struct seccomp_data *data)
{
	if (call->effect == OPENS)
		return !(((const struct open_how *)argument(data, 2))->flags & O_CREAT);
	return call->effect == READS;
}

static void account(const struct call *call, const struct seccomp_data *data)
{
	const int fd = (int)data->args[0];
	const char *new_name = argument(data, 3);

	if (call->effect == SYNCS_FILESYSTEM)
		*unsynced_flag(fd) = false;
	if (call->effect == SYNCS_FILE && fd == unsynced_journal_fd)
		unsynced_journal_fd = -1;
	if (only_reads(call, data) || call->effect >= SYNCS_FILE)
		return;

	if (unsynced_journal_fd >= 0)
		trace->sync_fault = "files were changed before the journal was synced";
	if (call->effect == RENAMES && strlen(new_name) >= strlen("draft") &&
	    strstr("draft sealed detached published settled", new_name))
		note_journal_step(fd, new_name);
	else if (call->effect != CHANGES_PATH)
		*unsynced_flag(call->effect == COPIES ? (int)data->args[2] : fd) = true;
	for (size_t i = 0; call->effect == CHANGES_PATH && i < device_count; i++)
		devices[i].unsynced = true;
}

static void answer(const struct seccomp_notif *request, struct seccomp_notif_resp *response)
{
	const struct call *call = calls;

	while (call->number != request->data.nr)
		call++;
	*response = (struct seccomp_notif_resp){ .id = request->id };
	const bool counts = fault.code != 0 || !only_reads(call, &request->data);
	if (counts && ++trace->calls == fault.nth) {
		trace->fired = true;
		trace->fired_in = call->name;
		if (fault.instead)
			fault.instead();
		else if (fault.code == 0)
			(void)kill(getpid(), SIGKILL);
		response->error = -fault.code;
	}
	if (response->error == 0) {
		account(call, &request->data);
		response->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	}
}

static void *supervise(void *unused)
{
	while (listener < 0)
		(void)sched_yield();
	for (;;) {
		struct seccomp_notif request = { 0 };
		struct seccomp_notif_resp response;

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
			continue;
		answer(&request, &response);
		(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
	}
	return unused;
}

static scmp_filter_ctx make_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		calls[i].number = seccomp_syscall_resolve_name(calls[i].name);
		if (calls[i].number >= 0 &&
		    seccomp_rule_add(filter, SCMP_ACT_NOTIFY, calls[i].number, 0) < 0)
			abort();
	}
	return filter;
}

/* The two threads only ever take turns, which is quickest on one core. */
static void stay_on_this_core(void)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET((size_t)sched_getcpu(), &cores);
	(void)sched_setaffinity(0, sizeof(cores), &cores);
}

static void run_child(int (*function)(void), scmp_filter_ctx filter)
{
	pthread_t supervisor;

	stay_on_this_core();
	if (pthread_create(&supervisor, NULL, supervise, NULL) != 0 || seccomp_load(filter) < 0)
		abort();
	listener = seccomp_notify_fd(filter);
	trace->result = function();
	_exit(0);
}

struct trace trace_run(int (*function)(void), struct fault chosen)
{
	static scmp_filter_ctx filter;
	int status;

	if (!filter) {
		filter = make_filter();
		trace = mmap(NULL, sizeof(*trace), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	}
	*trace = (struct trace){ 0 };
	fault = chosen;

	const pid_t pid = fork();
	if (pid == 0)
		run_child(function, filter);
	if (pid < 0 || waitpid(pid, &status, 0) != pid)
		abort();
	trace->killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	if (status != 0 && !trace->killed)
		abort();
	return *trace;
}
