#include "sandbox/stdio/relay.h"

#include <fcntl.h>
#include <sys/signalfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "sandbox/common/packet.h"

/* A shell sends no signal when it brings a job that is running to the foreground. */
#define FOREGROUND_CHECK_MS 100

/* A command that ends sooner has all of its news told afterwards. */
#define NEWS_INTERVAL_MS 1000

enum watched {
	WATCH_CHANNEL,
	WATCH_SIGNALS,
	WATCH_FEED,
	WATCH_KEYS,
	WATCH_SCREEN,
	WATCH_OUTPUTS,
	WATCH_COUNT = WATCH_OUTPUTS + OUTPUT_COUNT,
};

static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
				 SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH, SIGCONT };

/* The relay's own reads and writes raise these, and it deals with their errors instead. */
static const int discarded[] = { SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU };

int relay_catch_signals(struct relay *relay, struct error *err)
{
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&caught, passed_on[i]);
	for (size_t i = 0; i < ARRAY_SIZE(discarded); i++)
		sigaddset(&caught, discarded[i]);

	relay->signal_fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (relay->signal_fd < 0)
		return error_set(err, errno, "catch signals: %m");
	(void)sigprocmask(SIG_BLOCK, &caught, &relay->old_mask);
	return 0;
}

void relay_release_signals(struct relay *relay)
{
	struct signalfd_siginfo info;

	if (relay->signal_fd < 0)
		return;
	while (read(relay->signal_fd, &info, sizeof(info)) > 0)
		continue;
	close_fd_at(&relay->signal_fd);
	(void)sigprocmask(SIG_SETMASK, &relay->old_mask, NULL);
}

static void tell_monitor(const struct relay *relay, enum packet_type type, int value)
{
	(void)packet_send(relay->channel_fd, (struct outgoing){ type, value });
}

/* A Ctrl-Z that overtook the last packet would miss the command, or be undone by its SIGCONT. */
static void delay_keys(struct relay *relay)
{
	tell_monitor(relay, PACKET_ECHO, 0);
	relay->echoes_due++;
}

static bool is_running(const struct relay *relay)
{
	return relay->result.started && !relay->exited;
}

/* The command is in the foreground of its pty exactly while the terminal is held. */
static void update_terminal(struct relay *relay)
{
	if (relay->terminal.master_fd < 0 || !is_running(relay))
		return;
	terminal_update(&relay->terminal);
	if (relay->in_foreground == relay->terminal.held)
		return;
	relay->in_foreground = relay->terminal.held;
	tell_monitor(relay, relay->in_foreground ? PACKET_FOREGROUND : PACKET_BACKGROUND, 0);
	delay_keys(relay);
}

static void resume_command(struct relay *relay)
{
	terminal_renew_hold(&relay->terminal);
	update_terminal(relay);
	tell_monitor(relay, PACKET_SIGNAL, SIGCONT);
	delay_keys(relay);
}

/* `target` is as for kill(). Says whether it did stop: an orphaned process group does not. */
static bool stop_self(pid_t target, int number)
{
	sigset_t only, pending, mask;

	sigemptyset(&only);
	sigaddset(&only, number);
	void (*handler)(int) = signal(number, SIG_DFL);
	(void)kill(target, number);
	(void)sigprocmask(SIG_UNBLOCK, &only, &mask);
	(void)sigprocmask(SIG_SETMASK, &mask, NULL);
	(void)signal(number, handler);
	return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

/*
 * Stops as the command has. The channel is set to raise SIGCONT meanwhile, in case the command is
 * continued or killed from inside. Says whether the command is to be left as it is.
 */
static bool suspend(struct relay *relay, int number)
{
	struct pollfd news = { relay->channel_fd, POLLIN };

	/* The user's Ctrl-Z was meant for the whole job; a command's own stop is for itself. */
	pid_t target =
		number == SIGTSTP && terminal_just_typed(&relay->terminal, number) ? 0 : getpid();

	terminal_release(&relay->terminal);
	(void)fcntl(relay->channel_fd, F_SETOWN, getpid());
	(void)fcntl(relay->channel_fd, F_SETSIG, SIGCONT);
	(void)fcntl(relay->channel_fd, F_SETFL, O_ASYNC);
	bool settled = poll(&news, 1, 0) > 0 || stop_self(target, number);
	(void)fcntl(relay->channel_fd, F_SETFL, 0);
	return settled;
}

static void handle_stop(struct relay *relay, int number)
{
	struct terminal *terminal = &relay->terminal;
	const bool asks_for_terminal = (number == SIGTTIN || number == SIGTTOU) &&
				       terminal->master_fd >= 0 && !terminal->held;

	if (asks_for_terminal)
		terminal->wanted = true;
	if (!asks_for_terminal || !terminal_is_foreground(terminal)) {
		if (suspend(relay, number))
			return;

		/* No shell is left to bring this job to the foreground. */
		if (asks_for_terminal)
			terminal_close(terminal);
	}
	resume_command(relay);
}

bool relay_receive(struct relay *relay)
{
	scoped_packet(packet);

	if (packet_receive(relay->channel_fd, 0, &packet) < 0)
		return false;

	if (packet.type == PACKET_TERMINAL) {
		terminal_connect(&relay->terminal, take_fd(&packet.fds[0]));
	} else if (packet.type == PACKET_STARTED) {
		relay->result.started = true;
	} else if (packet.type == PACKET_ECHO) {
		relay->echoes_due--;
	} else if (packet.type == PACKET_STOPPED) {
		handle_stop(relay, packet.value);
	} else if (packet.type == PACKET_EXITED) {
		relay->result = request_result(packet.value);
		relay->exited = true;
	} else if (packet.type == PACKET_FAILURE) {
		(void)packet_failure(&packet, &relay->failure);
		relay->result.status = (int)packet.id;
		relay->exited = true;
	}
	return true;
}

static bool is_passed_on(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		if (passed_on[i] == number)
			return true;
	return false;
}

static void handle_signal(struct relay *relay)
{
	struct signalfd_siginfo info;

	if (read(relay->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;

	const int number = (int)info.ssi_signo;
	if (number == SIGINT && info.ssi_code == SI_KERNEL)
		relay->interrupted = true;
	if (number == SIGWINCH)
		terminal_copy_size(&relay->terminal);

	/* A new size makes the pty signal its foreground by itself. */
	if (number == SIGCONT)
		resume_command(relay);
	else if (is_passed_on(number) && (number != SIGWINCH || !relay->in_foreground))
		tell_monitor(relay, PACKET_SIGNAL, number);
}

static void wait_for_work(const struct relay *relay, struct pollfd watched[WATCH_COUNT])
{
	const struct terminal *terminal = &relay->terminal;
	const int idle_ms = relay->news ? NEWS_INTERVAL_MS : -1;
	bool in_background =
		terminal->fd >= 0 && !terminal->held && !terminal_is_foreground(terminal);

	watched[WATCH_CHANNEL] = (struct pollfd){ relay->channel_fd, POLLIN };
	watched[WATCH_SIGNALS] = (struct pollfd){ relay->signal_fd, POLLIN };
	watched[WATCH_FEED] = feed_wait(&relay->streams.feed);
	watched[WATCH_KEYS] = watched[WATCH_SCREEN] = (struct pollfd){ -1 };
	if (is_running(relay) && relay->echoes_due == 0)
		watched[WATCH_KEYS] = terminal_input_wait(terminal);
	if (relay->result.started)
		watched[WATCH_SCREEN] = pump_wait(&terminal->output);
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		watched[WATCH_OUTPUTS + i] = pump_wait(&relay->streams.outputs[i].pump);
	(void)poll(watched, WATCH_COUNT, in_background ? FOREGROUND_CHECK_MS : idle_ms);
}

static void move_bytes(struct relay *relay, const struct pollfd watched[WATCH_COUNT])
{
	if (watched[WATCH_FEED].revents)
		feed_step(&relay->streams.feed);
	if (watched[WATCH_KEYS].revents)
		terminal_input_step(&relay->terminal);
	if (watched[WATCH_SCREEN].revents)
		terminal_output_step(&relay->terminal);
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		if (watched[WATCH_OUTPUTS + i].revents)
			streams_step_output(&relay->streams.outputs[i]);
}

static void tell_news(struct relay *relay)
{
	const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	const struct pump *output = &relay->terminal.output;
	struct termios modes;

	/* Output that was read goes first. Reading it may be what always ends the wait. */
	if (now_ns < relay->news_due_ns || (!output->ended && output->start != output->end))
		return;
	relay->news_due_ns = now_ns + NEWS_INTERVAL_MS * NS_PER_MS;
	if (!relay->news->is_due(relay->news))
		return;

	const bool on_screen = relay->terminal.master_fd >= 0 && isatty(STDERR_FILENO);
	if (on_screen && !terminal_begin_lines(&relay->terminal, &modes))
		return;
	relay->news->tell(relay->news);
	if (on_screen)
		terminal_end_lines(&relay->terminal, &modes);
}

void relay_run(struct relay *relay)
{
	struct pollfd watched[WATCH_COUNT];

	relay->news_due_ns = clock_ns(CLOCK_MONOTONIC) + NEWS_INTERVAL_MS * NS_PER_MS;
	do {
		update_terminal(relay);
		wait_for_work(relay, watched);
		move_bytes(relay, watched);
		if (watched[WATCH_SIGNALS].revents)
			handle_signal(relay);
		if (relay->news && is_running(relay))
			tell_news(relay);
	} while (!watched[WATCH_CHANNEL].revents || relay_receive(relay));
}
