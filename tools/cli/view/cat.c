#include <string.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/number.h"
#include "policy/load/resolve.h"
#include "policy/policy.h"
#include "session/client/view.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"
#include "tools/cli/view/commands.h"

struct cat_options {
	const char *offset;
};

static int parse_offset(const char *text, uint64_t *ret, struct error *err)
{
	if (!number_parse(text, INT64_MAX - VIEW_READ_BYTES_MAX, ret))
		return cli_usage_error(err, "--offset takes a number of bytes, not '%s'", text);
	return 0;
}

/* To the session a hidden path is just absent, but the user is owed the reason. */
static int explain_absence(const struct session *session, const char *path, struct error *err)
{
	scoped_policy *policy = NULL;

	if (session_load_policy(session, &policy, &(struct error){ 0 }) < 0)
		return error_result(err);

	struct verdict verdict = policy_judge(policy, path);
	if (verdict.route != ROUTE_HIDDEN)
		return error_result(err);
	return error_set(err, EACCES, "'%s' is hidden from session '%s' by the rule: %s", path,
			 session->name, verdict.rule->text);
}

static int find_file(const struct session *session, struct view *view, const char *path,
		     struct stat *ret, struct error *err)
{
	if (resolve_is_kernel_path(path)) {
		err->hint = "read it inside, with 'scratchfs run'";
		return error_set(err, EINVAL, "'%s' is in the session's own /proc, /dev or /sys",
				 path);
	}

	int r = view_stat(view, path, ret, err);
	if (r < 0)
		return r == -ENOENT ? explain_absence(session, path, err) : r;
	if (!S_ISREG(ret->st_mode))
		return error_set(err, EINVAL, "'%s' is not a regular file in the session", path);
	return 0;
}

/* Leaves the last character, if it may be cut short, for the next read. */
static void drop_partial_character(struct buffer *data)
{
	for (size_t back = 1; back <= 3; back++)
		if ((unsigned char)data->data[data->size - back] >= 0xc0) {
			buffer_truncate(data, data->size - back);
			return;
		}
}

static int write_out(const struct buffer *data, struct error *err)
{
	scoped_buffer escaped = { 0 };

	if (cli_is_terminal(stdout)) {
		if (escape_content(&escaped, data->data, data->size) < 0)
			return error_no_memory(err);
		data = &escaped;
	}

	int r = io_write(STDOUT_FILENO, data->data, data->size);
	return r < 0 ? error_set(err, r, "write the output: %m") : 0;
}

static int copy_out(struct view *view, const char *path, struct view_range range, struct error *err)
{
	for (bool more = true; more;) {
		scoped_buffer data = { 0 };

		if (view_read(view, path, &range, &data, err) < 0)
			return error_result(err);
		more = data.size == range.size;
		if (more)
			drop_partial_character(&data);
		if (write_out(&data, err) < 0)
			return error_result(err);
		range.offset += data.size;
	}
	return STATUS_DONE;
}

static int cat_run(const struct cli_args *args, struct error *err)
{
	const struct cat_options *options = args->options;
	struct view_range range = { .size = VIEW_READ_BYTES_MAX };
	scoped_session *session = NULL;
	scoped_view *view = NULL;
	scoped_buffer absolute = { 0 }, path = { 0 };
	struct stat st;

	if (parse_offset(options->offset ?: "0", &range.offset, err) < 0 ||
	    resolve_absolute(args->operands[0], NULL, &absolute, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    view_open(session, VIEW_WAITS, &view, err) < 0 ||
	    view_resolve(view, absolute.data, &path, err) < 0 ||
	    find_file(session, view, path.data, &st, err) < 0)
		return error_result(err);
	range.ino = st.st_ino;
	return copy_out(view, path.data, range, err);
}

const struct cli_command cmd_cat = {
	.name = "cat",
	.operands = "PATH",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Print a file as a session sees it",
	.description =
		"The session may be running or not. Symlinks are resolved inside it, and its\n"
		"policy holds. On a terminal, control characters are escaped.\n",
	.examples =
		"scratchfs cat src/main.c\nscratchfs cat -s bot --offset 4096 /tmp/transcript\n",
	.flags =
		(const struct cli_flag[]){
			{ "offset", 0, CLI_STRING, offsetof(struct cat_options, offset), "BYTES",
			  "Start this far into the file" },
			{ 0 },
		},
	.options_size = sizeof(struct cat_options),
	.run = cat_run,
};
