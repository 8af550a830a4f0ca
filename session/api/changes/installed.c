#include "session/api/changes/installed.h"

#include <string.h>

#include "policy/compose/toolchains.h"
#include "session/daemon/guard.h"

int installed_keep_visible(struct session *session, const struct policy *policy,
			   const struct plan *plan, struct error *err)
{
	scoped_policy_edit edit = { 0 };

	for (size_t i = 0; policy && i < plan->step_count; i++) {
		const struct change *change = plan->steps[i].change;

		if (plan->steps[i].fate == FATE_APPLY && change->kind == CHANGE_ADDED &&
		    strstr(change->path, "/.") &&
		    toolchains_keep_committed(policy, change->path, change->after.mode, &edit.added,
					      err) < 0)
			return error_result(err);
	}
	return edit.added.count > 0 ? session_edit_policy(session, &edit, GUARD_PATIENT, err) : 0;
}
