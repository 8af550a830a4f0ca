#include "tools/cli/commit/bar.h"

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "tools/cli/output.h"

#define BAR_COLUMNS 30
#define FIRST_DRAW_NS (150 * NS_PER_MS) /* a quick commit shows no bar */
#define REDRAW_NS (80 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static const int stopping_signals[] = { SIGINT, SIGTERM, SIGHUP };
static struct sigaction earlier_actions[ARRAY_SIZE(stopping_signals)];
static volatile sig_atomic_t stop_requested;

static bool started, wanted, drawn;
static int64_t next_draw_ns;

static void request_stop(int signal_number)
{
	stop_requested = signal_number;
}

static void draw(const char *phase, size_t done, size_t total)
{
	(void)fprintf(stderr, CLEAR_LINE "%-10s", phase);
	if (total > 0) {
		char bar[BAR_COLUMNS + 1] = "";

		for (size_t i = 0; i < BAR_COLUMNS; i++)
			bar[i] = i * total < done * BAR_COLUMNS ? '#' : '-';
		(void)fprintf(stderr, " [%s] %zu/%zu", bar, done, total);
	}
	drawn = true;
}

static bool report(const char *phase, size_t done, size_t total)
{
	const int64_t now_ns = wanted ? clock_ns(CLOCK_MONOTONIC) : 0;

	/* A phase with no total is reported only once. */
	if (wanted && (now_ns >= next_draw_ns || (drawn && total == 0))) {
		draw(phase, done, total);
		next_draw_ns = now_ns + REDRAW_NS;
	}
	return !stop_requested;
}

struct progress bar_start(bool quiet)
{
	const struct sigaction action = { .sa_handler = request_stop, .sa_flags = SA_RESTART };

	started = true;
	wanted = !quiet && cli_is_terminal(stderr);
	next_draw_ns = clock_ns(CLOCK_MONOTONIC) + FIRST_DRAW_NS;
	for (size_t i = 0; i < ARRAY_SIZE(stopping_signals); i++)
		if (sigaction(stopping_signals[i], NULL, &earlier_actions[i]) == 0 &&
		    earlier_actions[i].sa_handler != SIG_IGN)
			(void)sigaction(stopping_signals[i], &action, NULL);

	/* A limit on file size must fail the write, as a full disk does. */
	(void)signal(SIGXFSZ, SIG_IGN);
	return (struct progress){ report };
}

void bar_finish(void)
{
	if (drawn)
		(void)fputs(CLEAR_LINE, stderr);
	for (size_t i = 0; started && i < ARRAY_SIZE(stopping_signals); i++)
		(void)sigaction(stopping_signals[i], &earlier_actions[i], NULL);
	started = drawn = false;
}
