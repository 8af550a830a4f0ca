#include "session/api/run/mount.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"
#include "tools/cli/view/commands.h"

struct mount_options {
	bool outside;
};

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

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_mount(session, &(struct mount_request){ args->operands[0], scope }, &dir, err) < 0)
		return error_result(err);
	report_mount(args, session, view_scope_root(scope, session), dir.data);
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
	scoped_buffer dir = { 0 };

	if (api_unmount(args->operands[0], &dir, err) < 0)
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

static int path_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_buffer mapped = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_path(session, args->operands[0], &mapped, err) < 0)
		return error_result(err);

	if (args->json) {
		json_t *object = cli_json_about(session->name);

		cli_json_set_path(object, "path", mapped.data);
		cli_json_print(object);
	} else if (cli_is_terminal(stdout)) {
		cli_print(stdout, "%s\n", mapped.data);
	} else {
		printf("%s\n", mapped.data);
	}
	return STATUS_DONE;
}

const struct cli_command cmd_path = {
	.name = "path",
	.operands = "PATH",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Print where a session's path lies under its mount",
	.description = "Symlinks are resolved inside the session. The path need not exist yet.\n",
	.examples = "less \"$(scratchfs path src/main.c)\"\n",
	.run = path_run,
};
