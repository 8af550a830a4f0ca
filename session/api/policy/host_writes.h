/*
 * host_writes.h - what a session wrote straight to the host, and so is in no change list.
 *
 * The log has the writes that the daemon routed. Those beneath a bind never reach it, so there it
 * goes by what changed while a command ran, which takes in what other programs wrote meanwhile. The
 * workspace in direct mode is left out.
 */
#pragma once

#include "session/state/session.h"

struct host_writes {
	size_t count;	     /* of paths */
	size_t of_agents;    /* those among them that are transcripts and logins */
	bool is_partial;     /* a bind was too large to look through, so there may be more */
	struct buffer first; /* for a person: one of the other paths, or else that bind */
};

/* Fills a zeroed struct, which is freed even after a failure. */
int api_host_writes(const struct session *session, struct host_writes *result, struct error *err);

void host_writes_free(struct host_writes *writes);
#define scoped_host_writes scoped(host_writes_free) struct host_writes
