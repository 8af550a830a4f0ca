#include <string.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/number.h"
#include "session/state/detached.h"
#include "tools/cli/output.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"

#define CHUNK_BYTES 65536

struct wait_options {
	bool output;
};

static int parse_number(const char *text, unsigned *ret, struct error *err)
{
	uint64_t number;

	if (!number_parse(text, INT_MAX, &number) || number == 0)
		return cli_usage_error(
			err, "'%s' is not a command's number; a session is chosen with -s NAME",
			text);
	*ret = (unsigned)number;
	return 0;
}

/* A chunk that ends with a line, if it can, cuts no character in two. */
static size_t whole_lines(const char *chunk, size_t size)
{
	const char *end = size == CHUNK_BYTES ? memrchr(chunk, '\n', size) : NULL;

	return end ? (size_t)(end - chunk) + 1 : size;
}

static int print_output(int fd, struct error *err)
{
	const bool escaped = cli_is_terminal(stdout);
	scoped_buffer safe = { 0 };
	char chunk[CHUNK_BYTES];

	for (uint64_t offset = 0;;) {
		ssize_t n = fd < 0 ? fd : io_read_at(fd, chunk, sizeof(chunk), offset);
		if (n <= 0)
			return n < 0 ? error_set(err, (int)n, "read the command's output: %m") : 0;

		size_t size = whole_lines(chunk, (size_t)n);
		buffer_truncate(&safe, 0);
		if (escaped && escape_content(&safe, chunk, size) < 0)
			return error_no_memory(err);
		(void)fwrite(escaped ? safe.data : chunk, 1, escaped ? safe.size : size, stdout);
		offset += size;
	}
}

static int print_json(const struct session *session, unsigned number, int status, struct error *err)
{
	scoped_free char *path = NULL;

	int r = detached_output_path(session, number, &path, err);
	if (r < 0)
		return r;

	json_t *result = result_new(session);
	json_object_set_new(result, "number", json_integer(number));
	json_object_set_new(result, "exit", json_integer(status));
	cli_json_set_path(result, "output", path);
	cli_json_print(result);
	return 0;
}

static int wait_main(const struct cli_args *args, struct error *err)
{
	scoped(detached_close) struct detached command = { .output_fd = -1, .status_fd = -1 };
	const struct wait_options *options = args->options;
	scoped_session *session = NULL;
	unsigned number = 0;
	int status;

	if (options->output && args->json)
		return cli_usage_error(err, "--output and --json both use stdout; the JSON has the "
					    "output's path");
	if ((args->operand_count > 0 && parse_number(args->operands[0], &number, err) < 0) ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    detached_open(session, number, &command, err) < 0)
		return error_result(err);

	if (detached_wait(&command, &status, err) < 0)
		return cli_fail(err, STATUS_REFUSED, "lost");
	if ((options->output && print_output(command.output_fd, err) < 0) ||
	    (args->json && print_json(session, command.number, status, err) < 0))
		return error_result(err);
	return status;
}

const struct cli_command cmd_wait = {
	.name = "wait",
	.operands = "[NUMBER]",
	.operands_max = 1,
	.summary = "Wait for a command from 'run --detach', and return its status",
	.description =
		"A session numbers its detached commands from 1. The default is the latest.\n",
	.examples = "scratchfs wait -s build\n"
		    "scratchfs wait -s build --output 2\n",
	.flags =
		(const struct cli_flag[]){
			{ "output", 0, CLI_BOOL, offsetof(struct wait_options, output), NULL,
			  "Then print what the command printed" },
			{ 0 },
		},
	.options_size = sizeof(struct wait_options),
	.run = wait_main,
};
