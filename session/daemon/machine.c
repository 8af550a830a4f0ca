#include "session/daemon/machine.h"

#include <sys/stat.h>

#include "base/array.h"
#include "overlay/overlay.h"
#include "sandbox/names.h"
#include "sandbox/sandbox.h"
#include "session/daemon/guard_binds.h"

struct names_file {
	const char *path;
	int (*make)(struct buffer *text);
	bool wanted;
};

/* The layer remembers what was presented, and the host may have changed since. */
static int present_names(struct overlay *overlay, struct names_file file, struct error *err)
{
	scoped_buffer text = { 0 };

	int r = file.wanted ? file.make(&text) : 0;
	if (r < 0)
		return error_set(err, r, "read '%s': %m", file.path);
	if (text.size == 0)
		return overlay_unpresent(overlay, file.path, err);
	return overlay_present(overlay, file.path, S_IFREG | 0444, text.data, text.size, err);
}

static int prepare(struct daemon *daemon, void **ret_state, struct error *err)
{
	const struct policy_terms *terms = policy_terms(daemon->policy);
	const bool is_user = sandbox_user(terms->root).identity == IDENTITY_USER;
	const struct names_file files[] = {
		{ NAMES_USERS, names_add_user, is_user },
		{ NAMES_GROUPS, names_add_group, is_user },
		{ NAMES_HOSTS, names_move_machine_to_loopback, terms->net.mode != NET_HOST },
	};

	*ret_state = daemon;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (present_names(daemon->overlay, files[i], err) < 0)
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
	return guard_follow_sockets(((struct daemon *)state)->guard, err);
}

static int handle_ssh_agent(const struct daemon_call *call, struct error *err)
{
	const char *path = fields_string(&call->request->fields, "path");

	if (!path || !policy_terms(call->daemon->policy)->ssh_agent)
		return error_set(err, EPERM, "the session's policy has no ssh agent");
	return sandbox_bind_socket(call->daemon->sandbox, path, MACHINE_SSH_AGENT, err);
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
