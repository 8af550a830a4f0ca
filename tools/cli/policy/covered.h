/* covered.h - changes in a layer at paths that have since been granted. */
#pragma once

#include "session/state/session.h"

/* Tells the user of them, and returns how many there are. A failure to look is only a warning. */
size_t cli_warn_of_covered_changes(struct session *session);
