/* One thread waits for queries, SYNs and forwarded connections, and never for anything else. */
#include "sandbox/net/net.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "sandbox/net/addresses.h"
#include "sandbox/net/dns.h"
#include "sandbox/net/egress.h"
#include "sandbox/net/forward.h"
#include "sandbox/net/stand_in.h"
#include "sandbox/net/wait.h"

struct net {
	struct net_config config;
	struct connections connections;
	struct forwards *forwards;
	struct egress egress;
	atomic_bool has_gateway; /* publishes `egress` */

	pthread_t thread;
	bool has_thread;
	int wake_fd;
	atomic_bool stopping;
	struct stand_ins stand_ins; /* the thread's own */
};

static bool is_own_name(const char *name)
{
	struct utsname system;

	return strcmp(name, "localhost") == 0 || net_name_is_beneath(name, "localhost") ||
	       (uname(&system) == 0 && net_name_is_machine(name, strlen(name), system.nodename));
}

/* Under --ask every name exists: the question comes with the connection, which knows the port. */
static bool resolve(struct net *net, const struct dns_message *query, struct net_address *ret)
{
	const struct policy_terms *terms = policy_terms(net->config.policy);

	if (is_own_name(query->name)) {
		*ret = LOOPBACK_V4;
		return true;
	}
	if (terms->ask || net_policy_knows(&terms->net, query->name))
		return stand_ins_get(&net->stand_ins, query->name, ret) == 0;

	if (query->type == ns_t_a)
		audit_record(net->config.audit,
			     &(struct audit_event){ AUDIT_REFUSAL, query->name, "connect",
						    "no rule allows it" });
	return false;
}

static void answer_query(struct net *net)
{
	struct dns_message message;
	struct net_address address;
	union socket_address client;
	int fd = net->config.resolver_fd;

	ssize_t size = recvfrom(fd, message.bytes, sizeof(message.bytes), 0, &client.any,
				&(socklen_t){ sizeof(client) });
	message.size = size < 0 ? 0 : (size_t)size;
	if (dns_parse(&message) < 0)
		return;

	dns_answer(&message, message.name[0] && resolve(net, &message, &address) ? &address : NULL);
	(void)sendto(fd, message.bytes, message.size, 0, &client.any, sizeof(client.v4));
}

static void take_syn(struct net *net)
{
	struct syn syn;

	if (gateway_next(net->egress.gateway, &syn))
		egress_connect(&net->egress, &syn,
			       stand_ins_find(&net->stand_ins, &syn.to.address));
}

static void *dispatch(void *argument)
{
	struct net *net = argument;

	while (!net->stopping) {
		struct pollfd fds[] = {
			{ net->wake_fd, POLLIN },
			{ net->config.resolver_fd, POLLIN },
			{ forwards_fd(net->forwards), POLLIN },
			{ net->has_gateway ? gateway_fd(net->egress.gateway) : -1, POLLIN },
		};

		if (wait_for_any(fds, ARRAY_SIZE(fds), INT64_MAX) == -ECANCELED)
			(void)eventfd_read(net->wake_fd, &(eventfd_t){ 0 });
		if (fds[1].revents)
			answer_query(net);
		if (fds[2].revents)
			forwards_accept(net->forwards);
		if (fds[3].revents)
			take_syn(net);
	}
	return NULL;
}

static int open_gateway(struct net *net, struct error *err)
{
	int r = proxies_read_environment(&net->egress.proxies, err);
	if (r == 0)
		r = gateway_open(net->config.resolver_fd, &net->egress.gateway, err);
	if (r < 0) {
		proxies_free(&net->egress.proxies);
		return error_wrap(err, "open the way to the network");
	}
	net->has_gateway = true;
	(void)eventfd_write(net->wake_fd, 1);
	return 0;
}

int net_apply_policy(struct net *net, struct error *err)
{
	if (!net)
		return 0;

	const struct policy_terms *terms = policy_terms(net->config.policy);
	bool needs_gateway = terms->ask || terms->net.mode != NET_NONE || terms->net.rule_count > 0;

	int r = forwards_update(net->forwards, &terms->net, err);
	connections_enforce(&net->connections, &terms->net);
	if (r == 0 && needs_gateway && !net->has_gateway)
		r = open_gateway(net, err);
	return r;
}

int net_renew_proxies(struct net *net, struct error *err)
{
	if (!net || !net->has_gateway)
		return 0;

	scoped(proxies_free) struct proxies proxies = { 0 };
	if (proxies_read_environment(&proxies, err) < 0)
		return error_result(err);

	scoped_lock(&net->connections.lock);
	if (net->connections.count > 0)
		return error_set(err, EBUSY, "a connection is still open");
	proxies_free(&net->egress.proxies);
	net->egress.proxies = proxies;
	proxies = (struct proxies){ 0 };
	return 0;
}

uint16_t net_published_port(struct net *net, const struct net_publication *publication)
{
	return forwards_find_published(net->forwards, publication);
}

static int start(struct net *net, struct error *err)
{
	net->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int r = net->wake_fd < 0 ? negative_errno()
				 : forwards_open(&net->config, &net->connections, &net->forwards);
	if (r == 0)
		r = thread_start(&net->thread, dispatch, net);
	if (r < 0)
		return error_set(err, r, "start the session's network: %m");

	net->has_thread = true;
	return net_apply_policy(net, err);
}

int net_start(const struct net_config *config, struct net **ret, struct error *err)
{
	struct net *net = calloc(1, sizeof(*net));
	if (!net)
		return error_no_memory(err);

	net->config = *config;
	connections_init(&net->connections);
	net->egress = (struct egress){ &net->config, &net->connections,
				       .lookups = { PTHREAD_MUTEX_INITIALIZER } };

	int r = start(net, err);
	if (r < 0) {
		net_stop(net);
		return r;
	}
	*ret = net;
	return 0;
}

void net_stop(struct net *net)
{
	if (!net)
		return;
	if (net->has_thread) {
		net->stopping = true;
		(void)eventfd_write(net->wake_fd, 1);
		pthread_join(net->thread, NULL);
	}
	connections_finish(&net->connections);

	forwards_close(net->forwards);
	gateway_close(net->egress.gateway);
	proxies_free(&net->egress.proxies);
	lookups_free(&net->egress.lookups);
	stand_ins_free(&net->stand_ins);
	close_fd_at(&net->wake_fd);
	free(net);
}
