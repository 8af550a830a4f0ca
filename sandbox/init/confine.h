/* confine.h - giving up privilege, in stages. Each call acts on the calling process. */
#pragma once

#include "base/error.h"

/* Before becoming init: lets its capabilities outlive execve() whatever its uid is. */
int confine_keep_capabilities(struct error *err);

/*
 * In init: all that is inherited and can never be undone. That is the bounding set, no_new_privs,
 * Landlock and the system call filter. Init keeps the capabilities that it already has.
 */
int confine_session(unsigned setup_flags, struct error *err);

/* Before executing a command: keeps, for uid 0, what the bounding set allows; for others, none. */
int confine_command(struct error *err);
