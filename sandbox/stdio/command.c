#include "sandbox/stdio/command.h"

#include <sys/wait.h>

#include "base/array.h"
#include "sandbox/common/packet.h"
#include "sandbox/stdio/relay.h"

int command_channel(int *ret_client_fd, int *ret_sandbox_fd, struct error *err)
{
	int r = packet_pair(ret_client_fd, ret_sandbox_fd);

	return r < 0 ? error_set(err, r, "create a socket for the command: %m") : 0;
}

static struct relay *relay_new(int channel_fd)
{
	struct relay *relay = calloc(1, sizeof(*relay));

	if (!relay)
		return NULL;
	relay->channel_fd = channel_fd;
	relay->signal_fd = -1;
	streams_init(&relay->streams);
	terminal_init(&relay->terminal);
	return relay;
}

static void relay_free_at(struct relay **relay)
{
	if (!*relay)
		return;
	terminal_close(&(*relay)->terminal);
	streams_close(&(*relay)->streams);
	relay_release_signals(*relay);
	free(*relay);
}

static int send_request(struct relay *relay, struct request_settings *settings,
			const struct command *command, const int fds[STREAM_COUNT],
			struct error *err)
{
	struct streams *streams = &relay->streams;
	scoped_fd request_fd = -1;
	int passed[PACKET_FDS_MAX];
	size_t count = 1;

	if (streams_open(streams, fds, relay->terminal.fd, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < STREAM_COUNT; i++) {
		settings->streams[i] = streams->kinds[i];
		if (streams->kinds[i] == STREAM_PASSED)
			passed[count++] = streams->passed_fds[i];
	}
	if (request_write(settings, command, &request_fd, err) < 0)
		return error_result(err);
	passed[0] = request_fd;

	int r = packet_send(relay->channel_fd,
			    (struct outgoing){ PACKET_START, .fds = passed, .fd_count = count });
	streams_sent(streams);
	return r < 0 ? error_set(err, r, "send the command to the session: %m") : 0;
}

/* What the command left running may write later, as it could to the caller's own descriptors. */
static void finish_output(struct relay *relay)
{
	struct pump *const pumps[PUMPS_MAX] = { &relay->terminal.output,
						&relay->streams.outputs[0].pump,
						&relay->streams.outputs[1].pump };

	terminal_release(&relay->terminal);
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		pump_drain(&relay->streams.outputs[i].pump);
	pump_leave_running(pumps, ARRAY_SIZE(pumps));
	relay->terminal.output.ended = true;
}

static int conclude(struct relay *relay, struct command_result *ret, struct error *err)
{
	if (!relay->exited && !relay->result.started)
		return error_set(err, EPIPE, "the session ended before the command started");

	*ret = relay->result;
	if (relay->failure.code) {
		*err = relay->failure;
		return error_result(err);
	}
	return 0;
}

/* While the terminal was raw, Ctrl-C reached only the command, and not the rest of this job. */
static void share_interrupt(void)
{
	void (*handler)(int) = signal(SIGINT, SIG_IGN);

	(void)kill(0, SIGINT);
	(void)signal(SIGINT, handler);
}

static void judge_end(const struct relay *relay, struct command_result *result)
{
	if (!relay->exited) {
		*result = request_result(W_EXITCODE(0, SIGKILL));
		result->cut_off = true;
	} else if (result->signal == SIGINT) {
		bool typed = terminal_just_typed(&relay->terminal, SIGINT);

		result->interrupted = typed || relay->interrupted;
		if (typed)
			share_interrupt();
	}
}

int command_run(int channel_fd, const struct command *command, struct command_result *ret,
		struct error *err)
{
	static const int stdio[STREAM_COUNT] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
	scoped(relay_free_at) struct relay *relay = relay_new(channel_fd);
	struct request_settings settings = { 0 };

	*ret = (struct command_result){ .status = COMMAND_FAILED };
	if (!relay)
		return error_no_memory(err);
	terminal_open(&relay->terminal, &settings);
	relay->news = command->news;
	relay->in_foreground = settings.flags & REQUEST_FOREGROUND;
	if (relay_catch_signals(relay, err) < 0 ||
	    send_request(relay, &settings, command, stdio, err) < 0)
		return error_result(err);

	relay_run(relay);
	finish_output(relay);
	if (conclude(relay, ret, err) < 0)
		return error_result(err);
	judge_end(relay, ret);

	int r = streams_check(&relay->streams, err);
	if (r < 0)
		ret->status = COMMAND_FAILED;
	return r;
}

int command_detach(int channel_fd, const struct command *command, int output_fd,
		   struct command_result *ret, struct error *err)
{
	const int fds[STREAM_COUNT] = { -1, output_fd, output_fd };
	scoped(relay_free_at) struct relay *relay = relay_new(channel_fd);
	struct request_settings settings = { .flags = REQUEST_DETACHED };

	*ret = (struct command_result){ .status = COMMAND_FAILED };
	if (!relay)
		return error_no_memory(err);
	if (send_request(relay, &settings, command, fds, err) < 0)
		return error_result(err);

	while (!relay->result.started && !relay->exited && relay_receive(relay))
		continue;
	finish_output(relay);
	return conclude(relay, ret, err);
}

/* A session leader has no shell above it on the terminal, only a program that reads its status. */
void command_pass_on_interrupt(const struct command_result *result)
{
	if (!result->interrupted || getsid(0) == getpid())
		return;
	(void)fflush(NULL);
	(void)signal(SIGINT, SIG_DFL);
	(void)raise(SIGINT);
}
