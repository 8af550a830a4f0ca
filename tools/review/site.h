/*
 * site.h - the review page over HTTP, on loopback.
 *
 *   GET  /KEY/        the page, which holds no secret and nothing of a session's
 *   POST /KEY/enter   a ticket for the token (gate.h), and the session to start with
 *   POST /KEY/call    with the token: a command (call.h)
 *
 * Invariants
 *   SITE1  A request is judged by its headers, before any of its body is kept.
 *   SITE2  Its Host is the very address listened on, so a name rebound to it gets nothing.
 *   SITE3  A POST has the page's own Origin, and its secret in the Authorization header. No cookie
 *          is used: a browser would send it to every port on loopback, those of sessions too.
 */
#pragma once

#include "base/scope.h"
#include "session/state/session.h"
#include "tools/review/gate.h"

struct review_site;

struct site_link {
	char text[128];
};

struct site_options {
	const struct session *session; /* borrowed */
	uint16_t port;		       /* 0 for any */

	/* Called on one of the server's threads, once the TICKET_PRINTED link is spent. Or NULL. */
	void (*on_link_spent)(struct review_site *site);
};

/* Serves on threads of its own, which inherit the caller's signal mask. */
int site_start(const struct site_options *options, struct review_site **ret, struct error *err);

/* A link to the page with a new ticket. */
int site_make_link(struct review_site *site, enum ticket_kind kind, struct site_link *ret,
		   struct error *err);

/* Waits for the calls that are under way. Accepts NULL. */
void site_stop(struct review_site *site);

static inline void site_stop_at(struct review_site **site)
{
	site_stop(*site);
}
#define scoped_review_site scoped(site_stop_at) struct review_site
