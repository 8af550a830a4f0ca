#include "session/client/watchdog.h"

#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"

#define GREETING_INTERVAL_MS 1000

static void *watch(void *context)
{
	struct watchdog *watchdog = context;
	struct session_state state;
	struct error err = { 0 };

	for (;;) {
		int64_t left_ms = (watchdog->deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;

		if (left_ms < 0 && session_get_state(watchdog->session, &state, &err) == -ETIMEDOUT)
			break;

		const int pause_ms = (int)MIN(MAX(left_ms, 0) + GREETING_INTERVAL_MS, INT_MAX);
		if (stoppable_wait(&watchdog->thread, -1, 0, pause_ms) == AWOKE_TO_STOP)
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

	*watchdog = (struct watchdog){ session, deadline_after_ms(timeout_ms), channel_fd };
	if (timeout_ms == 0)
		return 0;

	/* Signals are for the thread that relays them to the command. */
	(void)sigfillset(&all);
	(void)pthread_sigmask(SIG_SETMASK, &all, &before);
	int r = stoppable_start(&watchdog->thread, watch, watchdog);
	(void)pthread_sigmask(SIG_SETMASK, &before, NULL);
	return r < 0 ? error_set(err, r, "watch the command's time: %m") : 0;
}

int watchdog_stop(struct watchdog *watchdog, struct error *err)
{
	stoppable_stop(&watchdog->thread);
	if (!watchdog->failure.code)
		return 0;
	*err = watchdog->failure;
	return error_wrap(err, "give up on the command");
}
