/* reader.h - reading a session's audit log, also while it is written. */
#pragma once

#include <stdint.h>

#include "policy/audit/audit.h"

/* No string of the event is NULL. A negative result, with `err` filled, ends the reading. */
typedef int audit_visitor(void *context, int64_t time_ns, const struct audit_event *event,
			  struct error *err);

/*
 * Visits the whole lines from *offset on, which starts as 0 or audit_end(), and moves that past
 * them. A line that a crash cut short is passed over, and a damaged one counts as a dropped event.
 * A session without a log has no events.
 */
int audit_read(int dir_fd, uint64_t *offset, audit_visitor *visit, void *context,
	       struct error *err);

uint64_t audit_end(int dir_fd);

/* Gives the number of damaged lines, or a negative errno. `strikes` overwrites them with dashes. */
int audit_check(int dir_fd, bool strikes);
