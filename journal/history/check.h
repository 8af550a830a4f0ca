/* check.h - finding damage in the history, for fsck. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* `place` is where the entry's files are afterwards, from the store's directory. */
typedef int history_damage_visitor(void *context, const char *place, struct error *err);

/*
 * Reads all that a workspace's entries keep, once it has the commit lock, and returns how many
 * there are. A repair takes a damaged one out of the history, and deletes nothing.
 */
int history_check(int home_fd, const char *workspace, bool repair, history_damage_visitor *visit,
		  void *context, struct error *err);
