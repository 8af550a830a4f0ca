/* outcome.h - telling the user what a commit, an undo or a discard came to. */
#pragma once

#include <jansson.h>

#include "session/state/session.h"

/* {"version": 1, "session": ..., "workspace": ...} */
json_t *session_json(const struct session *session);

/* Prints it if its code is set. */
void print_warning(const struct error *warning);
