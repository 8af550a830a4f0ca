/*
 * commit_lock.h - one commit, undo or recovery at a time in a store.
 *
 * The commit lock is a lock on "commit.lock", which ends with its process. The symlink
 * "commit.pending" names the session that has a transaction under way; with the lock free, that was
 * interrupted.
 */
#pragma once

#include "journal/commit/publish/recover.h"

/* Waits for the commit lock, which lasts until *ret_fd is closed. */
int commit_lock_take(int home_fd, int *ret_fd, struct error *err);

/* As commit_lock_take(), but -EAGAIN if an interrupted transaction must be recovered first. */
int commit_lock_take_clean(int home_fd, int *ret_fd, struct error *err);

/* These need the commit lock. */
bool commit_lock_is_pending(int home_fd, const char *id);
int commit_lock_mark_pending(int home_fd, const char *id, struct error *err);
int commit_lock_clear_pending(int home_fd, struct error *err);
