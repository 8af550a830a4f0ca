/* alias.h - the other paths at which the host's mounts show a file. Private to policy/. Pure. */
#pragma once

#include "base/mountinfo.h"

/*
 * Hears that `alias` is another name for the path in question, with `inner` appended. That is ""
 * unless the mount at `alias` shows only a part of the tree beneath the path.
 */
typedef int alias_visitor(void *context, const char *alias, const char *inner);

/* Stops at the first negative result, and returns that or -ENOMEM. */
int alias_visit(const struct mountinfo *mounts, const char *path, alias_visitor *visit,
		void *context);
