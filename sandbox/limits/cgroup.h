/*
 * cgroup.h - a session's control groups, in cgroup v2 or v1.
 *
 * In each hierarchy that it needs, a session has a group with the limits, and beneath that a leaf
 * with its processes. A command that mounts cgroupfs in a nested sandbox sees only the leaf: it can
 * neither lift the limits nor reach the user's other processes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct cgroup;

/* For all of the session's processes together. 0 is no limit. */
struct sandbox_limits {
	uint64_t memory_bytes;
	uint64_t pids;
	uint64_t millicpus;
};

/* How often each limit has been hit since the sandbox was created. */
struct sandbox_limit_hits {
	uint64_t memory; /* processes killed */
	uint64_t pids;	 /* forks refused */
	uint64_t cpus;	 /* periods throttled */
};

/* Fails if a limit cannot be enforced. With no limits it may make no group at all. */
int cgroup_create(const struct sandbox_limits *limits, struct cgroup **ret, struct error *err);

/* The v2 leaf, for CLONE_INTO_CGROUP; or -1. */
int cgroup_birthplace_fd(const struct cgroup *cgroup);

/* Moves a process into the v1 leaves. */
int cgroup_adopt(const struct cgroup *cgroup, pid_t pid, struct error *err);

/* Whether commands could change the caller's own group, if they mounted cgroupfs. */
bool cgroup_is_exposed(const struct cgroup *cgroup);

struct sandbox_limit_hits cgroup_hits(const struct cgroup *cgroup);

/* Accepts NULL. Removes the groups, whose processes must be gone. */
void cgroup_destroy(struct cgroup *cgroup);
