#include "sandbox/limits/cgroup.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/kernel.h"
#include "base/path.h"
#include "sandbox/limits/hierarchy.h"
#include "sandbox/limits/user_scope.h"

#define LEAF "session"
#define CPU_PERIOD_US 100000
#define CPU_QUOTA_MIN_US 1000

/* Init and the first command's monitor are not the user's to count. */
#define OWN_PROCESSES 2
#define PIDS_MAX (UINT64_C(1) << 22) /* the kernel's */

enum resource {
	MEMORY,
	PIDS,
	CPU,
	RESOURCE_COUNT,
};

static const char *const controller_names[RESOURCE_COUNT] = {
	[MEMORY] = "memory",
	[PIDS] = "pids",
	[CPU] = "cpu",
};

struct group {
	int parent_fd, fd, leaf_fd;
};

struct cgroup {
	uint64_t limits[RESOURCE_COUNT];
	struct group v1[RESOURCE_COUNT]; /* for limits whose controller is in a v1 hierarchy */
	struct group v2;		 /* for the others */
	bool exposed;
};

static bool is_v1(const struct cgroup *cgroup, enum resource resource)
{
	return cgroup->v1[resource].parent_fd >= 0;
}

static const struct group *group_of(const struct cgroup *cgroup, enum resource resource)
{
	return is_v1(cgroup, resource) ? &cgroup->v1[resource] : &cgroup->v2;
}

static int make_group(struct group *group)
{
	group->fd = hierarchy_make_group(group->parent_fd);
	if (group->fd < 0)
		return group->fd;
	if (mkdirat(group->fd, LEAF, 0755) < 0)
		return negative_errno();
	group->leaf_fd = path_open(group->fd, LEAF, O_RDONLY | O_DIRECTORY, 0);
	return MIN(group->leaf_fd, 0);
}

static void remove_group(struct group *group)
{
	if (group->fd >= 0)
		hierarchy_remove_group(group->parent_fd);
	close_fd_at(&group->leaf_fd);
	close_fd_at(&group->fd);
	close_fd_at(&group->parent_fd);
}

/* Swap counts too, where the kernel keeps account of it. */
static int limit_memory(int fd, bool v1, uint64_t bytes)
{
	int r = kernel_write(fd, v1 ? "memory.limit_in_bytes" : "memory.max", "%" PRIu64, bytes);

	if (r < 0)
		return r;
	r = v1 ? kernel_write(fd, "memory.memsw.limit_in_bytes", "%" PRIu64, bytes)
	       : kernel_write(fd, "memory.swap.max", "0");
	return r == -ENOENT ? 0 : r;
}

static int limit_cpu(int fd, bool v1, uint64_t millicpus)
{
	uint64_t quota_us = MAX(millicpus * (CPU_PERIOD_US / 1000), CPU_QUOTA_MIN_US);

	if (!v1)
		return kernel_write(fd, "cpu.max", "%" PRIu64 " %d", quota_us, CPU_PERIOD_US);

	int r = kernel_write(fd, "cpu.cfs_period_us", "%d", CPU_PERIOD_US);
	return r < 0 ? r : kernel_write(fd, "cpu.cfs_quota_us", "%" PRIu64, quota_us);
}

static int set_limit(const struct cgroup *cgroup, enum resource resource)
{
	const int fd = group_of(cgroup, resource)->fd;
	const uint64_t limit = cgroup->limits[resource];

	if (resource == MEMORY)
		return limit_memory(fd, is_v1(cgroup, resource), limit);
	if (resource == CPU)
		return limit_cpu(fd, is_v1(cgroup, resource), limit);
	return kernel_write(fd, "pids.max", "%" PRIu64,
			    MIN(limit, PIDS_MAX - OWN_PROCESSES) + OWN_PROCESSES);
}

/* Makes the v1 groups, and lists the controllers that v2 is left to provide. */
static int make_v1_groups(struct cgroup *cgroup, const struct mountinfo *mounts,
			  struct buffer *left, struct error *err)
{
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
		const char *controller = controller_names[resource];
		struct group *group = &cgroup->v1[resource];

		if (cgroup->limits[resource] == 0)
			continue;
		group->parent_fd = hierarchy_open_own(mounts, controller);

		int r = group->parent_fd >= 0
				? make_group(group)
				: buffer_printf(left, "%s%s", left->size ? "," : "", controller);
		if (r < 0) {
			error_because(err, "cgroup_not_delegated");
			return error_set(err, r, "enforce limits: create a %s cgroup: %m",
					 controller);
		}
	}
	return 0;
}

static int make_v2_group(struct cgroup *cgroup, const struct mountinfo *mounts,
			 const char *controllers)
{
	scoped_fd own_fd = hierarchy_open_own(mounts, NULL);
	if (own_fd < 0)
		return own_fd;
	cgroup->v2.parent_fd = hierarchy_open_delegated(own_fd, controllers);

	int r = cgroup->v2.parent_fd < 0 ? cgroup->v2.parent_fd : make_group(&cgroup->v2);
	if (r < 0)
		remove_group(&cgroup->v2);
	return r;
}

static int make_limited_v2_group(struct cgroup *cgroup, const struct mountinfo *mounts,
				 const char *controllers, struct error *err)
{
	int r = make_v2_group(cgroup, mounts, controllers);

	if (r == -EACCES && user_scope_enter() == 0)
		r = make_v2_group(cgroup, mounts, controllers);
	if (r == 0)
		return 0;
	error_because(err, "controllers_not_delegated");
	return error_set(err, r, "enforce limits: no cgroup with %s is delegated to you",
			 controllers);
}

/* A desktop's terminal runs in a group that belongs to the user, and has its other processes. */
static bool shelter(struct cgroup *cgroup, const struct mountinfo *mounts)
{
	struct stat st;

	if (geteuid() == 0)
		return false;
	if (cgroup->v2.fd >= 0)
		return true;

	scoped_fd own_fd = hierarchy_open_own(mounts, NULL);
	return own_fd >= 0 && fstat(own_fd, &st) == 0 &&
	       (st.st_uid != geteuid() || make_v2_group(cgroup, mounts, "") == 0);
}

static int make_groups(struct cgroup *cgroup, struct error *err)
{
	scoped_mountinfo mounts = { 0 };
	scoped_buffer controllers = { 0 };

	int r = mountinfo_load(&mounts);
	if (r < 0)
		return error_set(err, r, "read /proc/self/mountinfo: %m");
	if (make_v1_groups(cgroup, &mounts, &controllers, err) < 0)
		return error_result(err);
	if (controllers.size > 0 &&
	    make_limited_v2_group(cgroup, &mounts, controllers.data, err) < 0)
		return error_result(err);
	cgroup->exposed = !shelter(cgroup, &mounts);
	return 0;
}

int cgroup_create(const struct sandbox_limits *limits, struct cgroup **ret, struct error *err)
{
	const struct group none = { -1, -1, -1 };
	struct cgroup *cgroup = malloc(sizeof(*cgroup));

	if (!cgroup)
		return error_no_memory(err);
	*cgroup = (struct cgroup){
		.limits = { limits->memory_bytes, limits->pids, limits->millicpus },
		.v1 = { none, none, none },
		.v2 = none,
	};

	int r = make_groups(cgroup, err);
	for (enum resource resource = 0; r == 0 && resource < RESOURCE_COUNT; resource++) {
		r = cgroup->limits[resource] ? set_limit(cgroup, resource) : 0;
		if (r < 0)
			r = error_set(err, r, "enforce the %s limit: %m",
				      controller_names[resource]);
	}
	if (r < 0)
		cgroup_destroy(cgroup);
	else
		*ret = cgroup;
	return r;
}

int cgroup_birthplace_fd(const struct cgroup *cgroup)
{
	return cgroup->v2.leaf_fd;
}

int cgroup_adopt(const struct cgroup *cgroup, pid_t pid, struct error *err)
{
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
		int r = is_v1(cgroup, resource) ? kernel_write(cgroup->v1[resource].leaf_fd,
							       "cgroup.procs", "%d", pid)
						: 0;
		if (r < 0)
			return error_set(err, r, "enforce the %s limit: join its cgroup: %m",
					 controller_names[resource]);
	}
	return 0;
}

bool cgroup_is_exposed(const struct cgroup *cgroup)
{
	return cgroup->exposed;
}

/* Kernels differ in whether an event counts where it happened or where the limit is set. */
static uint64_t count_events(const struct cgroup *cgroup, enum resource resource, const char *file,
			     const char *key)
{
	const struct group *group = group_of(cgroup, resource);

	if (cgroup->limits[resource] == 0)
		return 0;

	int64_t at_limit = kernel_field(group->fd, file, key, 0);
	int64_t at_leaf = kernel_field(group->leaf_fd, file, key, 0);
	return (uint64_t)MAX(at_limit, at_leaf);
}

struct sandbox_limit_hits cgroup_hits(const struct cgroup *cgroup)
{
	const char *memory_file = is_v1(cgroup, MEMORY) ? "memory.oom_control" : "memory.events";

	return (struct sandbox_limit_hits){
		.memory = count_events(cgroup, MEMORY, memory_file, "oom_kill "),
		.pids = count_events(cgroup, PIDS, "pids.events", "max "),
		.cpus = count_events(cgroup, CPU, "cpu.stat", "nr_throttled "),
	};
}

void cgroup_destroy(struct cgroup *cgroup)
{
	if (!cgroup)
		return;
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
		remove_group(&cgroup->v1[resource]);
	remove_group(&cgroup->v2);
	free(cgroup);
}
