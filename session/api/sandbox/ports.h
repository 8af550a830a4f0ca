/* ports.h - where the host reaches a running session's servers. */
#pragma once

#include "policy/policy.h"
#include "session/state/session.h"

struct ports_result {
	struct net_publication items[NET_PORTS_MAX]; /* with the port that each really has */
	size_t count;
};

/* In the policy's order. A session has none unless it is running, or the caller has entered it. */
int api_ports(struct session *session, struct ports_result *result, struct error *err);
