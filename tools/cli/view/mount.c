#include <string.h>

#include "base/path.h"
#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "session/client/view.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"
#include "tools/cli/view/commands.h"
#include "tools/cli/view/server.h"

struct mount_options {
	bool outside;
};

static int find_directory(const char *text, struct buffer *dir, struct error *err)
{
	scoped_buffer absolute = { 0 };

	if (resolve_absolute(text, NULL, &absolute, err) < 0)
		return error_result(err);

	int r = resolve_path(absolute.data, RESOLVE_ALL, dir);
	return r < 0 ? error_set(err, r, "resolve '%s': %m", text) : 0;
}

/* The session could take the directory away, and put files of its own where the mount was. */
static int check_not_granted(const struct session *session, const char *dir, struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, err) < 0)
		return error_result(err);
	if (policy_route(policy, dir) != ROUTE_HOST)
		return 0;
	err->hint = "choose a directory outside its grants";
	return error_set(err, EINVAL, "session '%s' can write to '%s'", session->name, dir);
}

/* So that a session that cannot be read fails here, with its reason. */
static int try_view(struct session *session, const char *root, struct error *err)
{
	scoped_view *view = NULL;
	struct stat st;

	return view_open(session, VIEW_WAITS, &view, err) ?: view_stat(view, root, &st, err);
}

static int check_unmounted(const char *dir, struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	const struct mount_entry *mount = view_mounts_find(&mounts, dir);
	if (!mount)
		return 0;
	if (view_mount_is_stale(mount))
		return view_mount_remove(mount, err);
	err->hint = "'scratchfs unmount' frees it";
	return error_set(err, EEXIST, "a session is mounted on '%s' already", dir);
}

static int make_empty_directory(const char *path, struct error *err)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_set(err, errno, "make '%s': %m", path);

	scoped_dir *dir = opendir(path);
	if (!dir)
		return error_set(err, errno, "open '%s': %m", path);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (path_is_name(entry->d_name))
			return error_set(err, ENOTEMPTY,
					 "'%s' is not empty, and a mount would cover its files",
					 path);
	return 0;
}

static void report_mount(const struct cli_args *args, const struct session *session,
			 const char *root, const char *dir)
{
	if (!args->json) {
		cli_say("%s shows %s of session '%s', read-only.", dir, root, session->name);
		return;
	}

	json_t *object = cli_json_about(session->name);
	cli_json_set_path(object, "mount", dir);
	cli_json_set_path(object, "root", root);
	cli_json_print(object);
}

static int mount_run(const struct cli_args *args, struct error *err)
{
	const struct mount_options *options = args->options;
	const enum view_scope scope = options->outside ? VIEW_OUTSIDE : VIEW_WORKSPACE;
	scoped_session *session = NULL;
	scoped_buffer dir = { 0 };

	/* A pipe that the server inherited would keep its reader waiting. */
	if (close_range(STDERR_FILENO + 1, ~0U, 0) < 0)
		return error_set(err, errno, "close inherited descriptors: %m");

	if (find_directory(args->operands[0], &dir, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0)
		return error_result(err);

	const char *root = view_scope_root(scope, session);
	if (check_not_granted(session, dir.data, err) < 0 || try_view(session, root, err) < 0 ||
	    check_unmounted(dir.data, err) < 0 || make_empty_directory(dir.data, err) < 0 ||
	    view_server_start(session, scope, dir.data, err) < 0)
		return error_result(err);
	report_mount(args, session, root, dir.data);
	return STATUS_DONE;
}

const struct cli_command cmd_mount = {
	.name = "mount",
	.operands = "DIR",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Show a session's workspace in a directory, live and read-only",
	.description =
		"DIR must be empty, and is made if need be. The mount follows the session as it\n"
		"starts and stops. Nothing in it can be executed, it has no .git, and symlinks\n"
		"that lead out of it are left out.\n",
	.examples = "scratchfs mount ~/view\nscratchfs mount -s bot --outside ~/view\n",
	.flags =
		(const struct cli_flag[]){
			{ "outside", 0, CLI_BOOL, offsetof(struct mount_options, outside), NULL,
			  "Show the session's whole root" },
			{ 0 },
		},
	.options_size = sizeof(struct mount_options),
	.run = mount_run,
};

static int unmount_run(const struct cli_args *args, struct error *err)
{
	scoped_mountinfo mounts = { 0 };
	scoped_buffer dir = { 0 };

	if (find_directory(args->operands[0], &dir, err) < 0 || view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	const struct mount_entry *mount = view_mounts_find(&mounts, dir.data);
	if (!mount)
		return error_set(err, ENOENT, "no session of yours is mounted on '%s'", dir.data);
	if (view_mount_remove(mount, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_new();

		cli_json_set_path(object, "mount", dir.data);
		cli_json_print(object);
	}
	return STATUS_DONE;
}

const struct cli_command cmd_unmount = {
	.name = "unmount",
	.operands = "DIR",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Remove a session's mount",
	.description = "Programs that have files open in it can finish reading them.\n",
	.examples = "scratchfs unmount ~/view\n",
	.traits = CLI_NO_SESSION,
	.run = unmount_run,
};
