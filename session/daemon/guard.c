#include <fcntl.h>
#include <sys/stat.h>

#include "fs/fs.h"
#include "overlay/hooks.h"
#include "policy/audit/audit.h"
#include "policy/compose/grants.h"
#include "sandbox/net/net.h"
#include "session/daemon/guard_state.h"

/* ---- Changing ---- */

static int present_policy(const struct daemon *daemon, struct error *err)
{
	scoped_buffer text = { 0 };

	if (policy_export(daemon->policy, &text, err) < 0)
		return error_result(err);
	return overlay_present(daemon->overlay, POLICY_INSIDE_PATH, S_IFREG | 0444, text.data,
			       text.size, err);
}

/* Takes `next`, which is stored already, and for which the binds have been taken away. */
static int switch_to(struct guard *guard, struct policy *next, struct error *err)
{
	struct daemon *daemon = guard->daemon;

	policy_replace(daemon->policy, next);
	overlay_reroute(daemon->overlay);

	/* Before waiting for the kernel: a request that waits holds its directory's lock. */
	int r = net_apply_policy(daemon->net, err);
	guard_release_allowed(guard);
	if (r < 0 || present_policy(daemon, err) < 0)
		return error_result(err);
	fs_catch_up(daemon->fs);
	return guard_bind(guard, err);
}

static int change_to(struct guard *guard, struct policy *next, enum guard_force force,
		     struct error *err)
{
	scoped_policy *owned = next;

	if (guard_unbind(guard, next, force, err) < 0 || policy_prepare_grants(next, err) < 0 ||
	    session_save_policy(guard->daemon->session, next, err) < 0)
		return error_result(err);
	return switch_to(guard, take_ptr(owned), err);
}

int guard_apply(struct guard *guard, const struct policy_edit *edit, enum guard_force force,
		struct error *err)
{
	const struct daemon *daemon = guard->daemon;
	scoped_policy *next = NULL;
	scoped_buffer before = { 0 };
	scoped_lock(&guard->change_lock);

	if (policy_edit_apply(daemon->policy, edit, &next, err) < 0 ||
	    policy_save(daemon->policy, &before, err) < 0)
		return error_result(err);
	if (policy_equal(daemon->policy, next))
		return 0;

	const char *fixed = policy_needs_restart(daemon->policy, next);
	if (fixed) {
		error_because(err, "needs_stopped_session");
		return error_set(err, EBUSY, "--%s cannot change while session '%s' is running",
				 fixed, daemon->session->name);
	}
	const struct policy_terms *terms = policy_terms(daemon->policy);
	if (change_to(guard, take_ptr(next), force, err) == 0)
		return 0;

	/* GD1 */
	struct error later = { 0 };
	if (policy_terms(daemon->policy) == terms)
		(void)guard_bind(guard, &later);
	else if (policy_load(before.data, before.size, &next, &later) == 0)
		(void)change_to(guard, take_ptr(next), GUARD_PATIENT, &later);
	return error_result(err);
}

static int load_settings(const struct fields *fields, const char *key, struct settings *list,
			 struct error *err)
{
	struct field field = { 0 };

	return fields_next(fields, key, &field) ? settings_load(field.value, field.size, list, err)
						: 0;
}

static int handle_edit(const struct daemon_call *call, struct error *err)
{
	const struct fields *request = &call->request->fields;
	scoped_policy_edit edit = { 0 };

	if (load_settings(request, "added", &edit.added, err) < 0 ||
	    load_settings(request, "removed", &edit.removed, err) < 0)
		return error_result(err);
	return guard_apply(call->state, &edit,
			   fields_number(request, "force") ? GUARD_FORCED : GUARD_PATIENT, err);
}

static int handle_binds(const struct daemon_call *call, maybe_unused struct error *err)
{
	struct guard *guard = call->state;
	scoped_lock(&guard->change_lock);

	for (size_t i = 0; i < guard->bind_count; i++)
		fields_add_string(&call->reply->fields, "path", guard->binds[i]);
	return 0;
}

/* ---- Following the host's mounts ---- */

/*
 * A new mount may show a hidden directory in a second place. If that is beneath a bind that is in
 * use, the only way to keep it hidden is to end the commands.
 */
static void *watch_mounts(void *context)
{
	struct guard *guard = context;

	while (stoppable_wait(&guard->mount_watcher, guard->mountinfo_fd, POLLPRI, -1) ==
	       AWOKE_BY_EVENT) {
		struct error err = { 0 };

		if (guard_apply(guard, &(struct policy_edit){ 0 }, GUARD_FORCED, &err) < 0)
			(void)fprintf(stderr, "follow the host's mounts: %s\n", err.message);
	}
	return NULL;
}

static int start_watching_mounts(struct guard *guard, struct error *err)
{
	guard->mountinfo_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);

	const int r = guard->mountinfo_fd < 0
			      ? negative_errno()
			      : stoppable_start(&guard->mount_watcher, watch_mounts, guard);
	return r < 0 ? error_set(err, r, "watch the host's mounts: %m") : 0;
}

/* ---- The service ---- */

static void guard_halt(void *state)
{
	struct guard *guard = state;

	audit_set_namer(guard->daemon->audit, NULL, NULL);
	guard_remember_answers(guard->daemon);
	stoppable_stop(&guard->mount_watcher);
}

static void guard_stop(void *state)
{
	struct guard *guard = state;

	guard->daemon->guard = NULL;
	close_fd_at(&guard->mountinfo_fd);
	for (size_t i = 0; i < guard->bind_count; i++)
		free(guard->binds[i]);
	free(guard->binds);
	free(guard);
}

static int guard_prepare(struct daemon *daemon, void **ret_state, struct error *err)
{
	struct guard *guard = malloc(sizeof(*guard));

	if (!guard)
		return error_no_memory(err);
	*guard = (struct guard){
		.daemon = daemon,
		.change_lock = PTHREAD_MUTEX_INITIALIZER,
		.request_lock = PTHREAD_MUTEX_INITIALIZER,
		.mountinfo_fd = -1,
	};
	*ret_state = daemon->guard = guard;
	if (policy_prepare_grants(daemon->policy, err) < 0)
		return error_result(err);
	guard_recall_answers(daemon);
	guard_start_auditing(guard);
	return present_policy(daemon, err);
}

static int guard_start(struct daemon *daemon, maybe_unused void **ret_state, struct error *err)
{
	return guard_bind(daemon->guard, err) ?: start_watching_mounts(daemon->guard, err);
}

static void guard_rest(void *state)
{
	struct guard *guard = state;

	guard_remember_answers(guard->daemon);
	guard->made_count = 0;
}

static int guard_wake(void *state, struct error *err)
{
	const struct daemon *daemon = ((struct guard *)state)->daemon;

	return policy_prepare_grants(daemon->policy, err) ?: present_policy(daemon, err);
}

const struct daemon_service guard_service = {
	.prepare = guard_prepare,
	.start = guard_start,
	.rest = guard_rest,
	.wake = guard_wake,
	.before_kill = guard_deny_all,
	.halt = guard_halt,
	.stop = guard_stop,
	.requests =
		(const struct daemon_request[]){
			{ "edit-policy", handle_edit },
			{ "binds", handle_binds },
			{ "requests", guard_handle_requests },
			{ "answer", guard_handle_answer },
			{ 0 },
		},
};
