#include "session/api/changes/import.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/number.h"
#include "tools/cli/changes/render.h"
#include "tools/cli/exchange/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/select.h"

#define PADDING_BYTES_MAX ((size_t)1 << 20)

struct import_options {
	bool outside;
};

static void report(const struct cli_args *args, const struct import_result *result)
{
	const struct review *review = &result->review;
	const char *name = review->layer->session->name;
	size_t count = 0;

	for (size_t i = 0; i < review->list->count; i++)
		count += review->list->records[i]->kind != CHANGE_NONE;
	if (result->lacks_repository)
		cli_warn(
			"it changes .git, and this workspace has no such directory: import it in a "
			"clone, or take the files alone with 'scratchfs commit --exclude .git'");
	if (args->json) {
		json_t *object = render_json_report(review);

		json_object_set_new(object, "changes", json_integer((json_int_t)count));
		cli_json_print(object);
		return;
	}
	(void)puts(name);
	cli_note("imported %zu change%s; review with 'scratchfs status -s %s'", count,
		 plural(count), name);
}

static int run_import(const struct cli_args *args, struct error *err)
{
	const char *path = args->operands[0];
	scoped_fd fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	const struct import_options *options = args->options;
	const struct import_request request = { fd, path, args->session, options->outside };
	scoped_free char *workspace = NULL;
	scoped_import_result result = { 0 };
	scoped_buffer padding = { 0 };

	if (fd < 0)
		return error_set(err, errno, "open '%s': %m", path);
	if (cli_workspace(args, &workspace, err) < 0 ||
	    api_import(workspace, &request, &result, err) < 0)
		return error_wrap(err, "import '%s'", path);
	report(args, &result);

	/* An archive goes on past its last member, and its writer must not meet a broken pipe. */
	(void)io_read_all(fd, PADDING_BYTES_MAX, &padding);
	return STATUS_DONE;
}

const struct cli_command cmd_import = {
	.name = "import",
	.operands = "FILE",
	.operands_min = 1,
	.operands_max = 1,
	.summary = "Open an exported session in this workspace",
	.description =
		"Makes a new session from a file that 'export' wrote, and prints its name: the\n"
		"one it had, or that of -s. The host stays as it is until you commit. The policy\n"
		"is that of any new session here. A FILE of - is the standard input.\n",
	.examples = "scratchfs import work.scratchfs\n"
		    "scratchfs import -s from-ci -C ~/shop work.scratchfs\n"
		    "ssh builder scratchfs export -s fix | scratchfs import -\n",
	.flags =
		(const struct cli_flag[]){
			{ "outside", 0, CLI_BOOL, offsetof(struct import_options, outside), NULL,
			  "Accept changes outside the workspace" },
			{ 0 },
		},
	.options_size = sizeof(struct import_options),
	.run = run_import,
};
