/* user_scope.h - asking the user's systemd for a cgroup, for a login that has none delegated. */
#pragma once

/* Moves the calling process into a new scope, which ends with it. 0 or a negative errno. */
int user_scope_enter(void);
