#include "sandbox/net/wait.h"

#include <signal.h>

#include "base/clock.h"
#include "base/error.h"

enum {
	STACK_BYTES = 512 << 10, /* getaddrinfo() loads modules that need a good part of this */
};

int thread_start(pthread_t *ret, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(ret, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return -code;
}

int64_t deadline_in(int64_t ms)
{
	return clock_ns(CLOCK_MONOTONIC) + ms * NS_PER_MS;
}

int wait_for_any(struct pollfd *fds, size_t count, int64_t deadline)
{
	int ready;

	do {
		int64_t left = deadline - clock_ns(CLOCK_MONOTONIC);
		struct timespec timeout = timespec_from_ns(left > 0 ? left : 0);

		ready = ppoll(fds, count, &timeout, NULL);
	} while (ready < 0 && errno == EINTR);

	if (ready < 0)
		return negative_errno();
	if (fds[0].revents)
		return -ECANCELED;
	return ready == 0 ? -ETIMEDOUT : 0;
}

int wait_for(int fd, short events, int cancel_fd, int64_t deadline)
{
	struct pollfd fds[] = { { cancel_fd, POLLIN }, { fd, events } };

	return wait_for_any(fds, 2, deadline);
}
