/*
 * mounts.h - the user's mounts of sessions. The kernel's table is the only record of them.
 *
 * A mount's type is "fuse." VIEW_SUBTYPE, and its source "ID:workspace" or "ID:outside".
 */
#pragma once

#include "base/mountinfo.h"
#include "sandbox/common/views.h"
#include "session/state/session.h"

enum view_scope {
	VIEW_WORKSPACE,
	VIEW_OUTSIDE,
	VIEW_SCOPES,
};

/* The session's path that a mount has as its top. */
const char *view_scope_root(enum view_scope scope, const struct session *session);

struct view_source {
	char text[SESSION_ID_LENGTH + sizeof(":workspace")];
};
struct view_source view_source_of(const struct session *session, enum view_scope scope);

/* mountinfo_load(), keeping only the mounts of sessions that this user has made. */
int view_mounts_load(struct mountinfo *mounts, struct error *err);

/* The topmost at the canonical `dir`, or NULL. */
const struct mount_entry *view_mounts_find(const struct mountinfo *mounts, const char *dir);

/* Whether its server has died or its session is gone. */
bool view_mount_is_stale(const struct mount_entry *mount);

/* Detaches it at once. Its server ends when the last file in it is closed. */
int view_mount_remove(const struct mount_entry *mount, struct error *err);

/* Calls `cleared` for each stale mount, having removed it unless this is a dry run. */
int view_mounts_clear_stale(bool dry_run, void (*cleared)(void *context, const char *dir),
			    void *context, struct error *err);
