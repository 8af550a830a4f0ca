/* times.h - the modification times of what a commit writes, so that `make` stays right. */
#pragma once

#include "journal/commit/layout/layout.h"

/* Sets the `mtime_ns` of each arrival. 0 or a negative errno. */
int times_assign(const struct layout *layout);

/* Whether it is a regular file of the project's own: not outside, ignored, built or git's. */
bool times_is_source(const struct change_list *changes, const struct change *change);

/* Whether a file of this name belongs to a build that goes by modification times. */
bool times_is_build_file(const char *name);
