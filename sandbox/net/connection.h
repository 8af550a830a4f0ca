/*
 * connection.h - a session's open connections, each served by a thread of its own.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include <pthread.h>

#include "policy/net/net.h"

enum {
	CONNECTIONS_MAX = 4096, /* each takes a thread and three descriptors */
};

/* The start of a larger struct from malloc(), which is freed when serve() returns. */
struct connection {
	void (*serve)(struct connection *connection);

	/* Called with the set's lock held. */
	bool (*is_allowed)(const struct connection *connection, const struct net_policy *policy);

	int cancel_fd; /* see wait.h and relay.h */
	struct connections *set;
	bool cut;
	struct connection *prev, *next;
};

struct connections {
	pthread_mutex_t lock;
	pthread_cond_t one_ended;
	struct connection *list;
	size_t count, cut_count;
};

void connections_init(struct connections *set);

/* Takes a connection with both functions set, unless it returns a negative errno. */
int connections_add(struct connections *set, struct connection *connection);

/* Resets those that the policy does not allow, and waits until they are gone. */
void connections_enforce(struct connections *set, const struct net_policy *policy);

/* Lets all finish, waits for them, and frees the set. None may be added meanwhile. */
void connections_finish(struct connections *set);
