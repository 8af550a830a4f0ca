#include "tools/mcp/call.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>

#include "base/child.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"

#define HALF_BYTES (TOOL_OUTPUT_BYTES / 2)
#define CALL_CHUNK_BYTES 65536

/* More than a pipe holds. In a started session, processes that were left may print for ever. */
#define LAST_CHUNKS_MAX 32

/* A session of its own keeps commands from the terminal of the agent. */
static int leave_server(int output_fd, const char *directory, struct error *err)
{
	scoped_fd null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (dup2(output_fd, STDOUT_FILENO) < 0 || dup2(output_fd, STDERR_FILENO) < 0 ||
	    null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 || setsid() < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir(directory) < 0)
		return error_set(err, errno, "start the tool in '%s': %m", directory);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	cli_set_quiet(false);
	return 0;
}

_Noreturn static void become_tool(const struct toolset *toolset, const struct tool *tool,
				  const json_t *arguments, int output_fd)
{
	struct error err = { 0 };

	int r = leave_server(output_fd, toolset->directory, &err);
	if (r == 0)
		r = toolset_run(toolset, tool, arguments, &err);
	if (r < 0)
		cli_print_error(&err);
	(void)fflush(NULL);
	_exit(r == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int call_start(struct call *call, const struct toolset *toolset, const struct tool *tool,
	       const json_t *arguments, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, errno, "start the tool: %m");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];
	call->pid = fcntl(ours, F_SETFL, O_NONBLOCK) < 0 ? -1 : fork();
	if (call->pid < 0)
		return error_set(err, errno, "start the tool: %m");
	if (call->pid == 0)
		become_tool(toolset, tool, arguments, theirs);

	call->exit_fd = pidfd_open(call->pid, 0);
	if (call->exit_fd < 0) {
		error_format(err, errno, "start the tool: %m");
		call_cancel(call);
		(void)child_wait(call->pid);
		return error_result(err);
	}
	call->output_fd = take_fd(&ours);
	call->printed = 0;
	return 0;
}

static size_t place_of_byte(uint64_t offset)
{
	return offset < HALF_BYTES ? offset : HALF_BYTES + offset % HALF_BYTES;
}

bool call_read(struct call *call)
{
	char chunk[CALL_CHUNK_BYTES];

	const ssize_t count =
		call->output_fd < 0 ? -1 : read(call->output_fd, chunk, sizeof(chunk));
	if (count == 0)
		close_fd_at(&call->output_fd);
	for (ssize_t i = 0; i < count; i++)
		call->kept[place_of_byte(call->printed++)] = chunk[i];
	return count > 0;
}

void call_cancel(const struct call *call)
{
	(void)kill(call->pid, SIGKILL);
}

static int put_together(const struct call *call, struct buffer *text)
{
	const uint64_t printed = call->printed;

	if (printed <= TOOL_OUTPUT_BYTES)
		return buffer_add(text, call->kept, printed);

	const size_t oldest = place_of_byte(printed);
	if (buffer_add(text, call->kept, HALF_BYTES) < 0 ||
	    buffer_printf(text, "\n[%" PRIu64 " bytes are left out here]\n",
			  printed - TOOL_OUTPUT_BYTES) < 0 ||
	    buffer_add(text, call->kept + oldest, TOOL_OUTPUT_BYTES - oldest) < 0)
		return -ENOMEM;
	return buffer_add(text, call->kept + HALF_BYTES, oldest - HALF_BYTES);
}

/* A model must not take what was replaced for the file's content. */
static json_t *text_of(const struct call *call)
{
	scoped_buffer text = { 0 };

	if (put_together(call, &text) < 0)
		return json_string("out of memory");

	json_t *exact = json_stringn(text.data ?: "", text.size);
	if (exact)
		return exact;
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] == '\0')
			text.data[i] = '\xff';
	(void)buffer_add_string(&text, "\n[bytes that are not UTF-8 text are shown as U+FFFD]\n");
	return cli_json_text(text.data);
}

json_t *call_finish(struct call *call)
{
	const int status = child_wait(call->pid);

	for (unsigned i = 0; i < LAST_CHUNKS_MAX && call_read(call); i++)
		continue;
	close_fd_at(&call->output_fd);
	close_fd_at(&call->exit_fd);
	return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", text_of(call),
			 "isError", status != 0);
}
