/*
 * lookup.h - finding a name's real addresses with the host's resolver.
 *
 * getaddrinfo() cannot be interrupted, so it runs on a thread that nobody has to wait for. A burst
 * of connections to one name shares one lookup, as it would have in the program that makes them.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "policy/net/net.h"

enum {
	ADDRESSES_MAX = 16,
	LOOKUPS_KEPT = 32,
};

struct address_list {
	struct net_address items[ADDRESSES_MAX]; /* in the order to try them */
	size_t count;
};

/* Starts zeroed, with `lock` initialised. */
struct lookups {
	pthread_mutex_t lock;
	struct lookup *recent[LOOKUPS_KEPT];
	size_t oldest;
};

/* Gives up when the lookup is `patience_ms` old. -EHOSTUNREACH if the name has no address. */
int lookup_name(struct lookups *lookups, const char *name, int patience_ms, int cancel_fd,
		struct address_list *ret, struct error *err);

void lookups_free(struct lookups *lookups);
