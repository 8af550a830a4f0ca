/* mount_server.h - the process behind a mount: a window on a session, served over FUSE. */
#pragma once

#include "session/api/run/mounts.h"

/*
 * Mounts on the canonical `dir`, and leaves a process that serves it until it is unmounted. The
 * caller has no threads, and no descriptors open but the standard ones and the session's.
 */
int view_server_start(struct session *session, enum view_scope scope, const char *dir,
		      struct error *err);
