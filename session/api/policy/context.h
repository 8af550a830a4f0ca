/* context.h - a policy in a few lines, for a model's prompt. */
#pragma once

#include "policy/policy.h"

/* Gives text that is safe for a terminal, and that the caller frees. */
int api_context(const struct policy *policy, char **ret_text, struct error *err);
