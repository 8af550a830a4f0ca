/*
 * secrets.h - keys that a session uses and never holds.
 *
 * Commands get a placeholder. A connection to a secret's host is checked and made like any other,
 * and then both of its sockets go to a helper, which ends TLS and puts the value into requests:
 * see sandbox/secrets/exchange.h. The helper starts with the first value, so a session that has
 * none loads no TLS library.
 *
 * Threads: any call from any thread.
 */
#pragma once

#include "base/buffer.h"
#include "policy/net/net.h"

#define SECRETS_HELPER "scratchfs-secrets"

/* A shorter value is easily guessed, and occurs in other data by chance: it is not masked. */
#define SECRET_DISTINCT_BYTES 6

/* The descriptors of a PACKET_CONNECTION, whose text is the target. */
enum handover_fd {
	HANDOVER_CLIENT,
	HANDOVER_SERVER,
	HANDOVER_SECRETS, /* a file: a placeholder, its value, a placeholder..., with NULs */
	HANDOVER_OUTCOME, /* answered at the end */
	HANDOVER_FDS,
};

/* A variable that names a file of trusted certificates. */
struct trust_variable {
	const char *name;
	bool needed; /* some programs that read it do not read the system's file */
};

/* Ends with an empty entry. */
extern const struct trust_variable trust_variables[];

/* Whether the target is on the host's loopback, all of whose names are one target. */
bool secrets_is_host_port(const struct net_target *target);
bool secrets_same_target(const struct net_target *a, const struct net_target *b);

struct secrets;

/* NULL if memory ran out. */
struct secrets *secrets_new(void);

/* Accepts NULL. The connections must have ended. */
void secrets_free(struct secrets *secrets);

/*
 * Starts the helper for the policy's hosts, unless it runs. If it did start, adds the certificates
 * that the session must trust from now on.
 */
int secrets_start(struct secrets *secrets, const struct net_policy *policy, struct buffer *bundle,
		  struct error *err);

/* For the connections that are made from now on. 0 or -ENOMEM. */
int secrets_set(struct secrets *secrets, const struct net_secret *secret, const char *value);
bool secrets_has(struct secrets *secrets, const struct net_secret *secret);
void secrets_forget(struct secrets *secrets);

/*
 * Does what net_relay_run() does, but through the helper if the target has a value. Fails with what
 * the log should say.
 */
int secrets_relay(struct secrets *secrets, const struct net_target *target, int inside_fd,
		  int outside_fd, int cancel_fd, struct error *err);
