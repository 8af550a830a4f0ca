/* egress.h - deciding on a connection that the session opens, making it, and relaying it. */
#pragma once

#include "sandbox/net/connection.h"
#include "sandbox/net/gateway.h"
#include "sandbox/net/lookup.h"
#include "sandbox/net/net.h"
#include "sandbox/net/proxy.h"

/* What all of these connections share. */
struct egress {
	const struct net_config *config;
	struct connections *connections;
	struct gateway *gateway;
	struct proxies proxies;
	struct lookups lookups;
};

/* Sees to it that the SYN gets an answer. `name` is what its address stands in for, or NULL. */
void egress_connect(struct egress *egress, const struct syn *syn, const char *name);
