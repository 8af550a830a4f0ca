/* The daemon's commands: starting them, their time limits, and what follows their exits. */
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/table.h"
#include "overlay/store/store.h"
#include "policy/audit/audit.h"
#include "sandbox/stdio/command.h"
#include "session/daemon/recorder.h"
#include "session/daemon/server.h"
#include "session/daemon/snapshots.h"
#include "session/state/detached.h"
#include "session/state/files.h"

/* Keeps a deadline within 64 bits. */
#define TIMEOUT_MS_MAX ((uint64_t)(INT64_MAX / NS_PER_MS / 2))

struct limit_hits tasks_limit_hits(const struct server *server)
{
	return (struct limit_hits){
		.sandbox = sandbox_limit_hits(server->assembly.daemon.sandbox),
		.disk = store_hit_quota(server->assembly.daemon.store),
	};
}

/* Counts the command before it exists, so that the daemon neither closes nor looks idle. */
static int reserve(struct server *server, struct error *err)
{
	scoped_lock(&server->lock);

	if (server->closed)
		return error_set(err, ESHUTDOWN, "session '%s' was stopped",
				 server->assembly.daemon.session->name);
	server->running++;
	server->spawned++;
	return 0;
}

static void unreserve(struct server *server)
{
	scoped_lock(&server->lock);

	server->running--;
	server->spawned--;
}

static void enlist(struct server *server, struct task *task, const struct task_spec *spec)
{
	scoped_lock(&server->lock);

	if (spec->timeout_ms)
		task->deadline_ns = clock_ns(CLOCK_MONOTONIC) +
				    (int64_t)MIN(spec->timeout_ms, TIMEOUT_MS_MAX) * NS_PER_MS;
	task->status_fd = spec->status_fd ? take_fd(spec->status_fd) : -1;
	task->watched = !spec->status_fd;
	LL_PREPEND(server->tasks, task);
	server_wake(server);
}

static void mark_used(const struct session *session)
{
	/* The kernel's own stamp is too coarse to order sessions that ran one after another. */
	const struct timespec now = timespec_from_ns(clock_ns(CLOCK_REALTIME));

	(void)futimens(session->lock_fd, (const struct timespec[]){ now, now });
}

static void task_free_at(struct task **task)
{
	if (*task)
		buffer_free(&(*task)->line);
	free(*task);
}

/* A layer that cannot be saved must still take commands: one of them may make room. */
static void take_snapshot(struct daemon *daemon, const struct task *task)
{
	struct error err = { 0 };

	if (history_before_command(daemon, task->line.data, &err) < 0)
		server_log(&err);
}

int tasks_spawn(struct server *server, const struct task_spec *spec, struct task **ret,
		struct error *err)
{
	struct daemon *daemon = &server->assembly.daemon;
	scoped(task_free_at) struct task *task = calloc(1, sizeof(*task));

	if (!task || audit_describe_command(&task->line, spec->argv) < 0)
		return error_no_memory(err);
	if (assembly_before_command(&server->assembly, err) < 0)
		return error_result(err);
	take_snapshot(daemon, task);

	scoped_lock(&server->turn);
	if (reserve(server, err) < 0)
		return error_result(err);

	task->hits_before = tasks_limit_hits(server);
	audit_command(daemon->audit, spec->argv);
	if (sandbox_spawn(daemon->sandbox, spec->channel_fd, &task->id, err) < 0) {
		unreserve(server);
		return error_result(err);
	}
	mark_used(daemon->session);
	enlist(server, task, spec);
	*ret = spec->status_fd ? NULL : task;
	task = NULL;
	return 0;
}

void tasks_await(struct server *server, const struct task *task)
{
	scoped_lock(&server->lock);

	while (!task->exited)
		pthread_cond_wait(&server->changed, &server->lock);
}

/* With the lock held. */
static void free_if_done(struct server *server, struct task *task)
{
	if (task->watched || !task->exited || task->deadline_ns)
		return;
	LL_DELETE(server->tasks, task);
	task_free_at(&task);
}

void tasks_release(struct server *server, struct task *task)
{
	scoped_lock(&server->lock);

	task->watched = false;
	free_if_done(server, task);
}

/* With the turn held. */
static int kill_all(struct server *server, struct error *err)
{
	assembly_before_kill(&server->assembly);
	return sandbox_kill_all(server->assembly.daemon.sandbox, err);
}

int daemon_kill_all(struct daemon *daemon, struct error *err)
{
	struct server *server = container_of(daemon, struct server, assembly.daemon);
	scoped_lock(&server->turn);

	return kill_all(server, err);
}

/* Any that has not exited, for an id of 0. Only the main thread makes a task exit. */
static struct task *find_running(struct server *server, uint64_t id)
{
	scoped_lock(&server->lock);
	struct task *task;

	LL_FOREACH(server->tasks, task)
		if (!task->exited && (id == 0 || task->id == id))
			return task;
	return NULL;
}

static bool session_ends_with_this_task(struct server *server)
{
	scoped_lock(&server->lock);

	return server->running == 1 && !server->started;
}

static void mark_exited(struct server *server, struct task *task)
{
	scoped_lock(&server->lock);

	task->exited = true;
	server->running--;
	free_if_done(server, task);
	server_review(server);
	pthread_cond_broadcast(&server->changed);
}

static void audit_exit(struct server *server, const struct task *task, int status)
{
	char text[sizeof("-2147483648")];

	(void)snprintf(text, sizeof(text), "%d", status);
	audit_record(server->assembly.daemon.audit,
		     &(struct audit_event){ AUDIT_EXIT, task->line.data, text });
}

/* With the turn held. */
static void settle(struct server *server, struct task *task, int status)
{
	scoped_fd status_fd = take_fd(&task->status_fd);
	struct error err = { 0 };

	if (task->timed_out)
		status = JOB_TIMED_OUT;
	if (session_ends_with_this_task(server) && kill_all(server, &err) < 0 && err.code != EPIPE)
		server_log(&err);
	recorder_after_command(server->assembly.daemon.recorder);
	if (status_fd >= 0 && server_sync(server, &err) < 0) {
		server_log(&err);
		status = COMMAND_FAILED;
	}
	audit_exit(server, task, status);
	mark_exited(server, task);
	if (status_fd >= 0)
		detached_write_status(status_fd, status);
}

/* With the turn held. -EPIPE if the sandbox is lost. */
static int collect_exits(struct server *server)
{
	struct sandbox_exit news;
	int r;

	while ((r = sandbox_next_exit(server->assembly.daemon.sandbox, &news)) > 0) {
		struct task *task = find_running(server, news.id);

		if (task)
			settle(server, task, news.status);
	}
	return r;
}

/* Gives the id of a task whose time is up, or else 0 and how long there is until the next. */
static uint64_t take_overdue(struct server *server, int *ret_wait_ms)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC), wait_ms = INT_MAX;
	scoped_lock(&server->lock);
	struct task *task;

	*ret_wait_ms = -1;
	LL_FOREACH(server->tasks, task) {
		uint64_t id = task->id;

		if (!task->deadline_ns)
			continue;
		if (task->deadline_ns <= now_ns) {
			task->deadline_ns = 0;
			task->timed_out = !task->exited;
			free_if_done(server, task);
			return id;
		}
		wait_ms = MIN(wait_ms, (task->deadline_ns - now_ns) / NS_PER_MS + 1);
		*ret_wait_ms = (int)wait_ms;
	}
	return 0;
}

int tasks_tend(struct server *server)
{
	struct sandbox *sandbox = server->assembly.daemon.sandbox;
	scoped_lock(&server->turn);
	struct error err = { 0 };
	int wait_ms;

	if (collect_exits(server) < 0)
		server_stop(server);

	for (uint64_t id; (id = take_overdue(server, &wait_ms));) {
		assembly_before_kill(&server->assembly);
		if (sandbox_kill(sandbox, id, &err) < 0) {
			server_log(&err); /* a limit that cannot be enforced ends the session */
			server_stop(server);
		}
	}
	return wait_ms;
}

static void mark_ended(struct server *server)
{
	scoped_lock(&server->lock);
	struct task *task, *next;

	LL_FOREACH_SAFE(server->tasks, task, next) {
		task->deadline_ns = 0;
		free_if_done(server, task);
	}
	server->ended = true;
	pthread_cond_broadcast(&server->changed);
}

void tasks_end_all(struct server *server)
{
	scoped_lock(&server->turn);
	struct error err = { 0 };

	if (server->assembly.daemon.sandbox) {
		if (kill_all(server, &err) < 0)
			server_log(&err);
		(void)collect_exits(server);
	}
	for (struct task *task; (task = find_running(server, 0));)
		settle(server, task, COMMAND_SIGNAL_BASE + SIGKILL);
	mark_ended(server);
}
