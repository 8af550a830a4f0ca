/* guard_binds.h - what other services need of the guard's binds. */
#pragma once

#include "base/error.h"

struct guard;

/* Binds the sockets whose servers have restarted, or were down when the session started. */
int guard_follow_sockets(struct guard *guard, struct error *err);
