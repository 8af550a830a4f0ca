#include "base/stoppable.h"

#include <sys/eventfd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scope.h"

int stoppable_start(struct stoppable *stoppable, void *(*run)(void *), void *context)
{
	stoppable->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (stoppable->stop_fd < 0)
		return negative_errno();

	const int code = pthread_create(&stoppable->thread, NULL, run, context);
	if (code != 0) {
		close_fd_at(&stoppable->stop_fd);
		return -code;
	}
	stoppable->is_running = true;
	return 0;
}

void stoppable_stop(struct stoppable *stoppable)
{
	if (!stoppable->is_running)
		return;
	(void)eventfd_write(stoppable->stop_fd, 1);
	(void)pthread_join(stoppable->thread, NULL);
	close_fd_at(&stoppable->stop_fd);
	stoppable->is_running = false;
}

enum awakening stoppable_wait(const struct stoppable *stoppable, int fd, short events,
			      int timeout_ms)
{
	struct pollfd fds[] = { { stoppable->stop_fd, POLLIN }, { fd, events } };

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0)
		continue;
	if (fds[0].revents)
		return AWOKE_TO_STOP;
	return fds[1].revents ? AWOKE_BY_EVENT : AWOKE_BY_TIMEOUT;
}
