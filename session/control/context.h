/*
 * context.h - all that a daemon would inherit from this process, and its commands from that.
 *
 * A daemon that is there already can take over most of another process's environment. The rest of
 * the context must be the same.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "session/state/fields.h"

/*
 * A checksum of what a daemon cannot take over: the executable, the user's ids, namespaces, cgroup,
 * hard limits and priorities, and the few variables that it reads only once.
 */
uint64_t context_checksum(void);

/* The part of that which one process can change in another: limits and priorities. */
uint64_t context_of_process(pid_t pid);

/* Adds context_checksum() to a request, as "context", and the environment. */
void context_describe(struct fields *request);

/*
 * Makes a request's environment this process's. Other threads may go on reading the old one, but
 * only one at a time may call this. -ESTALE once too much memory has gone to old ones.
 */
int context_take_environment(const struct fields *request, struct error *err);

/* A checksum of some of the environment, whatever its order. */
uint64_t context_sum_variables(bool (*counts)(const char *variable));

/* Adds to a checksum which file a path leads to, if any. */
uint64_t context_add_identity(uint64_t sum, const char *path);
