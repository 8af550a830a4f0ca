#include "sandbox/stdio/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"

/* How long a command may take to clean up after Ctrl-C or Ctrl-Z and still count as obeying it. */
#define KEY_MEMORY_NS (5 * NS_PER_SECOND)

/* The line discipline's limit. */
#define LINE_BYTES_MAX 4096

void terminal_init(struct terminal *terminal)
{
	terminal->fd = terminal->master_fd = -1;
	terminal->is_input = terminal->is_output = false;
	terminal->wanted = terminal->held = terminal->nudged = false;
	terminal->interrupt_ns = terminal->suspend_ns = 0;
	pump_init(&terminal->input, -1, -1);
	pump_init(&terminal->output, -1, -1);
}

/* Where it can, this opens the terminal anew, so as not to block and yet change no shared flag. */
static int open_terminal(void)
{
	const int flags = O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	for (int fd = 0; fd < STREAM_COUNT; fd++) {
		if (!isatty(fd))
			continue;

		int own_fd = tcgetsid(fd) == getsid(0) ? open("/dev/tty", flags) : -1;
		if (own_fd >= 0)
			return own_fd;
		if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
			return fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
	}
	return open("/dev/tty", flags);
}

/* A terminal that is not the controlling one has no background. */
bool terminal_is_foreground(const struct terminal *terminal)
{
	if (terminal->fd < 0)
		return false;

	pid_t group = tcgetpgrp(terminal->fd);
	return group < 0 || group == getpgrp();
}

void terminal_open(struct terminal *terminal, struct request_settings *settings)
{
	terminal->fd = open_terminal();
	if (terminal->fd >= 0 && tcgetattr(terminal->fd, &settings->modes) < 0)
		close_fd_at(&terminal->fd);
	if (terminal->fd < 0)
		return;

	(void)ioctl(terminal->fd, TIOCGWINSZ, &settings->size);
	terminal->is_input = isatty(STDIN_FILENO);
	terminal->is_output = isatty(STDOUT_FILENO);
	terminal->wanted = terminal->is_input && terminal->is_output;
	terminal->first = settings->modes;
	settings->flags |= REQUEST_TERMINAL;
	if (terminal->wanted && terminal_is_foreground(terminal))
		settings->flags |= REQUEST_FOREGROUND;
}

void terminal_connect(struct terminal *terminal, int master_fd)
{
	terminal->master_fd = master_fd;
	(void)fcntl(master_fd, F_SETFL, O_NONBLOCK);
	pump_init(&terminal->input, terminal->fd, master_fd);
	pump_init(&terminal->output, master_fd, terminal->fd);
	terminal_copy_size(terminal);
}

static bool has_same_flags(const struct termios *one, const struct termios *other)
{
	return one->c_iflag == other->c_iflag && one->c_oflag == other->c_oflag &&
	       one->c_lflag == other->c_lflag;
}

static bool pty_has_first_modes(const struct terminal *terminal)
{
	struct termios modes;

	return tcgetattr(terminal->master_fd, &modes) == 0 &&
	       has_same_flags(&modes, &terminal->first);
}

/* A job that began in the background copied the modes of the shell's line editor. */
static void refresh_pty_modes(struct terminal *terminal)
{
	if (!has_same_flags(&terminal->first, &terminal->saved) && pty_has_first_modes(terminal))
		(void)tcsetattr(terminal->master_fd, TCSANOW, &terminal->saved);
	terminal->first = terminal->saved;
}

static void take_back_nudge(struct terminal *terminal)
{
	scoped_fd pty_fd = ioctl(terminal->master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (pty_fd >= 0)
		(void)tcflush(pty_fd, TCIFLUSH);
	terminal->nudged = false;
}

/* Going raw would turn a Ctrl-D that is waiting to be read into a NUL. */
static void collect_typed_lines(struct terminal *terminal)
{
	struct pollfd readable = { terminal->fd, POLLIN };
	struct pump *input = &terminal->input;

	if (input->start == input->end)
		input->start = input->end = 0;
	while (PUMP_BYTES - input->end > LINE_BYTES_MAX && poll(&readable, 1, 0) == 1 &&
	       readable.revents == POLLIN) {
		ssize_t n = read(terminal->fd, input->data + input->end, LINE_BYTES_MAX);
		if (n < 0)
			return;
		input->end += (size_t)n;
		if (n == 0 || input->data[input->end - 1] != '\n')
			input->data[input->end++] = (char)terminal->saved.c_cc[VEOF];
	}
}

static bool make_raw(const struct terminal *terminal)
{
	struct termios raw = terminal->saved;
	cfmakeraw(&raw);
	raw.c_cflag = terminal->saved.c_cflag;
	if (!terminal->is_output) /* the rest of the pipeline writes here too */
		raw.c_oflag = terminal->saved.c_oflag;
	return tcsetattr(terminal->fd, TCSANOW, &raw) == 0;
}

static void hold(struct terminal *terminal)
{
	if (tcgetattr(terminal->fd, &terminal->saved) < 0)
		return;
	if (terminal->nudged)
		take_back_nudge(terminal);
	refresh_pty_modes(terminal);
	terminal_copy_size(terminal);
	if (terminal->saved.c_lflag & ICANON)
		collect_typed_lines(terminal);

	terminal->held = make_raw(terminal);
	terminal->input.ended = false;
}

static bool adds_cr(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && (modes.c_oflag & OPOST) && (modes.c_oflag & ONLCR);
}

static void choose_line_ends(struct terminal *terminal)
{
	terminal->output.drops_cr = adds_cr(terminal->fd) && adds_cr(terminal->master_fd);
}

void terminal_release(struct terminal *terminal)
{
	if (terminal->master_fd < 0)
		return;
	choose_line_ends(terminal);
	pump_drain(&terminal->output);
	if (terminal->held && terminal_is_foreground(terminal))
		(void)tcsetattr(terminal->fd, TCSANOW, &terminal->saved);
	terminal->held = false;
	choose_line_ends(terminal);
}

void terminal_update(struct terminal *terminal)
{
	bool due = terminal->master_fd >= 0 && terminal->wanted && terminal_is_foreground(terminal);

	if (due && !terminal->held)
		hold(terminal);
	else if (!due && terminal->held)
		terminal_release(terminal);
}

void terminal_renew_hold(const struct terminal *terminal)
{
	if (terminal->held && terminal_is_foreground(terminal))
		(void)make_raw(terminal);
}

void terminal_copy_size(const struct terminal *terminal)
{
	struct winsize size;

	if (terminal->master_fd >= 0 && ioctl(terminal->fd, TIOCGWINSZ, &size) == 0)
		(void)ioctl(terminal->master_fd, TIOCSWINSZ, &size);
}

struct pollfd terminal_input_wait(const struct terminal *terminal)
{
	if (terminal->held)
		return pump_wait(&terminal->input);
	if (terminal->master_fd < 0 || terminal->nudged || !terminal_is_foreground(terminal))
		return (struct pollfd){ -1 };
	return (struct pollfd){ terminal->fd, POLLIN };
}

/*
 * Something has been typed, and a command that polls before it reads would never ask for it. So the
 * pty is made readable, with a character that shows nothing. From the background it cannot be read.
 */
static void nudge(struct terminal *terminal)
{
	struct termios modes;

	terminal->nudged = true;
	if (tcgetattr(terminal->master_fd, &modes) == 0)
		(void)!write(terminal->master_fd, &modes.c_cc[VEOF], 1);
}

static void note_keys(struct terminal *terminal)
{
	const char *typed = terminal->input.data + terminal->input.start;
	const size_t size = terminal->input.end - terminal->input.start;

	if (memchr(typed, terminal->saved.c_cc[VINTR], size))
		terminal->interrupt_ns = clock_ns(CLOCK_MONOTONIC);
	if (memchr(typed, terminal->saved.c_cc[VSUSP], size))
		terminal->suspend_ns = clock_ns(CLOCK_MONOTONIC);
}

void terminal_input_step(struct terminal *terminal)
{
	if (!terminal->held) {
		nudge(terminal);
		return;
	}
	pump_step(&terminal->input);
	note_keys(terminal);

	/* A terminal that has hung up has no modes. */
	if (terminal->input.ended && !isatty(terminal->fd))
		terminal_close(terminal);
}

void terminal_output_step(struct terminal *terminal)
{
	if (terminal->master_fd < 0)
		return;

	/* A command that blocks SIGTTOU can change the modes without being stopped for it. */
	if (!terminal->wanted && !pty_has_first_modes(terminal))
		terminal->wanted = true;
	choose_line_ends(terminal);

	struct pump *output = &terminal->output;
	const bool reads = output->start == output->end;
	pump_step(output);
	if (reads)
		screen_follow(&terminal->screen, output->data + output->start,
			      output->end - output->start);
	if (output->write_error)
		terminal_close(terminal);
}

static bool reads_lines(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && (modes.c_lflag & ICANON);
}

bool terminal_begin_lines(struct terminal *terminal, struct termios *ret_modes)
{
	/* While the terminal is not held, it may be a pager's. */
	if (terminal->screen.is_alternate || !terminal_is_foreground(terminal) ||
	    !reads_lines(terminal->master_fd) || (!terminal->held && !reads_lines(terminal->fd)) ||
	    tcgetattr(terminal->fd, ret_modes) < 0)
		return false;

	struct termios for_lines = *ret_modes;
	for_lines.c_oflag |= OPOST | ONLCR;
	if (terminal->held)
		(void)tcsetattr(terminal->fd, TCSANOW, &for_lines);
	if (terminal->screen.is_in_line)
		(void)io_write(terminal->fd, "\n", 1);
	terminal->screen.is_in_line = false;
	return true;
}

void terminal_end_lines(const struct terminal *terminal, const struct termios *modes)
{
	if (terminal->held)
		(void)tcsetattr(terminal->fd, TCSANOW, modes);
}

bool terminal_just_typed(const struct terminal *terminal, int signal_number)
{
	int64_t typed_ns = signal_number == SIGINT ? terminal->interrupt_ns : terminal->suspend_ns;

	return typed_ns != 0 && clock_ns(CLOCK_MONOTONIC) - typed_ns < KEY_MEMORY_NS;
}

void terminal_close(struct terminal *terminal)
{
	terminal_release(terminal);
	close_fd_at(&terminal->master_fd);
	close_fd_at(&terminal->fd);
	terminal_init(terminal);
}
