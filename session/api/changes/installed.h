/* installed.h - keeping in a session's sight the tools that it has committed to a home. */
#pragma once

#include "journal/commit/plan/plan.h"
#include "session/state/session.h"

/* After the plan is carried out. Such paths would be withheld now that they are the host's. */
int installed_keep_visible(struct session *session, const struct policy *policy,
			   const struct plan *plan, struct error *err);
