/*
 * create.h - making a session, in a way that leaves nothing behind if it fails.
 *
 * A draft is a complete session that nobody can find yet. Its handle is attached and holds the
 * lock. If its process dies, it is swept away; otherwise publish it or session_delete() it.
 */
#pragma once

#include "session/state/session.h"

/* The workspace is the policy's. A NULL name asks for a memorable one. Syncs nothing. */
int session_draft(const char *name, const struct policy *policy, struct session **ret,
		  struct error *err);

/* -EEXIST if another session took the name first. */
int session_publish(const struct session *draft, struct error *err);

/* The same -EEXIST, for asking before much work is done. */
int session_check_name_free(const struct session *draft, struct error *err);

/* For a draft whose layer holds changes: it is whole on disk before its name appears. */
int session_publish_durably(const struct session *draft, struct error *err);

/* Makes what session_draft() and session_publish() wrote durable. */
int session_sync(const struct session *session, struct error *err);
