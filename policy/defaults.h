/* defaults.h - the settings with which every policy starts. Private to policy/. */
#pragma once

#include "policy/policy.h"

int defaults_add(const struct policy_request *request, struct settings *list, struct error *err);
