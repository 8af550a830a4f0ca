/* What /proc says of the threads that send requests. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "fs/server.h"

/* In /proc/PID/stat, counted from the end of the name. */
#define FIELD_PENDING_SIGNALS 29
#define FIELD_PROCESSOR 37

long proc_read_field(int dir_fd, const char *path, int spaces)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return -1;

	const char *at = strrchr(text, ')') ?: text;
	while (at && spaces-- > 0)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) : -1;
}

static long read_caller_field(const struct fs *fs, uint32_t caller, int field)
{
	char path[sizeof("4294967295/task/4294967295/stat")];

	(void)snprintf(path, sizeof(path), "%u/task/%u/stat", caller, caller);
	return proc_read_field(fs->proc_fd, path, field);
}

long caller_core(const struct fs *fs, uint32_t caller)
{
	return read_caller_field(fs, caller, FIELD_PROCESSOR);
}

uint32_t fs_caller_tid(void)
{
	return serving.caller_tid;
}

/* The kernel turns a fatal signal into SIGKILL for each thread. */
bool fs_caller_is_killed(void)
{
	const long pending = serving.fs ? read_caller_field(serving.fs, serving.caller_tid,
							    FIELD_PENDING_SIGNALS)
					: -1;

	return pending > 0 && pending & 1L << (SIGKILL - 1);
}
