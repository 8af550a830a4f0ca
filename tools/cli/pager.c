#include "tools/cli/pager.h"

#include <fcntl.h>
#include <signal.h>

#include "base/child.h"
#include "base/scope.h"
#include "tools/cli/spool.h"

static struct {
	pid_t pid;     /* 0 while there is none */
	int stderr_fd; /* the terminal, if stderr goes to the pager too */
	struct spool spool;
} pager = { .stderr_fd = -1 };

/* Safe in a signal handler. */
static void pager_wait(void)
{
	(void)close(STDOUT_FILENO);
	if (pager.stderr_fd >= 0)
		(void)dup2(pager.stderr_fd, STDERR_FILENO);
	(void)child_wait(pager.pid);
}

/* The shell must not take the terminal back while the pager has it. */
static void wait_and_die(int number)
{
	pager_wait();
	(void)signal(number, SIG_DFL);
	(void)raise(number);
}

static int pager_spawn(int input_fd)
{
	const char *chosen = getenv("PAGER");
	const char *const argv[] = {
		"sh",
		"-c",
		chosen ? chosen : "command -v less >/dev/null && exec less; exec cat",
		NULL,
	};

	/* Quit if it fits the screen, pass colour, and leave the text on the screen. */
	if ((chosen && !*chosen) || setenv("LESS", "FRX", 0) < 0)
		return -1;

	const int stdio[] = { input_fd, -1, -1 };
	const pid_t pid = child_start(&(struct child_program){ argv, "/bin/sh", .stdio = stdio });
	if (pid < 0)
		return pid;
	pager.pid = pid;
	return 0;
}

void cli_pager_start(void)
{
	int ends[2];

	if (pager.pid || !isatty(STDOUT_FILENO) || pipe2(ends, O_CLOEXEC) < 0)
		return;

	scoped_fd read_fd = ends[0];
	scoped_fd write_fd = spool_start(&pager.spool, ends[1]);
	if (write_fd < 0) {
		(void)close(ends[1]);
		return;
	}

	(void)fflush(stdout);
	if (pager_spawn(read_fd) < 0) {
		close_fd_at(&write_fd);
		spool_finish(&pager.spool);
		return;
	}
	(void)dup2(write_fd, STDOUT_FILENO);
	if (isatty(STDERR_FILENO))
		pager.stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (pager.stderr_fd >= 0)
		(void)dup2(write_fd, STDERR_FILENO);
	(void)signal(SIGINT, wait_and_die);
	(void)signal(SIGQUIT, wait_and_die);
}

void cli_pager_finish(void)
{
	if (!pager.pid)
		return;
	(void)fflush(stdout);
	pager_wait();
	spool_finish(&pager.spool);
	close_fd_at(&pager.stderr_fd);
	pager.pid = 0;
}

bool cli_pager_shows(FILE *stream)
{
	return pager.pid && (stream == stdout || pager.stderr_fd >= 0);
}
