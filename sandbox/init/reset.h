/* reset.h - making a sandbox in which no process is left as good as new. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* For init. -EBUSY if something is left that only a new sandbox would be without. */
int reset_sandbox(int proc_fd, bool has_own_network, struct error *err);

/* The same for another session, but for the network. `last_pid_fd` is from root_enter(). */
int renew_sandbox(int last_pid_fd, struct error *err);
