#include "git/transfer/confine.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"

/* By name, because no architecture has them all. */
static const char *const allowed_calls[] = {
	"read",		 "pread64",	   "close",	   "lseek",	  "_llseek",   "getdents64",
	"getcwd",	 "readlink",	   "readlinkat",   "access",	  "faccessat", "faccessat2",
	"stat",		 "stat64",	   "lstat",	   "lstat64",	  "fstat",     "fstat64",
	"newfstatat",	 "fstatat64",	   "statx",	   "brk",	  "mmap",      "mmap2",
	"mremap",	 "munmap",	   "mprotect",	   "madvise",	  "futex",     "getrandom",
	"clock_gettime", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "exit",      "exit_group",
};

static bool allow_calls(scmp_filter_ctx filter)
{
	for (size_t i = 0; i < ARRAY_SIZE(allowed_calls); i++) {
		int call = seccomp_syscall_resolve_name(allowed_calls[i]);

		if (call >= 0 && seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) < 0)
			return false;
	}
	return seccomp_rule_add(
		       filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
		       SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)) == 0;
}

static bool load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool loaded = filter && allow_calls(filter) && seccomp_load(filter) == 0;

	seccomp_release(filter);
	return loaded;
}

static bool confine(const struct confined_job *job)
{
	const struct rlimit cpu = { job->cpu_seconds, job->cpu_seconds }, no_core = { 0, 0 };

	return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && fchdir(job->dir_fd) == 0 &&
	       close_range(0, ~0U, 0) == 0 && setrlimit(RLIMIT_CPU, &cpu) == 0 &&
	       setrlimit(RLIMIT_CORE, &no_core) == 0 && load_filter();
}

static int run_child(const struct confined_job *job, void *shared)
{
	int status;

	pid_t pid = fork();
	if (pid < 0)
		return negative_errno();
	if (pid == 0) {
		if (!confine(job))
			_exit(EXIT_FAILURE);
		job->run(job->input, shared);
		_exit(EXIT_SUCCESS);
	}

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return negative_errno();
	if (!WIFEXITED(status))
		return -ECHILD;
	return WEXITSTATUS(status) == EXIT_SUCCESS ? 0 : -EPERM;
}

int confine_run(const struct confined_job *job)
{
	void *shared = mmap(NULL, job->result_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return negative_errno();

	memcpy(shared, job->result, job->result_size);
	int r = run_child(job, shared);
	if (r == 0)
		memcpy(job->result, shared, job->result_size);
	(void)munmap(shared, job->result_size);
	return r;
}
