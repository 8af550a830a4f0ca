/*
 * forward.h - ports carried between the host's loopback and the session's.
 *
 * A host port is listened on inside and leads to the host; a published one, the other way round.
 * Both work over IPv4 and IPv6.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include "sandbox/net/connection.h"
#include "sandbox/net/net.h"

struct forwards;

/* Starts with no ports. 0 or a negative errno. */
int forwards_open(const struct net_config *config, struct connections *connections,
		  struct forwards **ret);

/* Accepts NULL. The connections must have ended. */
void forwards_close(struct forwards *forwards);

/* Listens on the policy's ports, and on no others. */
int forwards_update(struct forwards *forwards, const struct net_policy *policy, struct error *err);

/* See net_published_port(). */
uint16_t forwards_find_published(struct forwards *forwards,
				 const struct net_publication *publication);

/* Readable when forwards_accept() has work. */
int forwards_fd(const struct forwards *forwards);
void forwards_accept(struct forwards *forwards);
