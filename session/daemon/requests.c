/* The requests that every daemon answers. */
#include <fcntl.h>

#include "base/array.h"
#include "fs/fs.h"
#include "overlay/amend/amend.h"
#include "overlay/events.h"
#include "session/daemon/recorder.h"
#include "session/daemon/server.h"
#include "session/state/create.h"
#include "session/state/files.h"

static int malformed(const struct daemon_call *call, struct error *err)
{
	return error_set(err, EPROTO, "the request '%s' is malformed or out of turn",
			 fields_string(&call->request->fields, "request"));
}

static int handle_state(const struct daemon_call *call, maybe_unused struct error *err)
{
	server_describe(call->client->server, &call->reply->fields);
	return 0;
}

static int handle_watch(const struct daemon_call *call, maybe_unused struct error *err)
{
	client_watch(call->client);
	return 0;
}

/* The client of a daemon that is closed and has no other may wait for its connection to end. */
static int handle_leave(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct server *server = call->client->server;

	client_leave(call->client);

	scoped_lock(&server->lock);
	if (server->closed && server->holders == 0 && server->parting_fd < 0) {
		server->parting_fd = fcntl(call->client->fd, F_DUPFD_CLOEXEC, 0);
		fields_add_decimal(&call->reply->fields, "closed", true);
	}
	return 0;
}

static int handle_wake(const struct daemon_call *call, struct error *err)
{
	return linger_wake(call->client, &call->request->fields, err);
}

static int handle_retire(const struct daemon_call *call, maybe_unused struct error *err)
{
	server_retire(call->client->server);
	client_leave(call->client);
	return 0;
}

/* ---- Commands ---- */

static int handle_spawn(const struct daemon_call *call, struct error *err)
{
	struct message *request = call->request;
	const char *line = fields_string(&request->fields, "line");

	if (!call->daemon->sandbox)
		return daemon_fail_not_running(call->daemon, err);
	if (request->fd_count == 0 || !line || call->client->task || !call->client->may_run)
		return malformed(call, err);

	const struct task_spec spec = {
		.channel_fd = request->fds[0],
		.status_fd = request->fd_count > 1 ? &request->fds[1] : NULL,
		.number = (unsigned)fields_number(&request->fields, "number"),
		.line = line,
		.timeout_ms = fields_number(&request->fields, "timeout-ms"),
	};
	return tasks_spawn(call->client->server, &spec, &call->client->task, err);
}

static void describe_ending(struct server *server, const struct task *task, struct fields *reply)
{
	const struct limit_hits now = tasks_limit_hits(server), *before = &task->hits_before;
	scoped_lock(&server->lock);

	fields_add_decimal(reply, "timeout", task->timed_out);
	fields_add_decimal(reply, "memory", now.sandbox.memory - before->sandbox.memory);
	fields_add_decimal(reply, "pids", now.sandbox.pids - before->sandbox.pids);
	fields_add_decimal(reply, "cpus", now.sandbox.cpus - before->sandbox.cpus);
	fields_add_decimal(reply, "disk", now.disk - before->disk);
	fields_add_decimal(reply, "stopped", server->stopping);
	fields_add_decimal(reply, "last", server->running == 0 && !server->started);
	for (size_t i = 0; i < task->left.count; i++)
		fields_add_string(reply, "left", task->left.items[i]);
}

static int handle_finish(const struct daemon_call *call, struct error *err)
{
	struct client *client = call->client;
	struct server *server = client->server;
	struct fields *reply = &call->reply->fields;

	if (!client->task)
		return malformed(call, err);
	tasks_await(server, client->task);
	describe_ending(server, client->task, reply);
	tasks_release(server, take_ptr(client->task));

	fields_add_decimal(reply, "untouched", server_is_untouched(server));
	return server_sync(server, err);
}

static int handle_commands(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct server *server = call->client->server;
	struct fields *reply = &call->reply->fields;
	scoped_lock(&server->lock);

	for (const struct task *task = server->tasks; task; task = task->next) {
		if (task->exited)
			continue;
		fields_add_string(reply, "line", task->line.data ?: "");
		fields_add_decimal(reply, "number", task->number);
		fields_add_decimal(reply, "detached", task->detached);
		fields_add_decimal(reply, "started", (uint64_t)task->started_ns);
	}
	return 0;
}

static int handle_kill(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;

	int r = tasks_kill(call->client->server, (unsigned)fields_number(request, "number"),
			   fields_number(request, "force") ? 0 : TERMINATE_GRACE_MS, err);
	if (r < 0)
		return r;
	fields_add_decimal(&call->reply->fields, "running", r > 0);
	return 0;
}

/* ---- The session's life ---- */

static int handle_stay(const struct daemon_call *call, struct error *err)
{
	struct server *server = call->client->server;
	const struct session *session = call->daemon->session;

	if (!call->daemon->sandbox)
		return daemon_fail_not_running(call->daemon, err);
	if (!call->client->may_run)
		return malformed(call, err);
	if (session_keep(session, err) < 0 ||
	    (server->launch.draft_policy && session_sync(session, err) < 0))
		return error_result(err);

	scoped_lock(&server->lock);
	if (server->closed)
		return error_set(err, ESHUTDOWN, "session '%s' was stopped", session->name);
	server->started = true;
	return 0;
}

static void await_end(struct server *server)
{
	scoped_lock(&server->lock);

	while (!server->ended)
		pthread_cond_wait(&server->changed, &server->lock);
}

static int handle_stop(const struct daemon_call *call, struct error *err)
{
	struct server *server = call->client->server;

	server_stop(server);
	await_end(server);
	return server_sync(server, err);
}

static int handle_drop(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct server *server = call->client->server;
	scoped_lock(&server->lock);

	if (!call->daemon->session->named && call->client->seen_after != NEVER)
		server->drop_after = call->client->seen_after;
	return 0;
}

/* ---- The layer ---- */

/* DAEMON5: to be called before looking at the layer. Says whether commands are running. */
static bool note_seen(struct client *client)
{
	struct server *server = client->server;
	scoped_lock(&server->lock);

	client->seen_after = server->running || server->started ? NEVER : server->spawned;
	return server->running > 0 ||
	       (server->started && sandbox_has_processes(server->assembly.daemon.sandbox));
}

static int handle_freeze(const struct daemon_call *call, struct error *err)
{
	struct client *client = call->client;
	uint64_t revision;

	if (array_reserve(client->frozen, client->frozen_capacity, client->frozen_count + 1) < 0)
		return error_no_memory(err);

	fields_add_decimal(&call->reply->fields, "busy", note_seen(client));
	int r = overlay_freeze(call->daemon->overlay, &revision, err);
	if (r < 0)
		return r;
	fields_add_decimal(&call->reply->fields, "revision", revision);

	scoped_lock(&client->server->lock);
	client->frozen[client->frozen_count++] = revision;
	return 0;
}

/* While the host is paused, the kernel waits with locks that telling it anything would need. */
static void catch_up_unless_paused(const struct daemon_call *call)
{
	if (call->daemon->fs && call->client->pauses == 0)
		fs_catch_up(call->daemon->fs);
}

static int handle_amend(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	struct field field = { 0 };

	if (!fields_next(request, "payload", &field))
		return malformed(call, err);

	const struct buffer amendment = { .data = (char *)field.value, .size = field.size };
	recorder_end_step(call->daemon->recorder);

	scoped_ino_set watched = { 0 };
	if (call->daemon->fs)
		fs_find_watched(call->daemon->fs, &watched);

	scoped_buffer findings = { 0 };
	struct watched_names *before = overlay_list_watched(call->daemon->overlay, &watched);
	store_waive_limits(call->daemon->store);
	int r = overlay_amend(call->daemon->overlay, &amendment, &findings, err);
	store_restore_limits(call->daemon->store);
	overlay_tell_watchers(call->daemon->overlay, before);
	fields_add_bytes(&call->reply->fields, "findings", findings.data ?: "", findings.size);
	catch_up_unless_paused(call);
	return r;
}

static int handle_snapshot(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	const char *name = fields_string(request, "name");

	if (!name)
		return malformed(call, err);
	return overlay_set_snapshot(call->daemon->overlay, name, fields_number(request, "revision"),
				    err);
}

static int handle_pause(const struct daemon_call *call, maybe_unused struct error *err)
{
	overlay_pause_host(call->daemon->overlay);
	call->client->pauses++;
	return 0;
}

static int handle_resume(const struct daemon_call *call, struct error *err)
{
	if (call->client->pauses == 0)
		return malformed(call, err);
	overlay_resume_host(call->daemon->overlay);
	call->client->pauses--;
	catch_up_unless_paused(call);
	return 0;
}

const struct daemon_service core_service = {
	.without_sandbox = true,
	.requests =
		(const struct daemon_request[]){
			{ "state", handle_state, .passive = true },
			{ "watch", handle_watch, .passive = true },
			{ "leave", handle_leave, .passive = true },
			{ "wake", handle_wake, .passive = true },
			{ "retire", handle_retire, .passive = true },
			{ "spawn", handle_spawn, .passive = true },
			{ "finish", handle_finish, .passive = true },
			{ "commands", handle_commands, .passive = true },
			{ "kill", handle_kill },
			{ "stay", handle_stay },
			{ "stop", handle_stop },
			{ "drop", handle_drop, .passive = true },
			{ "freeze", handle_freeze, .passive = true },
			{ "amend", handle_amend },
			{ "snapshot", handle_snapshot },
			{ "pause", handle_pause },
			{ "resume", handle_resume },
			{ 0 },
		},
};
