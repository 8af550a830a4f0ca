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
#include "sandbox/net/secrets.h"

enum {
	EXHAUSTED_PAUSE_MS = 10,
	FREE_PORT_ATTEMPTS = 16,
};

enum forward_kind {
	FORWARD_HOST_PORT,
	FORWARD_PUBLISHED,
};

struct forward {
	enum forward_kind kind;
	uint16_t from; /* the port to listen on; 0 for any that is free */
	uint16_t to;
};

struct forward_listener {
	struct forward forward;
	uint16_t port;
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

static struct forward forward_of_publication(const struct net_publication *publication)
{
	return (struct forward){ FORWARD_PUBLISHED, publication->host, publication->inner };
}

static bool forward_equal(struct forward a, struct forward b)
{
	return a.kind == b.kind && a.from == b.from && a.to == b.to;
}

static bool policy_has(const struct net_policy *policy, struct forward forward)
{
	if (forward.kind == FORWARD_HOST_PORT)
		return net_policy_has_host_port(policy, forward.to);
	for (size_t i = 0; i < policy->publication_count; i++)
		if (forward_equal(forward_of_publication(&policy->publications[i]), forward))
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
	const struct dial dial = { &loopback, forwarded->forward.to, connection->cancel_fd,
				   published ? open_inside : NULL, forwards };
	const struct net_target target = { "localhost", .port = dial.port };
	struct error err = { 0 };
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
	else if (secrets_relay(forwards->config->secrets, &target, accepted_fd, dialled_fd,
			       connection->cancel_fd, &err) < 0)
		record_host_port(forwards->config->audit, dial.port, err.message);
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

/* Returns the socket or a negative errno, and sets the listener's port if that was 0. */
static int listen_on(struct forwards *forwards, struct forward_listener *listener,
		     const struct net_address *address)
{
	scoped_fd fd = listener->forward.kind == FORWARD_PUBLISHED
			       ? socket_open_stream(address)
			       : socket_stock_take(&forwards->stock);
	struct epoll_event event = { EPOLLIN, { .fd = fd } };
	union socket_address bound = { 0 };

	int r = fd < 0 ? fd : endpoint_listen(fd, &(struct endpoint){ *address, listener->port });
	if (r < 0)
		return r;
	if (getsockname(fd, &bound.any, &(socklen_t){ sizeof(bound) }) < 0 ||
	    epoll_ctl(forwards->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return negative_errno();
	listener->port = endpoint_from_socket(&bound.any).port;
	return take_fd(&fd);
}

static void close_listener(struct forwards *forwards, struct forward_listener *listener)
{
	for (size_t i = 0; i < ARRAY_SIZE(listener->fds); i++) {
		(void)epoll_ctl(forwards->epoll_fd, EPOLL_CTL_DEL, listener->fds[i], NULL);
		close_fd_at(&listener->fds[i]);
	}
}

static int open_listener(struct forwards *forwards, struct forward forward,
			 struct forward_listener *ret)
{
	*ret = (struct forward_listener){ forward, forward.from };
	ret->fds[0] = listen_on(forwards, ret, &LOOPBACK_V4);
	ret->fds[1] = listen_on(forwards, ret, &LOOPBACK_V6);

	/* IPv6 may be missing, but another server on it would get some of the clients. */
	int r = ret->fds[1] == -EADDRINUSE ? -EADDRINUSE : ret->fds[0];
	if (r >= 0)
		return 0;
	close_listener(forwards, ret);
	return r;
}

static int explain_failure(struct forward forward, int code, struct error *err)
{
	if (forward.kind == FORWARD_HOST_PORT)
		return error_set(err, code, "listen in the session for host port %u: %m",
				 forward.to);
	if (code == -EADDRINUSE)
		error_because(err, "published_port_taken");
	if (code == -EACCES)
		error_because(err, "published_port_low");
	return error_set(err, code, "publish on port %u of the host's loopback: %m", forward.from);
}

static int add_listener(struct forwards *forwards, struct forward forward, struct error *err)
{
	for (size_t i = 0; i < forwards->count; i++) {
		const struct forward other = forwards->listeners[i].forward;

		if (forward_equal(other, forward))
			return 0;
		if (other.kind == forward.kind ||
		    (other.to != forward.to && other.from != forward.from))
			continue;
		error_because(err, "ports_loop");
		return error_set(err, ELOOP, "port %u is both a host port and published",
				 other.to == forward.to ? other.to : other.from);
	}
	if (forwards->count == ARRAY_SIZE(forwards->listeners))
		return error_set(err, E2BIG, "more than %zu ports are forwarded", forwards->count);

	/* A port that is free for IPv4 need not be for IPv6. */
	int r = -EADDRINUSE;
	for (int left = forward.from ? 1 : FREE_PORT_ATTEMPTS; r == -EADDRINUSE && left > 0; left--)
		r = open_listener(forwards, forward, &forwards->listeners[forwards->count]);
	if (r < 0)
		return explain_failure(forward, r, err);
	forwards->count++;
	return 0;
}

uint16_t forwards_find_published(struct forwards *forwards,
				 const struct net_publication *publication)
{
	scoped_lock(&forwards->lock);

	for (size_t i = 0; i < forwards->count; i++)
		if (forward_equal(forwards->listeners[i].forward,
				  forward_of_publication(publication)))
			return forwards->listeners[i].port;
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
				 (struct forward){ FORWARD_HOST_PORT, policy->host_ports[i],
						   policy->host_ports[i] },
				 err);
	for (size_t i = 0; r == 0 && i < policy->publication_count; i++)
		r = add_listener(forwards, forward_of_publication(&policy->publications[i]), err);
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
