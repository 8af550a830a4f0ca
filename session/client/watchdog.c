#include "session/client/watchdog.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"

#define GREETING_INTERVAL_MS 1000

static void *watch(void *context)
{
	struct watchdog *watchdog = context;
	struct pollfd stop = { watchdog->stop_fd, POLLIN };
	struct session_state state;
	struct error err = { 0 };

	for (;;) {
		int64_t left_ms = (watchdog->deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;

		if (left_ms < 0 && session_get_state(watchdog->session, &state, &err) == -ETIMEDOUT)
			break;
		if (poll(&stop, 1, (int)MIN(MAX(left_ms, 0) + GREETING_INTERVAL_MS, INT_MAX)) > 0)
			return NULL;
	}
	watchdog->failure = err;
	(void)shutdown(watchdog->channel_fd, SHUT_RDWR);
	(void)shutdown(watchdog->session->control_fd, SHUT_RDWR);
	return NULL;
}

int watchdog_start(struct watchdog *watchdog, struct session *session, uint64_t timeout_ms,
		   int channel_fd, struct error *err)
{
	sigset_t all, before;

	*watchdog = (struct watchdog){ session, deadline_after_ms(timeout_ms), channel_fd, -1 };
	if (timeout_ms == 0)
		return 0;
	watchdog->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (watchdog->stop_fd < 0)
		return error_set(err, errno, "watch the command's time: %m");

	/* Signals are for the thread that relays them to the command. */
	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	int r = pthread_create(&watchdog->thread, NULL, watch, watchdog);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (r == 0)
		return 0;
	close_fd_at(&watchdog->stop_fd);
	return error_set(err, r, "watch the command's time: %m");
}

int watchdog_stop(struct watchdog *watchdog, struct error *err)
{
	if (watchdog->stop_fd < 0)
		return 0;
	(void)eventfd_write(watchdog->stop_fd, 1);
	(void)pthread_join(watchdog->thread, NULL);
	close_fd_at(&watchdog->stop_fd);
	if (!watchdog->failure.code)
		return 0;
	*err = watchdog->failure;
	return error_wrap(err, "give up on the command");
}
