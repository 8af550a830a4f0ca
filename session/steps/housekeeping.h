/* housekeeping.h - changes that are nobody's work, and so belong to no step. Pure. */
#pragma once

#include "policy/policy.h"
#include "session/steps/origin.h"

enum housekeeping {
	HOUSEKEEPING_NO,
	HOUSEKEEPING_IF_AGENT, /* a command's own, which is its work unless it starts calls */
	HOUSEKEEPING_YES,
};

/* `home` is canonical, or NULL. */
enum housekeeping housekeeping_judge(const struct policy_terms *terms, const char *home,
				     enum origin_kind writer, const char *path, bool is_directory);
