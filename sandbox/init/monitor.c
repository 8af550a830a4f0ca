#include "sandbox/init/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/array.h"
#include "sandbox/common/packet.h"
#include "sandbox/init/execute.h"

enum monitor_verdict {
	CARRY_ON = -1,
	NOTHING_LEFT = EXIT_SUCCESS,
	KILL_THE_REST = EXIT_FAILURE,
};

struct monitor {
	uint64_t id;
	int channel_fd; /* -1 once the client has no more to do with the command */
	int exits_fd, signal_fd;
	int terminal_fd;
	int report_fd; /* on which the child reports a failure; it closes at execve() */
	pid_t command;
	pid_t displaced; /* the process group to return to the foreground */
	bool detached, failed;
	uint64_t ignored_signals; /* by the client, which so does not mean them to end anything */
	sigset_t passed_on;
};

static void tell_client(const struct monitor *m, enum packet_type type, int value)
{
	(void)packet_send(m->channel_fd, (struct outgoing){ type, value });
}

/* Here and at an exit the client hears first: the daemon may end the session at the news. */
static void report_failure(struct monitor *m, int status, const struct error *err)
{
	m->failed = true;
	(void)packet_send_failure(m->channel_fd, (uint64_t)status, err);
	(void)packet_send(m->exits_fd, (struct outgoing){ PACKET_NOT_STARTED, status, m->id });
}

static int open_terminal(struct monitor *m, const struct request_settings *settings)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;

	scoped_fd master_fd = open("/dev/ptmx", flags);
	if (master_fd < 0 || unlockpt(master_fd) < 0)
		return negative_errno();
	m->terminal_fd = ioctl(master_fd, TIOCGPTPEER, flags);
	if (m->terminal_fd < 0 || ioctl(m->terminal_fd, TIOCSCTTY, 0) < 0 ||
	    ioctl(m->terminal_fd, TIOCSWINSZ, &settings->size) < 0)
		return negative_errno();

	/* A pty takes all but a serial line's parity and character size, which is reported. */
	(void)tcsetattr(m->terminal_fd, TCSANOW, &settings->modes);
	return packet_send(m->channel_fd,
			   (struct outgoing){ PACKET_TERMINAL, .fds = &master_fd, .fd_count = 1 });
}

static _Noreturn void run_child(const struct monitor *m, const struct request *request,
				const int *passed_fds, int report_fd)
{
	struct error err = { 0 };
	int stream_fds[STREAM_COUNT];

	for (size_t i = 0; i < STREAM_COUNT; i++) {
		if (request->settings.streams[i] == STREAM_PASSED)
			stream_fds[i] = *passed_fds++;
		else if (request->settings.streams[i] == STREAM_TERMINAL)
			stream_fds[i] = m->terminal_fd;
		else
			stream_fds[i] = open("/dev/null", O_RDWR | O_CLOEXEC);
	}

	int status = execute_command(request, stream_fds, m->terminal_fd, &err);
	(void)packet_send_failure(report_fd, (uint64_t)status, &err);
	_exit(status);
}

static int fork_command(struct monitor *m, const struct request *request, const int *passed_fds)
{
	scoped_fd child_end = -1;

	int r = packet_pair(&m->report_fd, &child_end);
	if (r < 0)
		return r;
	m->command = fork();
	if (m->command < 0)
		return negative_errno();
	if (m->command == 0)
		run_child(m, request, passed_fds, child_end);

	/* The child does this too: a signal for the group may come before it has run. */
	(void)setpgid(m->command, m->command);
	m->displaced = m->command;
	return 0;
}

static int start(struct monitor *m, struct error *err)
{
	scoped(request_free) struct request request = { 0 };
	scoped_packet(packet);

	if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1UL) < 0)
		return error_set(err, errno, "lead the command's session: %m");

	int r = packet_receive(m->channel_fd, 0, &packet);
	if (r < 0 || packet.type != PACKET_START)
		return error_set(err, r < 0 ? r : EBADMSG, "receive the command: %m");
	if (request_read(packet.fds[0], &request, err) < 0)
		return error_result(err);
	m->detached = request.settings.flags & REQUEST_DETACHED;
	m->ignored_signals = request.settings.ignored_signals;

	r = request.settings.flags & REQUEST_TERMINAL ? open_terminal(m, &request.settings) : 0;
	if (r < 0)
		return error_set(err, r, "open a terminal in the session: %m");
	r = fork_command(m, &request, packet.fds + 1);
	return r < 0 ? error_set(err, r, "start the command: %m") : 0;
}

/* Does nothing while the child has neither executed the command nor failed to. */
static void read_report(struct monitor *m)
{
	struct error err = { 0 };
	scoped_packet(report);

	int r = m->report_fd < 0 ? -EAGAIN : packet_receive(m->report_fd, MSG_DONTWAIT, &report);
	if (r == -EAGAIN)
		return;
	close_fd_at(&m->report_fd);
	if (r < 0) {
		tell_client(m, PACKET_STARTED, 0);
		return;
	}
	(void)packet_failure(&report, &err);
	report_failure(m, (int)report.id, &err);
}

/* What a terminal sends goes to the whole job, as it would outside; the rest to the command. */
static void pass_on_signal(struct monitor *m, int number)
{
	bool for_job = number == SIGINT || number == SIGQUIT || number == SIGHUP ||
		       number == SIGTSTP || number == SIGCONT || number == SIGWINCH;

	if (!for_job || kill(-m->command, number) < 0)
		(void)kill(m->command, number);
	if (number > 0 && number <= 64 && !((m->ignored_signals >> (number - 1)) & 1))
		(void)sigaddset(&m->passed_on, number);
}

/* In the background, the command's first use of the terminal stops it, which the client sees. */
static void move_to_background(struct monitor *m)
{
	pid_t group = tcgetpgrp(m->terminal_fd);

	if (group > 0 && group != getpid())
		m->displaced = group;
	(void)tcsetpgrp(m->terminal_fd, getpid());
}

static void move_to_foreground(const struct monitor *m)
{
	if (tcsetpgrp(m->terminal_fd, m->displaced) < 0)
		(void)tcsetpgrp(m->terminal_fd, m->command);
}

static enum monitor_verdict serve_client(struct monitor *m)
{
	scoped_packet(packet);

	if (packet_receive(m->channel_fd, 0, &packet) < 0) {
		close_fd_at(&m->channel_fd);
		return m->detached ? CARRY_ON : KILL_THE_REST;
	}
	if (packet.type == PACKET_SIGNAL)
		pass_on_signal(m, packet.value);
	else if (packet.type == PACKET_FOREGROUND)
		move_to_foreground(m);
	else if (packet.type == PACKET_BACKGROUND)
		move_to_background(m);
	else if (packet.type == PACKET_ECHO)
		tell_client(m, PACKET_ECHO, 0);
	return CARRY_ON;
}

static bool was_told_to_end(const struct monitor *m, int status)
{
	return sigismember(&m->passed_on, SIGTERM) || sigismember(&m->passed_on, SIGHUP) ||
	       (WIFSIGNALED(status) && sigismember(&m->passed_on, WTERMSIG(status)) == 1);
}

static enum monitor_verdict report_exit(struct monitor *m, int status)
{
	const struct outgoing exited = { PACKET_EXITED, status, m->id };

	close_fd_at(&m->terminal_fd);
	m->command = 0;
	if (!m->failed) {
		(void)packet_send(m->channel_fd, exited);
		(void)packet_send(m->exits_fd, exited);
	}

	/* The client waits for the channel to end, which init then sees to. */
	if (was_told_to_end(m, status))
		return KILL_THE_REST;
	(void)shutdown(m->channel_fd, SHUT_RDWR);
	close_fd_at(&m->channel_fd);
	return CARRY_ON;
}

static enum monitor_verdict reap(struct monitor *m)
{
	struct signalfd_siginfo info;
	pid_t pid;
	int status;

	if (read(m->signal_fd, &info, sizeof(info)) < 0)
		return CARRY_ON;
	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
		if (pid != m->command)
			continue;
		read_report(m);
		if (WIFSTOPPED(status))
			tell_client(m, PACKET_STOPPED, WSTOPSIG(status));
		else if (WIFCONTINUED(status))
			tell_client(m, PACKET_CONTINUED, 0);
		else if (report_exit(m, status) == KILL_THE_REST)
			return KILL_THE_REST;
	}
	return pid < 0 ? NOTHING_LEFT : CARRY_ON;
}

static enum monitor_verdict step(struct monitor *m)
{
	struct pollfd watched[] = { { m->report_fd, POLLIN },
				    { m->channel_fd, POLLIN },
				    { m->signal_fd, POLLIN } };

	(void)poll(watched, ARRAY_SIZE(watched), -1);
	if (watched[0].revents)
		read_report(m);
	if (watched[1].revents && serve_client(m) == KILL_THE_REST)
		return KILL_THE_REST;
	return watched[2].revents ? reap(m) : CARRY_ON;
}

int monitor_run(uint64_t id, int channel_fd, int exits_fd, int signal_fd)
{
	struct monitor m = {
		id, channel_fd, exits_fd, signal_fd, .terminal_fd = -1, .report_fd = -1
	};
	struct error err = { 0 };
	enum monitor_verdict verdict = CARRY_ON;

	(void)prctl(PR_SET_NAME, "scratchfs-job");
	sigemptyset(&m.passed_on);
	if (start(&m, &err) < 0) {
		report_failure(&m, COMMAND_FAILED, &err);
		return NOTHING_LEFT;
	}
	while (verdict == CARRY_ON)
		verdict = step(&m);
	return verdict;
}
