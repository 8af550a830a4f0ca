/* The daemon's commands: starting them, their time limits, and what follows their exits. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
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

/* How often to look whether the processes of a command that is being ended have gone. */
#define GONE_POLL_MS 10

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

	task->number = spec->number;
	task->started_ns = clock_ns(CLOCK_REALTIME);
	task->deadline_ns = deadline_after_ms(spec->timeout_ms);
	task->gone_fd = task->status = -1;
	task->detached = spec->status_fd;
	task->status_fd = spec->status_fd ? take_fd(spec->status_fd) : -1;
	task->watched = !spec->status_fd;
	LL_APPEND(server->tasks, task);
	if (task->deadline_ns)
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
	if (!*task)
		return;
	buffer_free(&(*task)->line);
	string_list_free(&(*task)->left);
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

	if (!task || buffer_add_string(&task->line, spec->line) < 0)
		return error_no_memory(err);
	linger_rouse_fs(server, true);
	if (assembly_before_command(&server->assembly, err) < 0)
		return error_result(err);
	take_snapshot(daemon, task);

	scoped_lock(&server->turn);
	if (reserve(server, err) < 0)
		return error_result(err);

	task->hits_before = tasks_limit_hits(server);
	audit_record(daemon->audit, &(struct audit_event){ AUDIT_COMMAND, spec->line });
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

/* With the lock held. What a detached command has left running can still be ended by its number. */
static void free_if_done(struct server *server, struct task *task)
{
	if (task->watched || !task->exited || task->deadline_ns ||
	    (task->detached && server->started && !server->stopping))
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
		status = COMMAND_TIMED_OUT;
	close_fd_at(&task->gone_fd);
	if (session_ends_with_this_task(server)) {
		(void)sandbox_name_processes(server->assembly.daemon.sandbox, &task->left);
		if (kill_all(server, &err) < 0 && err.code != EPIPE)
			server_log(&err);
	}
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

		if (task && task->gone_fd >= 0)
			task->status = news.status;
		else if (task)
			settle(server, task, news.status);
	}
	return r;
}

static bool is_gone(int gone_fd, int wait_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ gone_fd, POLLIN }, 1, wait_ms)) != 0;
}

/* A command that was told to end is over only once the rest of its processes are. */
static struct task *find_gone(struct server *server, bool *ret_any_left)
{
	scoped_lock(&server->lock);
	struct task *task;

	*ret_any_left = false;
	LL_FOREACH(server->tasks, task) {
		if (task->exited || task->status < 0)
			continue;
		if (is_gone(task->gone_fd, 0))
			return task;
		*ret_any_left = true;
	}
	return NULL;
}

/* With the turn held. Gives a descriptor, as sandbox_terminate() does. */
static int terminate(struct server *server, uint64_t id, int grace_ms, struct error *err)
{
	struct task *task = find_running(server, id);
	int gone_fd = -1;

	assembly_before_kill(&server->assembly);
	if (sandbox_terminate(server->assembly.daemon.sandbox, id, grace_ms, &gone_fd, err) < 0)
		return error_result(err);
	if (task && task->gone_fd < 0)
		task->gone_fd = fcntl(gone_fd, F_DUPFD_CLOEXEC, 0);
	return gone_fd;
}

/* One that is running goes before one that has exited; 0 if there is neither. */
static uint64_t id_of_number(struct server *server, unsigned number, bool *ret_running)
{
	scoped_lock(&server->lock);
	const struct task *task, *found = NULL;

	LL_FOREACH(server->tasks, task)
		if (task->number == number &&
		    (!found || found->exited || (task->detached && !task->exited)))
			found = task;
	*ret_running = found && !found->exited;
	return found ? found->id : 0;
}

static bool is_settled(const struct server *server, uint64_t id)
{
	const struct task *task;

	LL_SEARCH_SCALAR(server->tasks, task, id, id);
	return !task || task->exited;
}

int tasks_kill(struct server *server, unsigned number, int grace_ms, struct error *err)
{
	bool was_running;
	const uint64_t id = id_of_number(server, number, &was_running);

	if (id == 0)
		return 0;

	pthread_mutex_lock(&server->turn);
	scoped_fd gone_fd = terminate(server, id, grace_ms, err);
	pthread_mutex_unlock(&server->turn);
	if (gone_fd < 0)
		return gone_fd;
	(void)is_gone(gone_fd, -1);

	scoped_lock(&server->lock);
	while (!is_settled(server, id))
		pthread_cond_wait(&server->changed, &server->lock);
	return was_running;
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
	scoped_lock(&server->turn);
	struct error err = { 0 };
	bool any_left;
	int wait_ms;

	if (collect_exits(server) < 0)
		server_stop(server);
	for (struct task *task; (task = find_gone(server, &any_left));)
		settle(server, task, task->status);

	for (uint64_t id; (id = take_overdue(server, &wait_ms));) {
		scoped_fd gone_fd = terminate(server, id, TERMINATE_GRACE_MS, &err);

		if (gone_fd < 0) {
			server_log(&err); /* a limit that cannot be enforced ends the session */
			server_stop(server);
		}
	}
	return any_left ? GONE_POLL_MS : wait_ms;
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

/* With the turn held. */
static void end_processes(struct server *server)
{
	struct error err = { 0 };

	if (!server->hurried && sandbox_has_processes(server->assembly.daemon.sandbox)) {
		scoped_fd gone_fd =
			terminate(server, SANDBOX_ALL_COMMANDS, TERMINATE_GRACE_MS, &err);

		if (gone_fd >= 0)
			(void)is_gone(gone_fd, TERMINATE_GRACE_MS);
	}
	if (kill_all(server, &err) < 0)
		server_log(&err);
	(void)collect_exits(server);
}

void tasks_end_all(struct server *server)
{
	scoped_lock(&server->turn);

	if (server->assembly.daemon.sandbox)
		end_processes(server);
	for (struct task *task; (task = find_running(server, 0));)
		settle(server, task,
		       task->status < 0 ? COMMAND_SIGNAL_BASE + SIGKILL : task->status);
	mark_ended(server);
}
