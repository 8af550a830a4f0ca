/*
 * cargo.h - cargo's other registries, and their tokens. Private to secrets/.
 *
 * A token is kept apart from its registry's URL, in a file that no session sees. So its placeholder
 * goes into the variable that cargo reads first, which the secret is named after.
 */
#pragma once

#include "policy/secrets/logins.h"

#define CARGO_VARIABLE_PREFIX "CARGO_REGISTRIES_"

/* Visits each registry, with a value of length 0 if it has no token. */
int cargo_visit_registries(const char *workspace, const struct login_walk *walk, struct error *err);
