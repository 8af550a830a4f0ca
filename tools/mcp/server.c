#include "tools/mcp/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "tools/cli/json.h"
#include "tools/mcp/call.h"

#define RPC_LINE_BYTES_MAX ((size_t)16 << 20)
#define WAITING_MAX 64 /* with so many calls waiting, no more is read */
#define INPUT_CHUNK_BYTES 65536

enum rpc_error {
	RPC_PARSE = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL = -32603,
};

struct mcp_server {
	struct toolset *toolset;
	struct buffer line;
	bool line_is_too_long, input_has_ended;
	int output_error;

	json_t *waiting; /* requests to call a tool, the oldest first */
	json_t *running; /* the request that `call` serves, or NULL */
	bool is_cancelled;
	struct call call;
};

/* ---- Answering ---- */

/* Takes `value`. */
static void answer(struct mcp_server *server, json_t *request, const char *key, json_t *value)
{
	json_auto_t *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id",
					 json_object_get(request, "id"), key, value);
	scoped_free char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);

	if (!text || dprintf(STDOUT_FILENO, "%s\n", text) < 0)
		server->output_error = negative_errno();
}

static void refuse(struct mcp_server *server, json_t *request, enum rpc_error code,
		   const char *text)
{
	answer(server, request, "error",
	       json_pack("{si so}", "code", code, "message", cli_json_text(text)));
}

static json_t *parameter_of(const json_t *request, const char *name)
{
	return json_object_get(json_object_get(request, "params"), name);
}

static const struct tool *tool_of(const json_t *request)
{
	return toolset_find(json_string_value(parameter_of(request, "name")));
}

/* ---- Calls ---- */

static void start_next_call(struct mcp_server *server)
{
	while (!server->running && json_array_size(server->waiting) > 0) {
		json_auto_t *request = json_incref(json_array_get(server->waiting, 0));
		struct error err = { 0 };

		json_array_remove(server->waiting, 0);
		server->is_cancelled = false;
		if (call_start(&server->call, server->toolset, tool_of(request),
			       parameter_of(request, "arguments"), &err) < 0)
			refuse(server, request, RPC_INTERNAL, err.message);
		else
			server->running = take_ptr(request);
	}
}

static void finish_call(struct mcp_server *server)
{
	json_auto_t *request = take_ptr(server->running);
	json_auto_t *result = call_finish(&server->call);
	const json_t *name = json_object_get(parameter_of(request, "arguments"), "name");

	if (tool_of(request)->forks && json_is_false(json_object_get(result, "isError")))
		(void)string_list_add(&server->toolset->forks, json_string_value(name));
	if (!server->is_cancelled)
		answer(server, request, "result", take_ptr(result));
}

/* A request that is cancelled gets no answer. */
static void cancel(struct mcp_server *server, const json_t *id)
{
	if (server->running && json_equal(json_object_get(server->running, "id"), id)) {
		server->is_cancelled = true;
		call_cancel(&server->call);
	}
	for (size_t i = json_array_size(server->waiting); i-- > 0;)
		if (json_equal(json_object_get(json_array_get(server->waiting, i), "id"), id))
			json_array_remove(server->waiting, i);
}

/* ---- Requests ---- */

static json_t *initialize(const struct mcp_server *server, const json_t *request)
{
	static const char *const versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						"2024-11-05" };
	const char *wanted = json_string_value(parameter_of(request, "protocolVersion")) ?: "";
	const char *version = versions[0];

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (strcmp(versions[i], wanted) == 0)
			version = versions[i];
	return json_pack(
		"{ss s{s{}} s{ss ss} so}", "protocolVersion", version, "capabilities", "tools",
		"serverInfo", "name", "scratchfs", "version", SCRATCHFS_VERSION, "instructions",
		json_sprintf("These tools work in the scratchfs session '%1$s', a private copy of "
			     "this machine's files. Your other tools do not see its changes. Only "
			     "the user can make them real, with 'scratchfs commit -s %1$s'.",
			     server->toolset->enter.name));
}

static void take_call(struct mcp_server *server, json_t *request)
{
	const json_t *arguments = parameter_of(request, "arguments");

	if (!tool_of(request))
		refuse(server, request, RPC_INVALID_PARAMS, "there is no such tool");
	else if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
		refuse(server, request, RPC_INVALID_PARAMS, "the arguments must be an object");
	else
		json_array_append(server->waiting, request);
}

static void take_request(struct mcp_server *server, json_t *request, const char *method)
{
	if (strcmp(method, "initialize") == 0)
		answer(server, request, "result", initialize(server, request));
	else if (strcmp(method, "ping") == 0)
		answer(server, request, "result", json_object());
	else if (strcmp(method, "tools/list") == 0)
		answer(server, request, "result", toolset_describe());
	else if (strcmp(method, "tools/call") == 0)
		take_call(server, request);
	else
		refuse(server, request, RPC_NO_METHOD, "there is no such method");
}

static void take_message(struct mcp_server *server, json_t *message)
{
	const char *method = json_string_value(json_object_get(message, "method"));

	if (!method)
		refuse(server, message, RPC_INVALID_REQUEST,
		       "a message is one object, with a method");
	else if (json_object_get(message, "id"))
		take_request(server, message, method);
	else if (strcmp(method, "notifications/cancelled") == 0)
		cancel(server, parameter_of(message, "requestId"));
}

/* ---- Reading ---- */

static void parse_line(struct mcp_server *server, const char *text, size_t size)
{
	const size_t start = byte_order_mark_length(text);
	json_error_t problem;

	if (start + strspn(text + start, " \t\r") == size)
		return;

	json_auto_t *message = json_loadb(text + start, size - start, JSON_ALLOW_NUL, &problem);
	if (message)
		take_message(server, message);
	else
		refuse(server, NULL, RPC_PARSE, problem.text);
}

static void end_line(struct mcp_server *server)
{
	if (server->line_is_too_long)
		refuse(server, NULL, RPC_INVALID_REQUEST, "a message may have at most 16 MiB");
	else
		parse_line(server, server->line.data ?: "", server->line.size);
	buffer_truncate(&server->line, 0);
	server->line_is_too_long = false;
}

static void read_input(struct mcp_server *server)
{
	char chunk[INPUT_CHUNK_BYTES];

	const ssize_t count = read(STDIN_FILENO, chunk, sizeof(chunk));
	if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
		server->input_has_ended = true;
		end_line(server);
	}
	for (ssize_t at = 0; at < count;) {
		const char *end = memchr(chunk + at, '\n', (size_t)(count - at));
		const size_t size = (size_t)((end ?: chunk + count) - (chunk + at));

		if (server->line.size + size > RPC_LINE_BYTES_MAX ||
		    buffer_add(&server->line, chunk + at, size) < 0)
			server->line_is_too_long = true;
		if (end)
			end_line(server);
		at += (ssize_t)size + 1;
	}
}

static void await_events(struct mcp_server *server)
{
	const bool reads =
		!server->input_has_ended && json_array_size(server->waiting) < WAITING_MAX;
	struct pollfd events[] = {
		{ reads ? STDIN_FILENO : -1, POLLIN },
		{ server->running ? server->call.output_fd : -1, POLLIN },
		{ server->running ? server->call.exit_fd : -1, POLLIN },
	};

	if (poll(events, ARRAY_SIZE(events), -1) <= 0)
		return;
	if (events[0].revents)
		read_input(server);
	if (events[1].revents)
		(void)call_read(&server->call);
	if (events[2].revents)
		finish_call(server);
}

int mcp_serve(struct toolset *toolset, struct error *err)
{
	struct mcp_server server = { toolset, .waiting = json_array() };

	(void)signal(SIGCHLD, SIG_DFL);
	while (!server.output_error && (server.running || !server.input_has_ended)) {
		await_events(&server);
		start_next_call(&server);
	}

	json_decref(server.running);
	json_decref(server.waiting);
	buffer_free(&server.line);
	if (server.output_error)
		return error_set(err, server.output_error, "answer the client: %m");
	return 0;
}
