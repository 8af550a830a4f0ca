/* hierarchy.h - finding the caller's control groups, and making and removing groups near them. */
#pragma once

#include "base/mountinfo.h"

/*
 * Opens the caller's own group in the v1 hierarchy that has `controller`, or in v2 for NULL.
 * Returns the descriptor, or a negative errno: -ENOENT where no such hierarchy is mounted.
 */
int hierarchy_open_own(const struct mountinfo *mounts, const char *controller);

/*
 * Opens the nearest v2 group, from `own_fd` upwards, that is delegated to the user and gives its
 * children all the `controllers`, which are separated by commas. -EACCES if there is none.
 */
int hierarchy_open_delegated(int own_fd, const char *controllers);

/* Makes this process's group under `parent_fd` and opens it; clears away those of dead ones. */
int hierarchy_make_group(int parent_fd);

/* Removes this process's group with all beneath it. */
void hierarchy_remove_group(int parent_fd);
