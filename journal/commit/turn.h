/*
 * turn.h - one commit, undo or recovery at a time in a store.
 *
 * The turn is a lock on "commit.lock", which ends with its process. The symlink "commit.pending"
 * names the session that has a transaction under way; with the lock free, that was interrupted.
 */
#pragma once

#include "journal/commit/recover.h"

/* Waits for the turn, which lasts until *ret_fd is closed. */
int turn_take(int home_fd, int *ret_fd, struct error *err);

/* As turn_take(), but -EAGAIN if an interrupted transaction must be recovered first. */
int turn_take_clean(int home_fd, int *ret_fd, struct error *err);

/* These need the turn. */
bool turn_is_pending(int home_fd, const char *id);
int turn_mark_pending(int home_fd, const char *id, struct error *err);
int turn_clear_pending(int home_fd, struct error *err);
