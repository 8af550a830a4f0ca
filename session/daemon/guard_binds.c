/* Keeps the sandbox's bind mounts in step with the policy's grants and sockets. */
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/overlay.h"
#include "policy/audit/reader.h"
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

static bool covers(const char *grant, const char *path)
{
	return path_is_within(path, grant) || fnmatch(grant, path, FNM_LEADING_DIR) == 0;
}

static int refuse_if_revoked(void *path, maybe_unused int64_t time_ns,
			     const struct audit_event *event, struct error *err)
{
	const bool is_damaged = event->kind == AUDIT_DROPPED && *event->rule;

	if (is_damaged || (event->kind == AUDIT_REVOKE && covers(event->target, path)))
		return error_set(err, EPERM, "it was granted");
	return 0;
}

/* Now or earlier, as what it left stays on the host. A home's dotfiles are no project's work. */
static bool may_have_written(const struct daemon *daemon, const char *path)
{
	const struct verdict verdict = policy_judge(daemon->policy, path);
	const char *workspace = policy_terms(daemon->policy)->workspace;

	if (verdict.route == ROUTE_HOST ||
	    (verdict.route == ROUTE_ASK && verdict.approved == ROUTE_HOST))
		return true;
	if (path_is_within(path, workspace) && !path_is_within(resolve_home() ?: "/", workspace))
		return true;
	settings_each(policy_settings(daemon->policy), setting)
		if (setting->key == KEY_WRITE && covers(setting->operand, path))
			return true;
	return audit_read(daemon->session->dir_fd, &(uint64_t){ 0 }, refuse_if_revoked,
			  (void *)path, &(struct error){ 0 }) < 0;
}

/* Neither the session nor another user, as in /tmp, may choose which socket is passed through. */
static int read_trusted_link(void *daemon, const char *path, struct buffer *target)
{
	struct stat st;

	int r = resolve_read_host_link(NULL, path, target);
	if (r < 0 || target->size == 0)
		return r;
	if (lstat(path, &st) < 0)
		return negative_errno();
	return (st.st_uid != geteuid() && st.st_uid != 0) || may_have_written(daemon, path) ? -EPERM
											    : 0;
}

int guard_bind_socket(struct daemon *daemon, const char *source, const char *target,
		      struct error *err)
{
	return sandbox_bind_socket(daemon->sandbox, source, target,
				   (struct link_reader){ read_trusted_link, daemon }, err);
}

/* Such a one stays a symlink inside, where it leads only to sockets that are bound anyway. */
static bool is_unusable_link(struct daemon *daemon, const char *path)
{
	scoped_buffer end = { 0 };
	struct stat st;

	return lstat(path, &st) == 0 && S_ISLNK(st.st_mode) &&
	       (resolve_with(&(struct link_reader){ read_trusted_link, daemon }, path, &end) < 0 ||
		lstat(end.data, &st) < 0 || !S_ISSOCK(st.st_mode));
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
				    : guard_bind_socket(guard->daemon, path, path, err);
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
		    !is_unusable_link(guard->daemon, path) &&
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
