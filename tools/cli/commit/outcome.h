/* outcome.h - telling the log and the user what a commit, an undo or a discard came to. */
#pragma once

#include <jansson.h>

#include "policy/audit/audit.h"
#include "session/state/session.h"

/* Records "3 changes" in the session's audit log. A failure is only a warning. */
void audit_changes(const struct session *session, enum audit_kind kind, uint64_t count);

/* {"version": 1, "session": ..., "workspace": ...} */
json_t *session_json(const struct session *session);

/* Prints it if its code is set. */
void print_warning(const struct error *warning);
