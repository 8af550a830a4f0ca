/*
 * recorder.h - the daemon's service that cuts a session's changes into steps.
 *
 * A change from another origin (origin.h) than the last begins a step. These do not, and are not
 * counted to the step during which they happen:
 *   - housekeeping (housekeeping.h), and the places that an agent's own sandbox mounts on
 *   - more writing to a file that the same origin wrote in an earlier step, as a log gets
 *   - whatever a call does after it has been interrupted a few times, as a server is
 * A command's own changes are one step until it pauses, and those of an agent until it so much as
 * waits for its model. Bulk work is never cut up.
 */
#pragma once

#include "session/daemon/daemon.h"

extern const struct daemon_service steps_service;

/* These accept NULL, which is what a daemon with no sandbox has. */

/* Ends the step that is under way. Call it before the layer is changed from outside. */
void recorder_end_step(struct recorder *recorder);

/* The same, if the process that the step belongs to has gone. */
void recorder_after_command(struct recorder *recorder);

/*
 * For the log: adds the command line of what thread `tid` works for, and returns the number of its
 * step if that has changed anything yet, or else 0. It may be called from the overlay's hooks.
 */
uint64_t recorder_name_step(struct recorder *recorder, uint32_t tid, struct buffer *command);
