/*
 * commit.h - putting a plan on the host: all of it, or nothing.
 *
 * Use: commit_lock_take_clean(); plan_check(); commit_run(). The host must not be judged before the
 * commit lock has come, or the commit before this one would show as a conflict found too late.
 */
#pragma once

#include "journal/commit/plan/plan.h"
#include "journal/commit/publish/progress.h"
#include "journal/commit/publish/recover.h"

/* The refusals of commit_run() that can be known beforehand, such as a lack of rights. */
int commit_rehearse(const struct plan *plan, struct error *err);

/*
 * The plan must have no conflict. -ESTALE if the host changes under it. Whatever the result, a
 * `warning` with its code set has something to tell the user.
 */
int commit_run(const struct commit_session *session, const struct plan *plan,
	       const struct progress *progress, struct error *warning, struct error *err);
