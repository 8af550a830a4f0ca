#include "tools/cli/spool.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"

/* A ring. Its pages cost nothing until they are reached. */
struct backlog {
	char *bytes;
	size_t start, size;
};

/* Both say whether the descriptor is of more use. */
static bool take_in(struct backlog *backlog, int fd)
{
	const size_t end = (backlog->start + backlog->size) % SPOOL_BYTES_MAX;
	const ssize_t count =
		read(fd, backlog->bytes + end, SPOOL_BYTES_MAX - MAX(end, backlog->size));

	backlog->size += count > 0 ? (size_t)count : 0;
	return count > 0;
}

static bool pass_on(struct backlog *backlog, int fd)
{
	const ssize_t count = write(fd, backlog->bytes + backlog->start,
				    MIN(backlog->size, SPOOL_BYTES_MAX - backlog->start));

	if (count < 0)
		return errno == EAGAIN;
	backlog->size -= (size_t)count;
	backlog->start = backlog->size ? (backlog->start + (size_t)count) % SPOOL_BYTES_MAX : 0;
	return true;
}

static void *relay(void *context)
{
	struct spool *spool = context;
	struct backlog backlog = { spool->bytes };

	while (spool->from_fd >= 0 || backlog.size > 0) {
		struct pollfd fds[] = {
			{ backlog.size < SPOOL_BYTES_MAX ? spool->from_fd : -1, POLLIN },
			{ backlog.size > 0 ? spool->to_fd : -1, POLLOUT },
		};

		(void)poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[0].revents && !take_in(&backlog, spool->from_fd))
			close_fd_at(&spool->from_fd);
		if (fds[1].revents && !pass_on(&backlog, spool->to_fd))
			break;
	}
	close_fd_at(&spool->from_fd);
	close_fd_at(&spool->to_fd);
	return NULL;
}

/* Signals are the main thread's to handle, and a broken pipe is no reason to die here. */
static int start_thread(struct spool *spool)
{
	sigset_t all, before;

	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	int r = pthread_create(&spool->thread, NULL, relay, spool);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -r;
}

int spool_start(struct spool *spool, int to_fd)
{
	scoped_free char *bytes = malloc(SPOOL_BYTES_MAX);
	int ends[2];

	if (!bytes || pipe2(ends, O_CLOEXEC) < 0)
		return negative_errno();

	scoped_fd read_fd = ends[0];
	scoped_fd write_fd = ends[1];

	*spool = (struct spool){ .bytes = bytes, .from_fd = read_fd, .to_fd = to_fd };
	int r = fcntl(to_fd, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : start_thread(spool);
	if (r < 0)
		return r;
	bytes = NULL;
	(void)take_fd(&read_fd);
	return take_fd(&write_fd);
}

void spool_finish(struct spool *spool)
{
	(void)pthread_join(spool->thread, NULL);
	free(take_ptr(spool->bytes));
}
