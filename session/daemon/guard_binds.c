/* Keeps the sandbox's bind mounts in step with the policy's grants and sockets. */
#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/overlay.h"
#include "policy/compose/grants.h"
#include "sandbox/sandbox.h"
#include "session/daemon/guard_binds.h"
#include "session/daemon/guard_state.h"

struct wanted {
	struct grant *grants; /* parents first */
	size_t count;
	const struct policy_strings *sockets;
};

static void wanted_free(struct wanted *wanted)
{
	free(wanted->grants);
}
#define scoped_wanted scoped(wanted_free) struct wanted

static int find_wanted(const struct policy *policy, struct wanted *wanted, struct error *err)
{
	wanted->sockets = &policy_terms(policy)->sockets;
	return policy_grants(policy, &wanted->grants, &wanted->count, err);
}

static bool is_wanted(const struct policy *policy, const struct wanted *wanted, const char *path)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (wanted->grants[i].kind == GRANT_BIND &&
		    strcmp(wanted->grants[i].path, path) == 0)
			return true;
	for (size_t i = 0; i < wanted->sockets->count; i++)
		if (strcmp(wanted->sockets->items[i], path) == 0)
			return policy_route(policy, path) != ROUTE_HIDDEN;
	return false;
}

/* Forgets those beneath it too, as the sandbox does. */
static int unbind(struct guard *guard, const char *bound, struct error *err)
{
	scoped_free char *path = strdup(bound);
	size_t kept = 0;

	if (!path)
		return error_no_memory(err);
	if (sandbox_unbind(guard->daemon->sandbox, path, err) < 0)
		return error_result(err);
	for (size_t i = 0; i < guard->bind_count; i++) {
		if (path_is_within(guard->binds[i], path))
			free(guard->binds[i]);
		else
			guard->binds[kept++] = guard->binds[i];
	}
	guard->bind_count = kept;
	return 0;
}

int guard_unbind(struct guard *guard, const struct policy *next, enum guard_force force,
		 struct error *err)
{
	scoped_wanted wanted = { 0 };

	if (find_wanted(next, &wanted, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < guard->bind_count;) {
		if (is_wanted(next, &wanted, guard->binds[i])) {
			i++;
			continue;
		}

		int r = unbind(guard, guard->binds[i], err);
		if (r == -EBUSY && force == GUARD_FORCED) {
			r = daemon_kill_all(guard->daemon, err)
				    ?: unbind(guard, guard->binds[i], err);
		}
		if (r < 0)
			return r;
		i = 0;
	}
	return 0;
}

static int bind_path(struct guard *guard, const char *path, mode_t type, struct error *err)
{
	struct sandbox *sandbox = guard->daemon->sandbox;
	scoped_free char *copy = strdup(path);

	if (!copy || array_reserve(guard->binds, guard->bind_capacity, guard->bind_count + 1) < 0)
		return error_no_memory(err);

	/* What the session has removed or moved stays so, and the daemon routes that path. */
	int r = overlay_pin_mount_point(guard->daemon->overlay, path, err);
	if (r == -ENOENT || r == -ENOTDIR) {
		*err = (struct error){ 0 };
		return 0;
	}
	if (r == 0)
		r = type == S_IFDIR ? sandbox_bind(sandbox, path, err)
				    : sandbox_bind_socket(sandbox, path, path, err);
	if (r < 0)
		return error_wrap(err, "pass '%s' through to the host", path);
	guard->binds[guard->bind_count++] = take_ptr(copy);
	return 0;
}

static bool is_under_bind(const struct guard *guard, const char *path)
{
	for (size_t i = 0; i < guard->bind_count; i++)
		if (path_is_within(path, guard->binds[i]))
			return true;
	return false;
}

/* Returns 1, or 0 if a bind beneath it is in use: then the daemon goes on routing the rest. */
static int clear_beneath(struct guard *guard, const char *path, struct error *err)
{
	for (size_t i = 0; i < guard->bind_count;) {
		if (!path_is_within(guard->binds[i], path)) {
			i++;
			continue;
		}

		int r = unbind(guard, guard->binds[i], err);
		if (r < 0)
			return r == -EBUSY ? 0 : r;
		i = 0;
	}
	return 1;
}

int guard_bind(struct guard *guard, struct error *err)
{
	const struct policy *policy = guard->daemon->policy;
	scoped_wanted wanted = { 0 };

	if (find_wanted(policy, &wanted, err) < 0)
		return error_result(err);

	for (size_t i = 0; i < wanted.count; i++) {
		const char *path = wanted.grants[i].path;
		if (wanted.grants[i].kind != GRANT_BIND || is_under_bind(guard, path))
			continue;

		int r = clear_beneath(guard, path, err);
		if (r < 0 || (r > 0 && bind_path(guard, path, S_IFDIR, err) < 0))
			return error_result(err);
	}
	for (size_t i = 0; i < wanted.sockets->count; i++) {
		const char *path = wanted.sockets->items[i];

		if (is_wanted(policy, &wanted, path) && !is_under_bind(guard, path) &&
		    bind_path(guard, path, S_IFSOCK, err) < 0)
			return error_result(err);
	}
	return 0;
}

int guard_refresh_binds(struct guard *guard, struct error *err)
{
	sandbox_follow_sockets(guard->daemon->sandbox);

	scoped_lock(&guard->change_lock);
	const struct policy *policy = guard->daemon->policy;
	if (guard->bind_count == 0 && policy_terms(policy)->sockets.count == 0)
		return 0;

	const int r = guard_unbind(guard, policy, GUARD_PATIENT, err);
	if (r < 0 && r != -EBUSY)
		return r;
	*err = (struct error){ 0 };
	return guard_bind(guard, err);
}
