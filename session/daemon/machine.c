#include "session/daemon/machine.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "overlay/overlay.h"
#include "sandbox/names.h"
#include "sandbox/sandbox.h"
#include "session/daemon/guard_binds.h"

int machine_present(struct overlay *overlay, const char *path, const struct buffer *text,
		    struct error *err)
{
	if (text->size == 0)
		return overlay_unpresent(overlay, path, err);
	return overlay_present(overlay, path, S_IFREG | 0444, text->data, text->size, err);
}

static int present_names(struct overlay *overlay, const struct policy_terms *terms,
			 struct error *err)
{
	scoped_buffer users = { 0 }, groups = { 0 }, hosts = { 0 };

	int r = terms->net.mode == NET_HOST ? 0 : names_adjust_hosts(&terms->net, &hosts);
	if (r == 0 && sandbox_user(terms->root).identity == IDENTITY_USER)
		r = names_add_user(&users) ?: names_add_group(&groups);
	if (r < 0)
		return error_set(err, r, "read the names of users and hosts: %m");
	return machine_present(overlay, NAMES_USERS, &users, err)
	    ?: machine_present(overlay, NAMES_GROUPS, &groups, err)
	    ?: machine_present(overlay, NAMES_HOSTS, &hosts, err);
}

/*
 * A runtime directory is often missing, as after su, and for a command to make it would be a
 * change. Only those under /run are presented, since no review shows what a presented directory
 * holds.
 */
static int present_runtime_dirs(struct overlay *overlay, const struct policy_strings *dirs,
				struct error *err)
{
	for (size_t i = 0; i < dirs->count; i++) {
		const char *path = dirs->items[i], *name = NULL;
		scoped_fd parent_fd = starts_with(path, "/run/")
					      ? path_open_parent(AT_FDCWD, path, O_PATH, &name)
					      : -1;

		if (parent_fd < 0)
			continue;
		if (faccessat(parent_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
			(void)overlay_present(overlay, path, S_IFDIR | 0700, "", 0,
					      &(struct error){ 0 });
		else if (overlay_unpresent(overlay, path, err) < 0)
			return error_result(err);
	}
	return 0;
}

static int prepare(struct daemon *daemon, void **ret_state, struct error *err)
{
	const struct policy_terms *terms = policy_terms(daemon->policy);

	*ret_state = daemon;
	if (present_names(daemon->overlay, terms, err) < 0 ||
	    present_runtime_dirs(daemon->overlay, &terms->temp_dirs, err) < 0)
		return error_result(err);
	if (!terms->ssh_agent)
		return 0;
	if (overlay_present(daemon->overlay, MACHINE_SSH_AGENT, S_IFREG | 0600, "", 0, err) < 0)
		return error_result(err);
	return overlay_pin_mount_point(daemon->overlay, MACHINE_SSH_AGENT, err);
}

static int wake(void *daemon, struct error *err)
{
	return prepare(daemon, &daemon, err);
}

static int before_command(void *state, struct error *err)
{
	return guard_refresh_binds(((struct daemon *)state)->guard, err);
}

static int handle_ssh_agent(const struct daemon_call *call, struct error *err)
{
	const char *path = fields_string(&call->request->fields, "path");

	if (!path || !policy_terms(call->daemon->policy)->ssh_agent)
		return error_set(err, EPERM, "the session's policy has no ssh agent");
	return guard_bind_socket(call->daemon, path, MACHINE_SSH_AGENT, err);
}

/*
 * As root, sshd records each login, which is none of the session's work. It also confines a part of
 * itself in a directory that only the start of its service makes.
 */
static int handle_sshd(const struct daemon_call *call, struct error *err)
{
	static const char *const records[] = { "/var/log/lastlog", "/var/log/wtmp", "/run/utmp" };
	static const char jail[] = "/run/sshd";
	struct overlay *overlay = call->daemon->overlay;

	if (geteuid() != 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(records); i++)
		if (access(records[i], F_OK) == 0 &&
		    overlay_present(overlay, records[i], S_IFREG | 0664, "", 0, err) < 0)
			return error_result(err);
	return access(jail, F_OK) == 0 ? 0
				       : overlay_present(overlay, jail, S_IFDIR | 0755, "", 0, err);
}

const struct daemon_service machine_service = {
	.prepare = prepare,
	.wake = wake,
	.before_command = before_command,
	.requests =
		(const struct daemon_request[]){
			{ "ssh-agent", handle_ssh_agent },
			{ "sshd", handle_sshd },
			{ 0 },
		},
};
