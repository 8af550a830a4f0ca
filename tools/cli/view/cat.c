#include "session/api/run/cat.h"
#include "base/number.h"
#include "tools/cli/run/result.h"
#include "tools/cli/select.h"
#include "tools/cli/view/commands.h"

struct cat_options {
	const char *offset;
};

static int parse_offset(const char *text, uint64_t *ret, struct error *err)
{
	if (!number_parse(text, CAT_OFFSET_MAX, ret))
		return cli_usage_error(err, "--offset takes a number of bytes, not '%s'", text);
	return 0;
}

static int cat_run(const struct cli_args *args, struct error *err)
{
	const struct cat_options *options = args->options;
	struct cat_request request = { args->operands[0], .output = { result_print_content } };
	scoped_session *session = NULL;

	if (parse_offset(options->offset ?: "0", &request.offset, err) < 0 ||
	    cli_open_session(args, SESSION_READ, &session, err) < 0 ||
	    api_cat(session, &request, &(struct cat_result){ 0 }, err) < 0)
		return error_result(err);
	return STATUS_DONE;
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
