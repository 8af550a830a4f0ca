/* guard_binds.h - what other services need of the guard's binds. */
#pragma once

#include "base/error.h"

struct daemon;
struct guard;

/*
 * Binds the sockets whose servers have restarted, or were down when the session started. A grant
 * beneath which a secret has appeared is routed from now on, unless a process is writing there.
 */
int guard_refresh_binds(struct guard *guard, struct error *err);

/* sandbox_bind_socket(), through no symlink that the session could have set. */
int guard_bind_socket(struct daemon *daemon, const char *source, const char *target,
		      struct error *err);
