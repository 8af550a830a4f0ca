/*
 * mount.h - showing a session in a directory of the host, live and read-only.
 *
 * Paths in requests are as a user types them. Each verb fills an empty buffer with its answer.
 */
#pragma once

#include "session/api/run/mounts.h"

struct mount_request {
	const char *directory; /* empty, and made if need be */
	enum view_scope scope;
};

/*
 * Leaves a process that serves the mount, and gives the canonical directory. The caller has no
 * threads, and no descriptors open but the standard ones and the session's.
 */
int api_mount(struct session *session, const struct mount_request *request, struct buffer *dir,
	      struct error *err);
int api_unmount(const char *directory, struct buffer *dir, struct error *err);

/* Where a path of the session lies beneath one of its mounts. */
int api_path(struct session *session, const char *path, struct buffer *mapped, struct error *err);
