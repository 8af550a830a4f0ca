#include <string.h>

#include "base/path.h"
#include "base/relative.h"
#include "policy/load/resolve.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"
#include "tools/cli/view/commands.h"
#include "tools/cli/view/mounts.h"
#include "tools/cli/view/window.h"

/* The latest that is still served, or NULL. */
static const char *find_mount(const struct mountinfo *mounts, const struct session *session,
			      enum view_scope scope)
{
	const struct view_source source = view_source_of(session, scope);

	for (size_t i = mounts->count; i-- > 0;)
		if (strcmp(mounts->entries[i].source, source.text) == 0 &&
		    !view_mount_is_stale(&mounts->entries[i]))
			return mounts->entries[i].point;
	return NULL;
}

static int map_path(const struct session *session, const char *path, struct buffer *mapped,
		    struct error *err)
{
	scoped_mountinfo mounts = { 0 };

	if (view_mounts_load(&mounts, err) < 0)
		return error_result(err);

	for (enum view_scope scope = 0; scope < VIEW_SCOPES; scope++) {
		const char *root = view_scope_root(scope, session);
		const char *dir = find_mount(&mounts, session, scope);

		if (!dir || window_excludes(root, path))
			continue;

		const char *rest = path_beneath(path, root);
		if (buffer_add_string(mapped, dir) < 0 || (*rest && path_append(mapped, rest) < 0))
			return error_no_memory(err);
		return 0;
	}

	if (window_excludes("/", path))
		err->hint = "no mount has .git, /proc, /dev or /sys; try 'scratchfs cat'";
	else if (path_is_within(path, session->workspace))
		err->hint = "make one with 'scratchfs mount DIR'";
	else
		err->hint = "make one with 'scratchfs mount --outside DIR'";
	return error_set(err, ENOENT, "no mount of session '%s' shows '%s'", session->name, path);
}

static int resolve_inside(struct session *session, const char *text, struct buffer *path,
			  struct error *err)
{
	scoped_buffer absolute = { 0 };
	scoped_view *view = NULL;

	if (resolve_absolute(text, NULL, &absolute, err) < 0 ||
	    view_open(session, VIEW_WAITS, &view, err) < 0)
		return error_result(err);
	return view_resolve(view, absolute.data, path, err);
}

static int path_run(const struct cli_args *args, struct error *err)
{
	scoped_session *session = NULL;
	scoped_buffer path = { 0 }, mapped = { 0 };

	if (cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    resolve_inside(session, args->operands[0], &path, err) < 0 ||
	    map_path(session, path.data, &mapped, err) < 0)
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
