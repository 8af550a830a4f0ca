/* session_rules.h - what git ignores inside the session, whose rules may not be the host's yet. */
#pragma once

#include "git/ignore/rules.h"
#include "journal/changes/changes.h"

/* They borrow the list, and know what is tracked from the host. NULL if memory ran out. */
struct ignore_rules *session_rules_new(const struct change_list *list);
