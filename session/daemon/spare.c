#include "session/daemon/spare.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/clock.h"
#include "git/base/base.h"
#include "policy/compose/edit.h"
#include "policy/compose/grants.h"
#include "session/control/context.h"
#include "session/control/socket.h"
#include "session/daemon/server.h"
#include "session/state/files.h"

/* Taking more out of the kernel's cache would take longer than starting a daemon. */
#define TOUCHES_MAX 20000

#define CLIENT_PATIENCE_S 10

/* SPARE1 */
static bool policy_allows_it(const struct policy *policy)
{
	const struct policy_terms *terms = policy_terms(policy);
	const struct policy_limits *limits = &terms->limits;
	scoped_free struct grant *grants = NULL;
	size_t count = 0;

	if (terms->root || terms->ask || terms->ssh_agent || terms->sockets.count > 0 ||
	    terms->devices.count > 0 || terms->net.secret_count > 0 ||
	    terms->net.publication_count > 0 || limits->memory_bytes || limits->pids ||
	    limits->millicpus)
		return false;
	return policy_grants(policy, &grants, &count, &(struct error){ 0 }) == 0 && count == 0;
}

void spare_offer(struct server *server)
{
	const struct daemon *daemon = &server->assembly.daemon;
	struct spare *spare = &server->spare;

	if (!server->linger.time_ms || server->spawned == 0 || server->stopping ||
	    server->retiring || policy_terms(daemon->policy) != spare->first_terms ||
	    !policy_allows_it(daemon->policy) ||
	    overlay_count_touches(daemon->overlay) > TOUCHES_MAX)
		return;
	if (spare_listen(daemon->session, spare_key(daemon->policy, server->linger.context),
			 &spare->socket, &(struct error){ 0 }) < 0)
		spare_socket_close(&spare->socket);
}

/*
 * A held base is shown through nodes that look like the host's. And a command can change the
 * limits of init, from which later ones would have them.
 */
static bool can_be_vacated(const struct server *server)
{
	const struct daemon *daemon = &server->assembly.daemon;

	return server->spare.socket.fd >= 0 && !spare_is_dismissed(&server->spare.socket) &&
	       !git_base_is_held(daemon->overlay) &&
	       context_of_process(sandbox_init_pid(daemon->sandbox)) ==
		       context_of_process(getpid());
}

void spare_close_layer(struct server *server)
{
	if (!can_be_vacated(server))
		assembly_close_layer(&server->assembly);
	else if (assembly_vacate(&server->assembly))
		return;
	spare_socket_close(&server->spare.socket); /* SPARE3 */
}

/* ---- Waiting ---- */

static bool is_told_to_end(int signal_fd)
{
	struct signalfd_siginfo info;

	return read(signal_fd, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGIO;
}

static bool await_client(const struct server *server, int signal_fd)
{
	const struct spare_socket *socket = &server->spare.socket;
	const int64_t end_ns = deadline_after_ms(server->linger.time_ms);
	struct sandbox *sandbox = server->assembly.daemon.sandbox;
	struct pollfd events[] = {
		{ .fd = signal_fd, .events = POLLIN },
		{ .fd = sandbox_exit_fd(sandbox), .events = POLLIN },
		{ .fd = socket->fd, .events = POLLIN },
	};

	(void)fcntl(socket->dir_fd, F_NOTIFY, DN_DELETE | DN_MULTISHOT);
	while (!spare_is_dismissed(socket)) {
		const int64_t left_ms = (end_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;

		if (left_ms <= 0)
			return false;
		if (poll(events, ARRAY_SIZE(events), (int)MIN(left_ms, INT_MAX)) <= 0)
			continue;
		if ((events[0].revents && is_told_to_end(signal_fd)) ||
		    (events[1].revents &&
		     sandbox_next_exit(sandbox, &(struct sandbox_exit){ 0 }) < 0))
			return false;
		if (events[2].revents)
			return true;
	}
	return false;
}

/* SPARE2 */
static int take_draft(const struct daemon *daemon, uint64_t context, struct message *request,
		      struct session **ret, struct error *err)
{
	const struct fields *fields = &request->fields;
	scoped_session *draft = NULL;
	scoped_policy *policy = NULL;

	if (request->fd_count != 1 || fields_number(fields, "context") != context)
		return error_set(err, ESTALE, "the daemon was started in another context");
	if (context_take_environment(fields, err) < 0 ||
	    session_open_draft(daemon->session->home_fd, fields_string(fields, "id") ?: "", &draft,
			       err) < 0 ||
	    session_load_policy(draft, &policy, err) < 0)
		return error_result(err);
	if (!policy_equal(policy, daemon->policy))
		return error_set(err, ESTALE, "the daemon has another policy");
	draft->lock_fd = take_fd(&request->fds[0]);
	*ret = take_ptr(draft);
	return 0;
}

static int negotiate(const struct server *server, int fd, struct next_session *ret,
		     struct error *err)
{
	const struct daemon *daemon = &server->assembly.daemon;
	struct pollfd arrival = { fd, POLLIN };
	scoped_message request = { 0 };

	if (control_check_peer(fd, sandbox_user_namespace_fd(daemon->sandbox), err) < 0 ||
	    message_send(fd, &(struct message){ 0 }, err) < 0)
		return error_result(err);
	if (TEMP_FAILURE_RETRY(poll(&arrival, 1, CLIENT_PATIENCE_S * 1000)) <= 0)
		return error_set(err, ETIMEDOUT, "the daemon has waited too long");
	if (message_receive(fd, &request, err) < 0 ||
	    take_draft(daemon, server->linger.context, &request, &ret->session, err) < 0)
		return error_result(err);

	ret->launch = (struct daemon_launch){ DAEMON_RUNS, daemon->policy,
					      fields_number(&request.fields, "remove") };

	/* If the client has gone, the session ends as it would under a new daemon. */
	(void)message_send(fd, &(struct message){ 0 }, err);
	return 0;
}

bool spare_await(struct server *server, int signal_fd, struct next_session *ret)
{
	struct spare_socket *socket = &server->spare.socket;
	struct error err = { 0 };
	scoped_fd fd = -1;

	if (socket->fd >= 0 && await_client(server, signal_fd))
		fd = accept4(socket->fd, NULL, NULL, SOCK_CLOEXEC);
	spare_socket_close(socket);
	if (fd < 0)
		return false;
	if (negotiate(server, fd, ret, &err) < 0) {
		(void)message_send_error(fd, &err);
		return false;
	}
	ret->client_fd = take_fd(&fd);
	return true;
}
