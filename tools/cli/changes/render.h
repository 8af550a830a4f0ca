/* render.h - what the commands that show changes write to stdout. */
#pragma once

#include <jansson.h>

#include "session/api/changes/review.h"

/*
 * Writes whole lines of a patch. A pipe or a file gets the very bytes. A terminal gets colours, and
 * escapes in place of whatever could move its cursor or reorder a line. Returns 0 or -ENOMEM.
 */
int render_patch(const char *data, size_t size);

/* A report with "session", "workspace" and "revision". */
json_t *render_json_report(const struct review *review);

/* An item of its "changes". */
json_t *render_json_change(const struct change *change);
