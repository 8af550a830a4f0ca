/* identity.h - the id maps of a session's user namespace. */
#pragma once

#include "sandbox/sandbox.h"

/* `process_fd` is the /proc directory of the namespace's first process. 0 or a negative errno. */
int identity_map(int process_fd, struct sandbox_user user);
