/*
 * proxy.h - the host's upstream HTTP proxy, as the usual variables describe it.
 *
 * Port 80 goes through http_proxy and every other through https_proxy; all_proxy stands in for
 * either, and no_proxy lists exceptions. Each is read in lower case first, then in upper.
 */
#pragma once

#include "base/buffer.h"
#include "policy/net/net.h"

struct proxy {
	struct net_target server;    /* with port 0 if there is no proxy */
	struct buffer authorization; /* a header line, or empty */
};

struct proxies {
	struct proxy http, https;
	char *exceptions;
};

/* Fills a zeroed struct. A proxy that cannot be used is an error: it is never bypassed. */
int proxies_read_environment(struct proxies *proxies, struct error *err);
void proxies_free(struct proxies *proxies);

/* NULL to connect directly. */
const struct proxy *proxies_choose(const struct proxies *proxies, const struct net_target *target);

/* Has the proxy that `fd` is connected to open a tunnel. Reads nothing that comes through it. */
int proxy_open_tunnel(const struct proxy *proxy, int fd, const struct net_target *target,
		      int cancel_fd, struct error *err);
