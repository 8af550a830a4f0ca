/* Accepting the daemon's clients, and passing their requests to the services. */
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

#include "base/clock.h"
#include "overlay/amend/amend.h"
#include "session/control/socket.h"
#include "session/daemon/server.h"

/* Each running command has one, and each takes a thread. */
#define CLIENTS_MAX 4096

/* For clients to collect their commands' exits after a stop. A suspended one never does. */
#define GRACE_NS (2 * NS_PER_SECOND)

#define ACCEPT_RETRY_US 100000

int daemon_fail_not_running(const struct daemon *daemon, struct error *err)
{
	return error_set(err, ESRCH, "session '%s' is not running", daemon->session->name);
}

static int handle(const struct daemon_call *call, size_t service,
		  const struct daemon_request *known, struct error *err)
{
	struct server *server = call->client->server;

	if (!assembly_has(&server->assembly, service))
		return daemon_fail_not_running(call->daemon, err);
	if (!known->passive)
		linger_rouse_fs(server, false);
	return known->handle(call, err);
}

/* With nothing running, it makes way for another version, whose client then finds no daemon. */
static bool makes_way(struct server *server)
{
	scoped_lock(&server->lock);

	if (server->running > 0 || server->started)
		return false;
	server->retiring = true;
	return true;
}

static int dispatch(struct client *client, struct message *request, struct message *reply,
		    struct error *err)
{
	struct assembly *assembly = &client->server->assembly;
	const char *name = fields_string(&request->fields, "request");

	if (!name)
		return error_set(err, EPROTO, "a control message names no request");

	for (size_t i = 0; daemon_services[i]; i++) {
		const struct daemon_call call = { &assembly->daemon, assembly->states[i], request,
						  reply, client };

		for (const struct daemon_request *known = daemon_services[i]->requests;
		     known && known->name; known++)
			if (strcmp(known->name, name) == 0)
				return handle(&call, i, known, err);
	}
	error_because(err, "daemon_version");
	return error_set(err, EOPNOTSUPP,
			 "the session's daemon, version " SCRATCHFS_VERSION
			 ", does not know the request '%s'",
			 name);
}

/* Fails when the connection is of no more use. */
static int answer_one(struct client *client)
{
	scoped_message request = { 0 };
	scoped_message reply = { 0 };
	struct error err = { 0 };

	int r = message_receive(client->fd, &request, &err);
	if (r == -EPROTONOSUPPORT && makes_way(client->server))
		return r;
	if (r < 0) {
		if (r != -ECONNRESET)
			(void)message_send_error(client->fd, &err);
		return r;
	}
	if (dispatch(client, &request, &reply, &err) < 0)
		return message_send_error(client->fd, &err);
	return message_send(client->fd, &reply, &err);
}

static void stop_holding(struct client *client)
{
	struct server *server = client->server;
	scoped_lock(&server->lock);

	client->frozen_count = 0;
	if (client->holds_daemon)
		server->holders--;
	else if (!client->left)
		server->watchers--;
	client->holds_daemon = false;
	client->left = true;
	server_review(server);
}

void client_watch(struct client *client)
{
	struct server *server = client->server;
	scoped_lock(&server->lock);

	server->holders -= client->holds_daemon;
	server->watchers += client->holds_daemon;
	client->holds_daemon = false;
	server_review(server);
}

void client_leave(struct client *client)
{
	struct daemon *daemon = &client->server->assembly.daemon;

	for (; client->pauses > 0; client->pauses--)
		overlay_resume_host(daemon->overlay);
	for (size_t i = 0; i < client->frozen_count; i++)
		store_thaw(daemon->store, client->frozen[i]);
	if (client->task)
		tasks_release(client->server, take_ptr(client->task));
	stop_holding(client);
	linger_rest(client->server);
}

static void client_free(struct client *client)
{
	struct server *server = client->server;
	scoped_lock(&server->lock);

	DL_DELETE(server->clients, client);
	(void)close(client->fd);
	free(client->frozen);
	free(client);
	pthread_cond_broadcast(&server->changed);
}

static void *serve_client(void *context)
{
	struct client *client = context;

	while (!client->left && answer_one(client) == 0)
		;
	client_leave(client);
	client_free(client);
	return NULL;
}

/* Takes the descriptor if it succeeds. -ECONNRESET tells the client that there is no daemon. */
static int admit(struct server *server, int fd, bool is_first, struct error *err)
{
	scoped_free struct client *client = malloc(sizeof(*client));
	scoped_lock(&server->lock);
	pthread_t thread;

	if (!client)
		return error_no_memory(err);
	if (server->closed)
		return error_set(err, ECONNRESET, "the session's daemon has gone");
	if (server->holders >= CLIENTS_MAX)
		return error_set(err, EMFILE, "a session takes at most %d commands at once",
				 CLIENTS_MAX);

	*client = (struct client){ .server = server,
				   .fd = fd,
				   .holds_daemon = true,
				   .may_run = is_first,
				   .seen_after = NEVER };
	DL_APPEND(server->clients, client);
	int r = pthread_create(&thread, NULL, serve_client, client);
	if (r != 0) {
		DL_DELETE(server->clients, client);
		return error_set(err, r, "start a thread in the session's daemon: %m");
	}
	(void)pthread_detach(thread);
	server->holders++;
	client = NULL;
	return 0;
}

/* Ends when the listening socket is shut down. */
static void *accept_clients(void *context)
{
	struct server *server = context;
	const struct sandbox *sandbox = server->assembly.daemon.sandbox;
	const int inside_fd = sandbox ? sandbox_user_namespace_fd(sandbox) : -1;

	for (;;) {
		scoped_fd fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC);
		struct error err = { 0 };

		if (fd < 0 && errno == EINVAL)
			return NULL;
		linger_check_layer(server);
		if (fd < 0)
			(void)usleep(ACCEPT_RETRY_US);
		else if (control_check_peer(fd, inside_fd, &err) < 0 ||
			 admit(server, fd, false, &err) < 0)
			(void)message_send_error(fd, &err);
		else
			(void)take_fd(&fd);
	}
}

int clients_start(struct server *server, int first_fd, struct error *err)
{
	scoped_message ready = { 0 };

	/* If that client has died, its connection's thread finds out. */
	server_describe(server, &ready.fields);
	(void)message_send(first_fd, &ready, err);

	/* Until the first client is in, one that came and went would close the daemon. */
	server->holders = 1;
	int r = server->listen_fd < 0
			? 0
			: pthread_create(&server->acceptor, NULL, accept_clients, server);
	if (r != 0)
		return error_set(err, r, "start a thread in the session's daemon: %m");

	if (admit(server, first_fd, true, err) < 0) {
		(void)message_send_error(first_fd, err);
		(void)close(first_fd);
	}

	scoped_lock(&server->lock);
	server->holders--;
	server_review(server);
	return 0;
}

void clients_drain(struct server *server)
{
	struct timespec end = timespec_from_ns(clock_ns(CLOCK_MONOTONIC) + GRACE_NS);
	const struct client *client;

	if (server->listen_fd >= 0)
		(void)pthread_join(server->acceptor, NULL);

	scoped_lock(&server->lock);
	DL_FOREACH(server->clients, client)
		if (!client->holds_daemon && !client->left)
			(void)shutdown(client->fd, SHUT_RD);
	while (server->clients &&
	       pthread_cond_clockwait(&server->changed, &server->lock, CLOCK_MONOTONIC, &end) == 0)
		;

	DL_FOREACH(server->clients, client)
		if (client->frozen_count == 0) /* DAEMON3 */
			(void)shutdown(client->fd, SHUT_RD);
	while (server->clients)
		pthread_cond_wait(&server->changed, &server->lock);
}
