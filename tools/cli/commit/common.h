/* common.h - what commit, undo, discard and undiscard share. */
#pragma once

#include <jansson.h>

#include "policy/audit.h"
#include "tools/cli/cli.h"
#include "tools/session/layer.h"

/* The session's lock, or its daemon, and the store's turn to commit. */
struct hold {
	struct session *session; /* borrowed; NULL until it is attached */
	int turn_fd;
};
#define NO_HOLD ((struct hold){ .turn_fd = -1 })

/* Takes both, in the order that recovery does, ending any commit that was interrupted meanwhile. */
int hold_take(struct hold *hold, struct session *session, struct error *err);

/* So that a prompt keeps no other commit waiting. */
void hold_yield_turn(struct hold *hold);
int hold_regain_turn(struct hold *hold, struct error *err);

void hold_release(struct hold *hold);
#define scoped_hold scoped(hold_release) struct hold

/* Records "3 changes" in the session's audit log. A failure is only a warning. */
void audit_changes(const struct session *session, enum audit_kind kind, uint64_t count);

/* {"version": 1, "session": ..., "workspace": ...} */
json_t *session_json(const struct session *session);

/* Prints it if its code is set. */
void print_warning(const struct error *warning);
