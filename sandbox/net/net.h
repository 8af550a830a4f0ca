/*
 * net.h - a session's way to the network, as its daemon sees it.
 *
 * The session's namespace has no link to the host's. What the policy allows, the daemon connects
 * to itself, and relays. A session that may reach nothing has only the resolver, which refuses
 * and records each name; the gateway is made when the policy first needs it.
 *
 * Invariants
 *   NT1 No packet or query from the session leaves its namespaces.
 *   NT2 The address that was checked is the one connected to, unless an upstream proxy resolves it.
 *   NT3 Once net_apply_policy() returns, nothing passes on a connection that the policy refuses.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "policy/net/net.h"

struct audit;
struct net;
struct policy;
struct secrets;

/* All of it must outlive the handle. */
struct net_config {
	int resolver_fd; /* from net_inside_prepare() */
	const struct policy *policy;
	struct audit *audit;
	struct secrets *secrets;

	/* Under --ask: waits for the user's answer about HOST:PORT, or for cancel_fd to be
	 * readable. */
	bool (*ask)(void *context, const char *target, int cancel_fd);
	void *context;
};

/* Reads the proxy variables from the environment. */
int net_start(const struct net_config *config, struct net **ret, struct error *err);

/*
 * Call it after each change of the policy, from one thread at a time. Accepts NULL. It cuts what
 * is no longer allowed even if it then fails to open what is.
 */
int net_apply_policy(struct net *net, struct error *err);

/* Reads the proxy variables again. Accepts NULL. -EBUSY while there is a connection. */
int net_renew_proxies(struct net *net, struct error *err);

/* The port of the host's that one of the policy's publications has; 0 if it has none. */
uint16_t net_published_port(struct net *net, const struct net_publication *publication);

/* Accepts NULL. Call it once the session's processes have ended: it delivers what they sent. */
void net_stop(struct net *net);
