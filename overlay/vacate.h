/*
 * vacate.h - taking a layer out of an overlay and giving it an empty one, so that what the caller
 * has cached of the host can serve another session.
 *
 * Use: with no user left but the caller's cache, overlay_rest() and overlay_clear(). Once the
 * observer's notices have been acted on, overlay_await_forgotten(). Once nothing can call the
 * overlay any more, overlay_vacate(); its store can then be closed. Later, overlay_occupy(). After
 * any failure, and while it is vacant, the overlay is good only for closing.
 *
 * Invariants
 *   VACATE1  A node stays only if it is the host's own file, in its place and under its number.
 *   VACATE2  The caller has given back every other node, and so all that it had cached of it.
 *   VACATE3  No content of the workspace stays cached, so the next session's reads are all noted.
 *   VACATE4  The numbers of the next session's files do not tell how many this one made.
 */
#pragma once

#include "overlay/overlay.h"

/* The nodes that are on their way out. */
struct vacancy;

/* Drops every change without saving it. -EBUSY if that would move a mount point. */
int overlay_clear(struct overlay *overlay, struct vacancy **ret);

/* VACATE2, or else -ETIMEDOUT. */
int overlay_await_forgotten(const struct vacancy *vacancy);

/* -EBUSY if the overlay has been used since it was cleared. */
int overlay_vacate(struct vacancy *vacancy);

/* Borrows a store that is empty, and open for writing. */
int overlay_occupy(const struct vacancy *vacancy, struct store *store);

/* Accepts NULL. The overlay must still be open. */
void vacancy_free(struct vacancy *vacancy);
