#include "sandbox/init/reset.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/kernel.h"
#include "base/path.h"
#include "base/scope.h"

static bool shared_memory_is_empty(void)
{
	scoped_dir *dir = kernel_list(AT_FDCWD, "/dev/shm");
	struct stat st;

	if (!dir || fstat(dirfd(dir), &st) < 0 || (st.st_mode & ALLPERMS) != 01777)
		return false;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (path_is_name(entry->d_name))
			return false;
	return true;
}

/* A connection in TIME_WAIT would keep the next server from its port. */
static bool ports_are_free(int proc_fd)
{
	char text[512];

	return kernel_read(proc_fd, "self/net/sockstat", text, sizeof(text)) >= 0 &&
	       strstr(text, " tw 0 ");
}

int reset_sandbox(int proc_fd, bool has_own_network, struct error *err)
{
	if (!shared_memory_is_empty() || (has_own_network && !ports_are_free(proc_fd)))
		return error_set(err, EBUSY, "commands have left shared memory or connections");
	if (unshare(CLONE_NEWIPC) < 0)
		return error_set(err, errno, "create an IPC namespace: %m");
	return 0;
}
