/* check.h - finding damage in the history, for fsck. */
#pragma once

#include "session/state/session.h"

/* `kept` is where a repair has put the entry's files, or NULL. A negative result ends the check. */
typedef int history_problem_visitor(void *context, const char *problem, const char *kept);

/*
 * Reads all that the entries of a workspace keep, or of every workspace for NULL. A repair takes a
 * damaged one out of the history, and deletes nothing.
 */
int api_check_history(const char *workspace, bool repair, history_problem_visitor *visit,
		      void *context, struct error *err);
