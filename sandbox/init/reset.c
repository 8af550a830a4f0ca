#include "sandbox/init/reset.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/kernel.h"
#include "base/path.h"
#include "base/scope.h"
#include "sandbox/init/root.h"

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

static int renew_ipc(struct error *err)
{
	return unshare(CLONE_NEWIPC) < 0 ? error_set(err, errno, "create an IPC namespace: %m") : 0;
}

int reset_sandbox(int proc_fd, bool has_own_network, struct error *err)
{
	if (has_own_network && !ports_are_free(proc_fd))
		return error_set(err, EBUSY, "commands have left connections");
	if (!shared_memory_is_empty() && root_renew_dev(err) < 0)
		return error_result(err);
	return renew_ipc(err);
}

int renew_sandbox(int last_pid_fd, struct error *err)
{
	if (pwrite(last_pid_fd, "1", 1, 0) < 0)
		return error_set(err, errno, "number processes from the start: %m");
	return root_renew_dev(err) ?: renew_ipc(err);
}
