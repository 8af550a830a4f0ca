/*
 * gate.h - who may use the page.
 *
 * A link is copied to places that a session may come to read, such as a browser's history. So it
 * holds only a ticket, which the page exchanges for the token as soon as it loads.
 *
 * Invariants
 *   G1  The token is in no link, cookie, file, argument or environment, and is never printed.
 *   G2  A ticket works once.
 *   G3  The ticket on a browser's command line, which other users can read, works only for this
 *       user and for root, and only for GATE_LAUNCH_SECONDS.
 *
 * Threads: any call but gate_init() from any thread.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "tools/review/secret.h"

#define GATE_LAUNCH_SECONDS 120

enum ticket_kind {
	TICKET_PRINTED,
	TICKET_LAUNCHED,
	TICKET_KINDS,
};

struct gate {
	struct secret token; /* constant */

	pthread_mutex_t mutex; /* guards the rest */
	struct secret tickets[TICKET_KINDS];
	int64_t launched_ns; /* by CLOCK_BOOTTIME */
};

int gate_init(struct gate *gate, struct error *err);

/* The new ticket replaces any other of its kind. */
int gate_issue(struct gate *gate, enum ticket_kind kind, struct secret *ret, struct error *err);

/* Spends the ticket that came over the TCP connection `fd`. Returns its kind, or -EACCES. */
int gate_redeem(struct gate *gate, const char *ticket, int fd);
