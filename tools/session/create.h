/*
 * create.h - making a session, in a way that leaves nothing behind if it fails.
 *
 * A draft is a complete session that nobody can find yet. Its handle is attached and holds the
 * lock. If its process dies, it is swept away; otherwise publish it or session_delete() it.
 */
#pragma once

#include "tools/session/session.h"

/* The workspace is the policy's. A NULL name asks for a memorable one. Syncs nothing. */
int session_draft(const char *name, const struct policy *policy, struct session **ret,
		  struct error *err);

/* -EEXIST if another session took the name first. */
int session_publish(const struct session *draft, struct error *err);

/* Makes what these two wrote durable. */
int session_sync(const struct session *session, struct error *err);
