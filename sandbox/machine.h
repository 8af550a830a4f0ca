/* machine.h - trying the first steps of making a sandbox, one at a time, to diagnose a machine. */
#pragma once

#include "base/error.h"

int machine_open_fuse(int *ret_fd, struct error *err);

/* Creates the namespaces and uses its privilege in them. The process must have one thread. */
int machine_try_namespaces(struct error *err);
