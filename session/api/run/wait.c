#include "session/api/run/wait.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/process.h"
#include "session/client/call.h"
#include "session/state/detached.h"
#include "session/state/files.h"

#define OUTPUT_CHUNK_BYTES 65536

/* A lock cannot be waited for with a time limit, or together with a file's growth. */
#define PAUSE_FIRST_US 200
#define PAUSE_MAX_US 50000

size_t sink_whole_characters(const char *data, size_t size)
{
	for (size_t back = 1; back <= MIN(size, 3); back++) {
		const unsigned char byte = (unsigned char)data[size - back];

		if (byte >= 0xc0)
			return back < 2u + (byte >= 0xe0) + (byte >= 0xf0) ? size - back : size;
	}
	return size;
}

struct followed_output {
	int fd;
	uint64_t offset;
	struct sink sink;
	bool is_complete;
};

/* Stops at the present end, so that a command that prints without pause cannot keep it here. */
static int pass_on(struct followed_output *output, struct error *err)
{
	const off_t end = output->fd < 0 ? output->fd : lseek(output->fd, 0, SEEK_END);
	char chunk[OUTPUT_CHUNK_BYTES];

	if (end < 0)
		return error_set(err, output->fd, "read the command's output: %m");
	while (output->offset < (uint64_t)end) {
		const ssize_t n = io_read_at(output->fd, chunk, sizeof(chunk), output->offset);
		if (n < 0)
			return error_set(err, (int)n, "read the command's output: %m");

		const bool is_last = output->is_complete && (size_t)n < sizeof(chunk);
		const size_t size = is_last ? (size_t)n : sink_whole_characters(chunk, (size_t)n);
		if (size == 0)
			break;
		if (output->sink.write(output->sink.context, chunk, size, err) < 0)
			return error_result(err);
		output->offset += size;
	}
	return 0;
}

/* 1 if the command has ended, and 0 if the time is up. */
static int await_end(const struct session *session, const struct wait_request *request,
		     const struct detached *command, struct followed_output *output,
		     const struct wait_result *so_far, struct error *err)
{
	const int64_t deadline_ns = deadline_after_ms(request->timeout_ms);
	int64_t awake_ns = clock_ns(CLOCK_MONOTONIC); /* when the daemon was last not suspended */

	for (unsigned pause_us = PAUSE_FIRST_US; !detached_has_ended(command);
	     pause_us = MIN(pause_us + pause_us / 4, PAUSE_MAX_US)) {
		const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		const pid_t daemon = session_lock_marker(session);

		if (deadline_ns && now_ns >= deadline_ns)
			return 0;
		if (!process_is_suspended(daemon))
			awake_ns = now_ns;
		if (now_ns - awake_ns >= SUSPENDED_PATIENCE_S * NS_PER_SECOND)
			return call_fail_suspended(session, daemon, err);
		if (request->follow && pass_on(output, err) < 0)
			return error_result(err);
		if (request->meanwhile)
			request->meanwhile(request->output.context, so_far);
		(void)usleep(pause_us);
	}
	return 1;
}

int api_wait(struct session *session, const struct wait_request *request,
	     struct wait_result *result, struct error *err)
{
	scoped_detached command = NO_DETACHED;

	if (detached_open(session, request->number, &command, err) < 0 ||
	    detached_output_path(session, command.number, &result->output_path, err) < 0)
		return error_result(err);
	result->number = command.number;
	result->log_mark = detached_log_mark(session, command.number);

	struct followed_output output = { command.output_fd, 0, request->output };
	int r = await_end(session, request, &command, &output, result, err);
	if (r < 0 || (r > 0 && detached_wait(&command, &result->status, err) < 0))
		return error_result(err);
	result->ended = output.is_complete = r > 0;
	result->until_ns = result->ended ? detached_ended_ns(&command) : INT64_MAX;
	return output.sink.write ? pass_on(&output, err) : 0;
}

void wait_result_free(struct wait_result *result)
{
	free(take_ptr(result->output_path));
}
