/*
 * exchange.h - one connection from the session to a secret's host.
 *
 * One thread carries the requests, and puts the values in. Another carries the replies, and masks
 * them. Both stream.
 *
 * Invariants
 *   KY1  A value is sent only in a header of a request whose one Host is the secret's.
 *   KY2  It is sent only to a server whose certificate was verified, or to the host's loopback.
 *   KY3  Every byte for the session has passed the mask, after any compression was undone.
 */
#pragma once

#include "policy/net/net.h"
#include "sandbox/secrets/mask.h"
#include "sandbox/secrets/peer.h"

/* What a reply's reader must know of the request. */
enum request_traits {
	ASKED_HEAD = 1 << 0,
	ASKED_IN_HTTP_1_0 = 1 << 1,
	ASKED_WEBSOCKET = 1 << 2,
	ASKED_LAST = 1 << 3, /* the connection ends with its reply */
};

struct exchange {
	const struct authority *authority;
	struct net_target target;
	struct buffer secrets; /* as HANDOVER_SECRETS has them */
	struct peer client, server;
	struct mask mask;
	const char *folder; /* see NET_FOLDER_NAME; NULL if requests are not limited */

	pthread_mutex_t lock;	  /* of the rest */
	struct buffer unanswered; /* a byte of traits for each request */
	struct error refusal;
	unsigned refusal_status;
};

/* Takes one with its first members set, up to the peers' descriptors. Fails with the refusal. */
int exchange_run(struct exchange *exchange, struct error *err);
void exchange_free(struct exchange *exchange);

/* Ends the exchange. The client gets the first reason as a reply, if it can. Gives -EPERM. */
int exchange_refuse(struct exchange *exchange, unsigned status, const char *reason);

/* The two directions. Each returns once it has nothing more to carry. */
void requests_carry(struct exchange *exchange);

/* Says whether it stopped between two replies. */
bool replies_carry(struct exchange *exchange);
