#include "sandbox/net/egress.h"

#include <string.h>
#include <utlist.h>

#include "policy/audit/audit.h"
#include "policy/policy.h"
#include "sandbox/net/dial.h"
#include "sandbox/net/secrets.h"

enum {
	LOOKUP_MS = 60000,
	LOOKUP_BEHIND_PROXY_MS = 2000, /* where often only the proxy can resolve names */
};

struct outbound {
	struct connection connection;
	struct egress *egress;
	struct syn syn;
	struct net_target target;
	struct net_rule_text label, rule; /* the target, and what allowed it, for the audit log */

	/*
	 * What the connection owes to the policy, and so loses with it: not what was approved just
	 * once. Its own thread changes them under the set's lock, together with the check, so that
	 * a change of policy comes either before the check or after the record of it.
	 */
	bool owes_target;
	struct address_list owed_addresses;
};

static const struct policy_terms *terms(const struct outbound *outbound)
{
	return policy_terms(outbound->egress->config->policy);
}

static bool is_allowed(const struct connection *connection, const struct net_policy *policy)
{
	const struct outbound *outbound = (const struct outbound *)connection;
	const struct address_list *owed = &outbound->owed_addresses;

	for (size_t i = 0; i < owed->count; i++)
		if (!net_policy_check_resolved(policy, &owed->items[i], outbound->target.port)
			     .allowed)
			return false;
	return !outbound->owes_target || net_policy_check(policy, &outbound->target).allowed;
}

static struct net_verdict check_target(struct outbound *outbound)
{
	scoped_lock(&outbound->connection.set->lock);
	struct net_verdict verdict = net_policy_check(&terms(outbound)->net, &outbound->target);

	outbound->owes_target = verdict.allowed;
	return verdict;
}

/* Keeps those that the name may lead to. */
static void check_addresses(struct outbound *outbound, const struct address_list *found)
{
	scoped_lock(&outbound->connection.set->lock);
	const struct net_policy *policy = &terms(outbound)->net;
	struct address_list *owed = &outbound->owed_addresses;

	owed->count = 0;
	for (size_t i = 0; i < found->count; i++)
		if (net_policy_check_resolved(policy, &found->items[i], outbound->target.port)
			    .allowed)
			owed->items[owed->count++] = found->items[i];
}

static struct net_rule_text describe(const struct net_target *target)
{
	struct net_rule rule = net_target_rule(target);

	return net_rule_format(&rule);
}

static void record(const struct outbound *outbound, struct audit_event event)
{
	audit_record(outbound->egress->config->audit, &event);
}

/* For what the policy refuses: -EACCES, on record, unless the user is asked and approves. */
static int appeal(const struct outbound *outbound, const char *target, const char *reason)
{
	const struct net_config *config = outbound->egress->config;

	if (terms(outbound)->ask &&
	    config->ask(config->context, target, outbound->connection.cancel_fd))
		return 0;
	record(outbound, (struct audit_event){ AUDIT_REFUSAL, target, "connect", reason });
	return -EACCES;
}

static int permit_target(struct outbound *outbound)
{
	struct net_verdict verdict = check_target(outbound);

	if (!verdict.allowed) {
		int r = appeal(outbound, outbound->label.text, verdict.reason.text);
		if (r < 0)
			return r;
		verdict = check_target(outbound);
	}
	outbound->rule =
		verdict.allowed ? verdict.reason : (struct net_rule_text){ "approved once" };
	return 0;
}

/* Narrows the addresses that a name has to those that it may lead to, if there are any. */
static int permit_addresses(struct outbound *outbound, struct address_list *addresses)
{
	check_addresses(outbound, addresses);
	if (outbound->owed_addresses.count > 0) {
		*addresses = outbound->owed_addresses;
		return 0;
	}

	struct net_target first = { .address = addresses->items[0], .port = outbound->target.port };
	char reason[2 * sizeof(first.name)];

	snprintf(reason, sizeof(reason), "%s leads to this %s address, which no rule names",
		 outbound->target.name, net_class_name(net_address_class(&first.address)));
	addresses->count = 1;
	int r = appeal(outbound, describe(&first).text, reason);
	if (r == 0)
		check_addresses(outbound, addresses);
	return r;
}

static int find_addresses(struct outbound *outbound, const struct net_target *target,
			  int patience_ms, struct address_list *ret, struct error *err)
{
	if (target->name[0])
		return lookup_name(&outbound->egress->lookups, target->name, patience_ms,
				   outbound->connection.cancel_fd, ret, err);
	*ret = (struct address_list){ { target->address }, 1 };
	return 0;
}

/* These return a socket, or a negative errno. */
static int dial_directly(struct outbound *outbound, const struct address_list *addresses,
			 uint16_t port, struct net_address *ret_address, struct error *err)
{
	size_t index = 0;
	int fd =
		dial_any(&(struct dial){ addresses, port, outbound->connection.cancel_fd }, &index);
	if (fd < 0)
		return error_set(err, fd, "connect: %m");

	*ret_address = addresses->items[index];
	return fd;
}

static int dial_through(struct outbound *outbound, const struct proxy *proxy,
			const struct net_target *target, struct net_address *ret_address,
			struct error *err)
{
	struct address_list addresses;

	int r = find_addresses(outbound, &proxy->server, LOOKUP_MS, &addresses, err);
	scoped_fd fd =
		r < 0 ? r
		      : dial_directly(outbound, &addresses, proxy->server.port, ret_address, err);
	if (fd < 0 || proxy_open_tunnel(proxy, fd, target, outbound->connection.cancel_fd, err) < 0)
		return error_wrap(err, "proxy %s", describe(&proxy->server).text);
	return take_fd(&fd);
}

/* Leaves `err` unset for a refusal, which is on record already. */
static int dial_target(struct outbound *outbound, struct net_address *ret_address,
		       struct error *err)
{
	struct net_target target = outbound->target;
	const struct proxy *proxy = proxies_choose(&outbound->egress->proxies, &target);
	struct address_list addresses;

	int r = find_addresses(outbound, &target, proxy ? LOOKUP_BEHIND_PROXY_MS : LOOKUP_MS,
			       &addresses, err);
	if (proxy && (r == -EHOSTUNREACH || r == -ETIMEDOUT))
		return dial_through(outbound, proxy, &target, ret_address, err);
	if (r < 0)
		return r;

	size_t found = addresses.count;
	r = target.name[0] ? permit_addresses(outbound, &addresses) : 0;
	if (r < 0)
		return r;
	if (!proxy || net_address_class(&addresses.items[0]) == NET_CLASS_LOOPBACK)
		return dial_directly(outbound, &addresses, target.port, ret_address, err);

	/* Proxies filter by name, but given this one they might pick an address that is refused. */
	if (addresses.count < found)
		target = (struct net_target){ .address = addresses.items[0], .port = target.port };
	return dial_through(outbound, proxy, &target, ret_address, err);
}

static int open_outside(struct outbound *outbound)
{
	struct error err = { 0 };
	struct net_address address;

	int r = permit_target(outbound);
	if (r < 0)
		return r;

	int fd = dial_target(outbound, &address, &err);
	struct net_address_text text =
		fd < 0 ? (struct net_address_text){ "" } : net_address_format(&address);
	if (fd >= 0 || (err.code && err.code != ECANCELED))
		record(outbound, (struct audit_event){ AUDIT_CONNECT, outbound->label.text,
						       fd < 0 ? err.message : text.text,
						       outbound->rule.text });
	return fd;
}

static void serve(struct connection *connection)
{
	struct outbound *outbound = (struct outbound *)connection;
	struct gateway *gateway = outbound->egress->gateway;

	scoped_fd outside_fd = open_outside(outbound);
	scoped_fd inside_fd = outside_fd < 0 ? -1 : gateway_accept(gateway, &outbound->syn);
	struct error err = { 0 };

	if (inside_fd < 0)
		gateway_refuse(gateway, &outbound->syn);
	else if (secrets_relay(outbound->egress->config->secrets, &outbound->target, inside_fd,
			       outside_fd, connection->cancel_fd, &err) < 0)
		record(outbound, (struct audit_event){ AUDIT_CONNECT, outbound->label.text,
						       err.message, outbound->rule.text });
}

static bool is_known(struct connections *set, const struct syn *syn)
{
	scoped_lock(&set->lock);
	const struct connection *connection;

	DL_FOREACH(set->list, connection)
		if (connection->serve == serve &&
		    syn_equal(&((const struct outbound *)connection)->syn, syn))
			return true;
	return false;
}

void egress_connect(struct egress *egress, const struct syn *syn, const char *name)
{
	if (is_known(egress->connections, syn))
		return;

	struct outbound *outbound = malloc(sizeof(*outbound));
	if (!outbound)
		return; /* the SYN will come again */

	*outbound = (struct outbound){
		.connection = { serve, is_allowed },
		.egress = egress,
		.syn = *syn,
		.target = { .address = syn->to.address, .port = syn->to.port },
	};
	snprintf(outbound->target.name, sizeof(outbound->target.name), "%s", name ?: "");
	outbound->label = describe(&outbound->target);

	if (connections_add(egress->connections, &outbound->connection) < 0) {
		record(outbound, (struct audit_event){ AUDIT_CONNECT, outbound->label.text,
						       "too many connections are open" });
		gateway_refuse(egress->gateway, syn);
		free(outbound);
	}
}
