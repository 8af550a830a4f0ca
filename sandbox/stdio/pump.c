#include "sandbox/stdio/pump.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/kernel.h"
#include "base/scope.h"

/* More than a pipe or pty holds, so that only a writer that is still at work outlasts it. */
#define DRAIN_BYTES_MAX ((size_t)2 << 20)

static bool never_blocks(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && (S_ISREG(st.st_mode) || (fcntl(fd, F_GETFL) & O_NONBLOCK));
}

void pump_init(struct pump *pump, int from_fd, int to_fd)
{
	pump->from_fd = from_fd;
	pump->to_fd = to_fd;
	pump->write_max = to_fd >= 0 && never_blocks(to_fd) ? PUMP_BYTES : PIPE_BUF;
	pump->drops_cr = false;
	pump->ended = from_fd < 0;
	pump->read_error = pump->write_error = 0;
	pump->start = pump->end = 0;
}

static bool is_empty(const struct pump *pump)
{
	return pump->start == pump->end;
}

struct pollfd pump_wait(const struct pump *pump)
{
	if (pump->ended)
		return (struct pollfd){ -1 };
	if (is_empty(pump))
		return (struct pollfd){ pump->from_fd, POLLIN };
	return (struct pollfd){ pump->to_fd, POLLOUT };
}

static size_t drop_cr(char *data, size_t size)
{
	size_t kept = 0;

	for (size_t i = 0; i < size; i++)
		if (data[i] != '\r' || i + 1 == size || data[i + 1] != '\n')
			data[kept++] = data[i];
	return kept;
}

void pump_note_no_input(struct pump *pump, ssize_t result)
{
	if (result < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	pump->read_error = result < 0 ? errno : 0;
	pump->ended = true;
}

static void fill(struct pump *pump)
{
	ssize_t n = read(pump->from_fd, pump->data, sizeof(pump->data));

	if (n <= 0) {
		pump_note_no_input(pump, n);
		return;
	}
	pump->start = 0;
	pump->end = pump->drops_cr ? drop_cr(pump->data, (size_t)n) : (size_t)n;
}

static void flush(struct pump *pump)
{
	ssize_t n = write(pump->to_fd, pump->data + pump->start,
			  MIN(pump->end - pump->start, pump->write_max));

	if (n >= 0) {
		pump->start += (size_t)n;
	} else if (errno != EAGAIN && errno != EINTR) {
		pump->write_error = errno;
		pump->ended = true;
	}
}

void pump_step(struct pump *pump)
{
	if (pump->ended)
		return;
	if (is_empty(pump))
		fill(pump);
	else
		flush(pump);
}

void pump_drain(struct pump *pump)
{
	for (size_t taken = 0; !pump->ended;) {
		if (is_empty(pump) && taken < DRAIN_BYTES_MAX) {
			fill(pump);
			taken += pump->end - pump->start;
		}
		if (is_empty(pump))
			return;

		struct pollfd writable = pump_wait(pump);
		(void)poll(&writable, 1, -1);
		flush(pump);
	}
}

static bool any_running(struct pump *const *pumps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!pumps[i]->ended)
			return true;
	return false;
}

/* Whoever waits for the end of one of the caller's pipes or sockets must not wait for this. */
static void keep_only_running(struct pump *const *pumps, size_t count)
{
	int kept[2 * PUMPS_MAX];
	size_t kept_count = 0;

	for (size_t i = 0; i < count; i++) {
		if (!pumps[i]->ended) {
			kept[kept_count++] = pumps[i]->from_fd;
			kept[kept_count++] = pumps[i]->to_fd;
		}
	}
	close_other_fds(0, kept, kept_count);
}

/* Ignoring a signal also drops one that the terminal sent before this process had left it. */
static void leave_terminal(void)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGPIPE, SIGXFSZ };
	sigset_t none;

	(void)setsid();
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		(void)signal(ignored[i], SIG_IGN);
	sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static void run_alone(struct pump *const *pumps, size_t count)
{
	struct pollfd watched[PUMPS_MAX];

	for (bool changed = true; any_running(pumps, count);) {
		if (changed)
			keep_only_running(pumps, count);
		for (size_t i = 0; i < count; i++)
			watched[i] = pump_wait(pumps[i]);
		(void)poll(watched, count, -1);

		changed = false;
		for (size_t i = 0; i < count; i++) {
			if (watched[i].revents) {
				pump_step(pumps[i]);
				changed |= pumps[i]->ended;
			}
		}
	}
}

void pump_leave_running(struct pump *const *pumps, size_t count)
{
	sigset_t all, mask;

	if (!any_running(pumps, count))
		return;
	sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, &mask);
	if (fork() == 0) {
		(void)prctl(PR_SET_NAME, "scratchfs-relay");
		leave_terminal();
		run_alone(pumps, count);
		_exit(EXIT_SUCCESS);
	}
	(void)sigprocmask(SIG_SETMASK, &mask, NULL);
}
