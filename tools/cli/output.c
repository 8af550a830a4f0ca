#include "tools/cli/output.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/scope.h"
#include "tools/cli/spool.h"

static bool silenced;

static struct {
	pid_t pid;     /* 0 while there is none */
	int stderr_fd; /* the terminal, if stderr goes to the pager too */
	struct spool spool;
} pager = { .stderr_fd = -1 };

__attribute__((format(printf, 3, 0))) static void print_escaped(FILE *stream, const char *prefix,
								const char *fmt, va_list args)
{
	scoped_free char *text = NULL;
	int length = vasprintf(&text, fmt, args);

	if (length < 0) {
		text = NULL;
		(void)fputs("scratchfs: out of memory\n", stderr);
		return;
	}

	bool ends_line = length > 0 && fmt[strlen(fmt) - 1] == '\n';
	if (ends_line)
		text[length - 1] = '\0';
	if (stream == stderr)
		(void)fflush(stdout);
	(void)fputs(prefix ? prefix : "", stream);
	escape_print(stream, text);
	if (ends_line || prefix)
		(void)fputc('\n', stream);
}

void cli_say(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!silenced)
		print_escaped(stderr, "", fmt, args);
	va_end(args);
}

void cli_note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!silenced)
		print_escaped(stderr, "scratchfs: ", fmt, args);
	va_end(args);
}

void cli_warn(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_escaped(stderr, "scratchfs: ", fmt, args);
	va_end(args);
}

void cli_print(FILE *stream, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_escaped(stream, NULL, fmt, args);
	va_end(args);
}

const char *cli_error_hint(const struct error *err)
{
	if (!err->hint && err->code == EBADMSG)
		return "stored data is damaged; 'scratchfs fsck' says what, and --repair saves the "
		       "rest";
	return err->hint;
}

void cli_print_error(const struct error *err)
{
	cli_warn("%s", err->message);
	if (cli_error_hint(err))
		cli_print(stderr, "hint: %s\n", cli_error_hint(err));
}

void cli_set_quiet(bool quiet)
{
	silenced = quiet;
}

bool cli_is_terminal(FILE *stream)
{
	if (pager.pid && (stream == stdout || pager.stderr_fd >= 0))
		return true;
	return isatty(fileno(stream));
}

struct cli_time cli_local_time(int64_t time_ns)
{
	const time_t seconds = timespec_from_ns(time_ns).tv_sec;
	struct cli_time time = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		(void)strftime(time.text, sizeof(time.text), "%F %T", &local);
	return time;
}

const char *cli_colour(FILE *stream, enum cli_colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_RESET] = "\033[m",     [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",      [COLOUR_REVERSE] = "\033[7m",
		[COLOUR_RED] = "\033[31m",     [COLOUR_GREEN] = "\033[32m",
		[COLOUR_YELLOW] = "\033[33m",  [COLOUR_BLUE] = "\033[34m",
		[COLOUR_MAGENTA] = "\033[35m", [COLOUR_CYAN] = "\033[36m",
	};
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");

	if ((no_colour && *no_colour) || (term && strcmp(term, "dumb") == 0))
		return "";
	return cli_is_terminal(stream) ? sequences[colour] : "";
}

/* Safe in a signal handler. */
static void pager_wait(void)
{
	(void)close(STDOUT_FILENO);
	if (pager.stderr_fd >= 0)
		(void)dup2(pager.stderr_fd, STDERR_FILENO);
	(void)TEMP_FAILURE_RETRY(waitpid(pager.pid, NULL, 0));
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
	posix_spawn_file_actions_t actions;

	/* Quit if it fits the screen, pass colour, and leave the text on the screen. */
	if ((chosen && !*chosen) || setenv("LESS", "FRX", 0) < 0 ||
	    posix_spawn_file_actions_init(&actions) != 0)
		return -1;

	int r = posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn(&pager.pid, "/bin/sh", &actions, NULL, (char *const *)argv,
				environ);
	(void)posix_spawn_file_actions_destroy(&actions);
	return -r;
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
