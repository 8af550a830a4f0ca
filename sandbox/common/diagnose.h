/*
 * diagnose.h - the likely cause and the smallest fix, where a machine refuses a sandbox.
 *
 * Each call takes the errno of the step it is named after, fills `err` and returns its result.
 */
#pragma once

#include "base/error.h"

int diagnose_fuse_device(int code, struct error *err);
int diagnose_namespaces(int code, struct error *err);

/* For the first privileged steps in a new user namespace, where security modules refuse. */
int diagnose_privilege(int code, const char *action, struct error *err);

int diagnose_proc(int code, struct error *err);
