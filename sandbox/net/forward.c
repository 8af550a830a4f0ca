#include "sandbox/net/forward.h"

#include <poll.h>
#include <sys/epoll.h>

#include "base/array.h"
#include "base/scope.h"
#include "policy/audit/audit.h"
#include "sandbox/net/addresses.h"
#include "sandbox/net/dial.h"
#include "sandbox/net/endpoint.h"
#include "sandbox/net/namespace.h"
#include "sandbox/net/relay.h"

enum {
	EXHAUSTED_PAUSE_MS = 10,
};

enum forward_kind {
	FORWARD_HOST_PORT,
	FORWARD_PUBLISHED,
};

struct forward {
	enum forward_kind kind;
	uint16_t port;
};

struct forward_listener {
	struct forward forward;
	int fds[2]; /* for IPv4, and for IPv6 or -1 */
};

struct forwards {
	const struct net_config *config;
	struct connections *connections;
	int epoll_fd;

	pthread_mutex_t lock; /* of the rest */
	struct socket_stock stock;
	struct forward_listener listeners[2 * NET_PORTS_MAX];
	size_t count;
};

struct forwarded {
	struct connection connection;
	struct forwards *forwards;
	struct forward forward;
	int accepted_fd;
};

static bool policy_has(const struct net_policy *policy, struct forward forward)
{
	bool published = forward.kind == FORWARD_PUBLISHED;
	const uint16_t *ports = published ? policy->published_ports : policy->host_ports;
	size_t count = published ? policy->published_port_count : policy->host_port_count;

	for (size_t i = 0; i < count; i++)
		if (ports[i] == forward.port)
			return true;
	return false;
}

static bool is_allowed(const struct connection *connection, const struct net_policy *policy)
{
	return policy_has(policy, ((const struct forwarded *)connection)->forward);
}

static int open_inside(void *context)
{
	struct forwards *forwards = context;
	scoped_lock(&forwards->lock);

	return socket_stock_take(&forwards->stock);
}

static void record_host_port(struct audit *audit, uint16_t port, const char *outcome)
{
	char target[sizeof("localhost:65535")];

	snprintf(target, sizeof(target), "localhost:%u", port);
	audit_record(audit, &(struct audit_event){ AUDIT_CONNECT, target, outcome, "--host-port" });
}

static void serve(struct connection *connection)
{
	struct forwarded *forwarded = (struct forwarded *)connection;
	struct forwards *forwards = forwarded->forwards;
	bool published = forwarded->forward.kind == FORWARD_PUBLISHED;
	const struct address_list loopback = { { LOOPBACK_V4, LOOPBACK_V6 }, 2 };
	const struct dial dial = { &loopback, forwarded->forward.port, connection->cancel_fd,
				   published ? open_inside : NULL, forwards };
	size_t index = 0;

	scoped_fd accepted_fd = forwarded->accepted_fd;
	scoped_fd dialled_fd = dial_any(&dial, &index);
	struct net_address_text address = net_address_format(&loopback.items[index]);
	if (!published)
		record_host_port(forwards->config->audit, dial.port,
				 dialled_fd < 0 ? "nothing listens there" : address.text);

	if (dialled_fd < 0)
		socket_abort(accepted_fd);
	else if (published)
		net_relay_run(dialled_fd, accepted_fd, connection->cancel_fd);
	else
		net_relay_run(accepted_fd, dialled_fd, connection->cancel_fd);
}

static void accept_one(struct forwards *forwards, struct forward forward, int listener_fd)
{
	scoped_fd fd = accept4(listener_fd, NULL, NULL, ENDPOINT_SOCKET_FLAGS);
	if (fd < 0) {
		if (errno != EAGAIN)
			(void)poll(NULL, 0, EXHAUSTED_PAUSE_MS); /* the listener stays readable */
		return;
	}

	struct forwarded *forwarded = malloc(sizeof(*forwarded));
	if (forwarded) {
		*forwarded = (struct forwarded){ { serve, is_allowed }, forwards, forward, fd };
		if (connections_add(forwards->connections, &forwarded->connection) == 0) {
			(void)take_fd(&fd);
			return;
		}
	}
	free(forwarded);
	socket_abort(fd);
}

int forwards_fd(const struct forwards *forwards)
{
	return forwards->epoll_fd;
}

void forwards_accept(struct forwards *forwards)
{
	scoped_lock(&forwards->lock);
	struct epoll_event event;

	if (epoll_wait(forwards->epoll_fd, &event, 1, 0) != 1)
		return;
	for (size_t i = 0; i < forwards->count; i++) {
		const struct forward_listener *listener = &forwards->listeners[i];

		if (listener->fds[0] == event.data.fd || listener->fds[1] == event.data.fd)
			accept_one(forwards, listener->forward, event.data.fd);
	}
}

/* Returns the socket or a negative errno. */
static int listen_on(struct forwards *forwards, struct forward forward,
		     const struct net_address *address)
{
	scoped_fd fd = forward.kind == FORWARD_PUBLISHED ? socket_open_stream(address)
							 : socket_stock_take(&forwards->stock);
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	int r = fd < 0 ? fd : endpoint_listen(fd, &(struct endpoint){ *address, forward.port });
	if (r == 0 && epoll_ctl(forwards->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		r = negative_errno();
	return r < 0 ? r : take_fd(&fd);
}

static void close_listener(struct forwards *forwards, struct forward_listener *listener)
{
	for (size_t i = 0; i < ARRAY_SIZE(listener->fds); i++) {
		(void)epoll_ctl(forwards->epoll_fd, EPOLL_CTL_DEL, listener->fds[i], NULL);
		close_fd_at(&listener->fds[i]);
	}
}

static int explain_failure(struct forward forward, int code, struct error *err)
{
	if (forward.kind == FORWARD_HOST_PORT)
		return error_set(err, code, "--host-port %u: listen in the session: %m",
				 forward.port);
	if (code == -EADDRINUSE)
		err->hint = "stop what listens on that port of the host, or use another port";
	if (code == -EACCES)
		err->hint = "only root may listen on the host's low ports: use one from 1024 up";
	return error_set(err, code, "--publish %u: listen on the host's loopback: %m",
			 forward.port);
}

static int add_listener(struct forwards *forwards, struct forward forward, struct error *err)
{
	for (size_t i = 0; i < forwards->count; i++) {
		if (forwards->listeners[i].forward.port != forward.port)
			continue;
		if (forwards->listeners[i].forward.kind == forward.kind)
			return 0;
		err->hint = "each would lead to the other: keep only one";
		return error_set(err, ELOOP, "port %u has both --host-port and --publish",
				 forward.port);
	}
	if (forwards->count == ARRAY_SIZE(forwards->listeners))
		return error_set(err, E2BIG, "more than %zu ports are forwarded", forwards->count);

	struct forward_listener listener = { forward,
					     { listen_on(forwards, forward, &LOOPBACK_V4),
					       listen_on(forwards, forward, &LOOPBACK_V6) } };

	/* IPv6 may be missing, but another server on it would get some of the clients. */
	int r = listener.fds[1] == -EADDRINUSE ? -EADDRINUSE : listener.fds[0];
	if (r < 0) {
		close_listener(forwards, &listener);
		return explain_failure(forward, r, err);
	}
	forwards->listeners[forwards->count++] = listener;
	return 0;
}

int forwards_update(struct forwards *forwards, const struct net_policy *policy, struct error *err)
{
	scoped_lock(&forwards->lock);
	int r = 0;

	for (size_t i = forwards->count; i-- > 0;) {
		if (policy_has(policy, forwards->listeners[i].forward))
			continue;
		close_listener(forwards, &forwards->listeners[i]);
		forwards->listeners[i] = forwards->listeners[--forwards->count];
	}
	for (size_t i = 0; r == 0 && i < policy->host_port_count; i++)
		r = add_listener(forwards,
				 (struct forward){ FORWARD_HOST_PORT, policy->host_ports[i] }, err);
	for (size_t i = 0; r == 0 && i < policy->published_port_count; i++)
		r = add_listener(forwards,
				 (struct forward){ FORWARD_PUBLISHED, policy->published_ports[i] },
				 err);
	return r;
}

int forwards_open(const struct net_config *config, struct connections *connections,
		  struct forwards **ret)
{
	scoped_fd epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		return negative_errno();

	*ret = malloc(sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	**ret = (struct forwards){ config, connections, take_fd(&epoll_fd),
				   PTHREAD_MUTEX_INITIALIZER, .stock = { config->resolver_fd } };
	return 0;
}

void forwards_close(struct forwards *forwards)
{
	if (!forwards)
		return;
	for (size_t i = 0; i < forwards->count; i++)
		close_listener(forwards, &forwards->listeners[i]);
	socket_stock_free(&forwards->stock);
	close_fd_at(&forwards->epoll_fd);
	pthread_mutex_destroy(&forwards->lock);
	free(forwards);
}
