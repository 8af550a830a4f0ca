/* context.h - all that a daemon would inherit from this process, and its commands from that. */
#pragma once

#include <stdint.h>

/*
 * A checksum of the environment, the executable, the user's ids, namespaces, cgroup, hard limits
 * and priorities. Two processes that agree in it would start the same daemon.
 */
uint64_t context_checksum(void);

/* Adds to a checksum which file a path leads to, if any. */
uint64_t context_add_identity(uint64_t sum, const char *path);
