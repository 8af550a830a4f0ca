/* The daemon's life, from taking over the lock to letting go of it. */
#include "session/daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/escape.h"
#include "base/fault.h"
#include "overlay/overlay.h"
#include "policy/policy.h"
#include "session/control/socket.h"
#include "session/state/create.h"
#include "session/state/files.h"

void server_log(const struct error *err)
{
	escape_print(stderr, err->message);
	(void)fputc('\n', stderr);
}

void server_wake(const struct server *server)
{
	(void)eventfd_write(server->wake_fd, 1);
}

bool server_is_untouched(const struct server *server)
{
	return server->launch.draft_policy && !overlay_is_touched(server->assembly.daemon.overlay);
}

/* DAEMON5 */
static bool is_to_be_deleted(const struct server *server)
{
	const struct session *session = server->assembly.daemon.session;

	if (server->suspended)
		return false;
	if (server->launch.remove_at_end)
		return true;
	if (server->running > 0 || session_is_kept(session))
		return false;
	return server->drop_after == server->spawned ||
	       (!session->named && server_is_untouched(server));
}

/* DAEMON2. The name goes first, so whoever finds no daemon does not await a doomed session. */
static void close_to_clients(struct server *server)
{
	const struct session *session = server->assembly.daemon.session;
	struct error err = { 0 };

	server->closed = true;
	if (is_to_be_deleted(server)) {
		server->withdrawn = session_withdraw(session, &err) == 0;
		if (server->withdrawn)
			spare_offer(server);
		else
			server_log(&err);
	}
	if (server->listen_fd >= 0) {
		(void)unlinkat(session->dir_fd, CONTROL_SOCKET, 0);
		(void)shutdown(server->listen_fd, SHUT_RDWR);
	}
	server_wake(server);
}

/* With the lock held: whether it stays with no client or command. */
static bool lingers(const struct server *server)
{
	const struct daemon *daemon = &server->assembly.daemon;
	const struct policy_terms *terms = policy_terms(daemon->policy);

	if (server->retiring)
		return false;
	if (daemon->role == DAEMON_READS)
		return server->watchers > 0;
	return server->linger.time_ms && server->spawned > 0 && !is_to_be_deleted(server) &&
	       terms->net.publication_count == 0 && !terms->ssh_agent; /* LINGER1 */
}

void server_review(struct server *server)
{
	const bool wanted = server->holders > 0 || server->running > 0 || server->started;

	if (!server->closed && (server->stopping || !(wanted || lingers(server))))
		close_to_clients(server);
}

void server_retire(struct server *server)
{
	scoped_lock(&server->lock);

	server->retiring = true;
	server_review(server);
}

void server_stop(struct server *server)
{
	scoped_lock(&server->lock);

	server->stopping = true;
	server_review(server);
}

void server_describe(struct server *server, struct fields *reply)
{
	scoped_lock(&server->lock);

	fields_add_string(reply, "version", SCRATCHFS_VERSION);
	fields_add_decimal(reply, "pid", (uint64_t)getpid());
	fields_add_decimal(reply, "role", server->launch.role);
	fields_add_decimal(reply, "commands", server->running);
	fields_add_decimal(reply, "started", server->started);
	fields_add_decimal(reply, "touches",
			   overlay_count_touches(server->assembly.daemon.overlay));
}

int server_sync(struct server *server, struct error *err)
{
	struct daemon *daemon = &server->assembly.daemon;

	if (server->launch.remove_at_end || !overlay_is_touched(daemon->overlay))
		return 0;
	if (overlay_sync(daemon->overlay, err) < 0)
		return error_wrap(err, "save the changes of session '%s'", daemon->session->name);
	return 0;
}

static int sync_new_session(void *session, struct error *err)
{
	return session_sync(session, err);
}

/* Blocked before any thread starts, so that only the descriptor receives them. */
static int catch_signals(int *ret_fd, struct error *err)
{
	sigset_t signals;

	(void)sigemptyset(&signals);
	(void)sigaddset(&signals, SIGTERM);
	(void)sigaddset(&signals, SIGINT);
	(void)sigaddset(&signals, SIGHUP);
	(void)sigaddset(&signals, SIGIO);
	(void)sigprocmask(SIG_SETMASK, &signals, NULL);
	*ret_fd = signalfd(*ret_fd, &signals, SFD_CLOEXEC);
	return *ret_fd < 0 ? error_set(err, errno, "catch the daemon's signals: %m") : 0;
}

/* A daemon with no sandbox must start on a full disk, since its client may be making room. */
static int start_listening(struct server *server, struct error *err)
{
	int r = control_listen(server->assembly.daemon.session->dir_fd, CONTROL_SOCKET,
			       &server->listen_fd, err);

	return (r == -ENOSPC || r == -EDQUOT) && server->launch.role != DAEMON_RUNS ? 0 : r;
}

static int start(struct server *server, int *ret_signal_fd, struct error *err)
{
	struct daemon *daemon = &server->assembly.daemon;

	server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (server->wake_fd < 0 || fault_point("session.start") < 0)
		return error_set(err, errno, "start the daemon: %m");
	if (daemon->role == DAEMON_RUNS && linger_prepare(&server->linger, err) < 0)
		return error_result(err);
	if (catch_signals(ret_signal_fd, err) < 0 || start_listening(server, err) < 0 ||
	    assembly_open(&server->assembly, server->launch.restore, err) < 0)
		return error_result(err);

	if (server->launch.draft_policy)
		store_before_first_checkpoint(daemon->store, sync_new_session, daemon->session);
	server->spare.first_terms = policy_terms(daemon->policy);
	linger_start(server);
	launch_hide_arguments();
	return 0;
}

bool server_is_closed(struct server *server)
{
	scoped_lock(&server->lock);

	return server->closed;
}

static void take_signal(struct server *server, int signal_fd)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGIO) {
		linger_check_store(server);
		return;
	}
	server->hurried = info.ssi_signo == SIGINT;
	server_stop(server);
}

static void serve(struct server *server, int signal_fd)
{
	const struct sandbox *sandbox = server->assembly.daemon.sandbox;
	struct pollfd events[] = {
		{ .fd = signal_fd, .events = POLLIN },
		{ .fd = server->wake_fd, .events = POLLIN },
		{ .fd = sandbox ? sandbox_exit_fd(sandbox) : -1, .events = POLLIN },
		{ .fd = server->linger.mounts_fd, .events = POLLPRI },
	};

	for (;;) {
		int timeout_ms = sandbox ? tasks_tend(server) : -1;
		int linger_ms = linger_tend(server);
		eventfd_t wakes;

		if (server_is_closed(server))
			return;
		if (poll(events, ARRAY_SIZE(events), linger_ms < 0 ? timeout_ms : linger_ms) <= 0)
			continue;
		if (events[0].revents)
			take_signal(server, signal_fd);
		if (events[3].revents)
			server_retire(server);
		(void)eventfd_read(server->wake_fd, &wakes);
	}
}

static void wind_down(struct server *server)
{
	struct daemon *daemon = &server->assembly.daemon;
	struct error err = { 0 };

	tasks_end_all(server);
	linger_end(server);
	clients_drain(server);
	if (server->withdrawn || daemon->role == DAEMON_READS)
		return;

	/* Even with no changes, the layer has notes of the versions that the session has read. */
	if (overlay_sync(daemon->overlay, &err) < 0)
		server_log(&err);
}

/* DAEMON1. Whoever comes next need not wait for what follows this. */
static void let_go(struct server *server)
{
	struct session *session = server->assembly.daemon.session;
	struct error err = { 0 };

	close_fd_at(&server->listen_fd);
	spare_close_layer(server);
	if (server->withdrawn && session_delete(session, &err) < 0)
		server_log(&err);
	(void)fault_point("session.end");
	session_unlock(session);
	close_fd_at(&server->parting_fd);
}

static int open_for_clients(struct server *server, int client_fd, int *ret_signal_fd,
			    struct error *err)
{
	if (session_mark_lock(server->assembly.daemon.session, err) < 0)
		return error_result(err);
	if (server->launch.draft_policy &&
	    session_publish(server->assembly.daemon.session, err) < 0) {
		server->withdrawn = true;
		return error_result(err);
	}
	if (start(server, ret_signal_fd, err) < 0 || clients_start(server, client_fd, err) < 0) {
		server_stop(server);
		return error_result(err);
	}
	return 0;
}

/* Only a vacant assembly is left of the session before, if there was one. */
static void begin(struct server *server, const struct next_session *next)
{
	const struct daemon before = server->assembly.daemon;

	*server = (struct server){
		.assembly = { .daemon = { .session = next->session,
					  .role = next->launch.role,
					  .policy = next->launch.draft_policy,
					  .overlay = before.overlay,
					  .fs = before.fs,
					  .sandbox = before.sandbox },
			      .layer_fd = -1 },
		.launch = next->launch,
		.linger = NO_LINGER,
		.spare = { .socket = NO_SPARE_SOCKET },
		.listen_fd = -1,
		.wake_fd = -1,
		.parting_fd = -1,
		.turn = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.drop_after = next->launch.draft_policy ? 0 : NEVER,
	};
	if (before.session) {
		session_close(before.session);
		(void)launch_redirect_stdio(next->session, &(struct error){ 0 });
	}
}

static int serve_session(struct server *server, int client_fd, int *signal_fd)
{
	const struct session *session = server->assembly.daemon.session;
	struct error err = { 0 };

	int r = open_for_clients(server, client_fd, signal_fd, &err);
	if (r == 0) {
		serve(server, *signal_fd);
		wind_down(server);
	}
	let_go(server);
	close_fd_at(&server->wake_fd);
	if (r < 0)
		(void)message_send_error(client_fd, &err);
	else if (server->launch.draft_policy && !server->withdrawn &&
		 session_sync(session, &err) < 0)
		server_log(&err);
	if (server->launch.role == DAEMON_RUNS)
		home_sweep(session->home_fd);
	return r;
}

int server_run(struct session *session, const struct daemon_launch *launch, int client_fd)
{
	/* Static, because the threads that served connections may still be on their way out. */
	static struct server server;
	struct next_session next = { session, *launch, client_fd };
	scoped_fd signal_fd = -1;
	int r;

	do {
		begin(&server, &next);
		r = serve_session(&server, next.client_fd, &signal_fd);
	} while (spare_await(&server, signal_fd, &next));

	assembly_close_layer(&server.assembly);
	assembly_close_sandbox(&server.assembly);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
