/* enforce.h - refusing settings that could not do what they say. Private to policy/. */
#pragma once

#include "policy/policy.h"

/* Checks the workspace, and the settings in `asked`, which the policy holds. */
int enforce_check(const struct policy *policy, const struct settings *asked, struct error *err);
