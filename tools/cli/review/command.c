#include "tools/cli/review/command.h"

#include "base/array.h"
#include "tools/cli/helper.h"

static int hand_over(const struct cli_args *args, struct error *err)
{
	const struct review_options *options = args->options;
	const struct {
		bool given;
		const char *flag, *value;
	} flags[] = {
		{ args->session && !args->session_inherited, "--session", args->session },
		{ args->workspace, "--workspace", args->workspace },
		{ args->json, "--json" },
		{ args->quiet, "--quiet" },
		{ options->no_open, "--no-open" },
		{ options->ignored, "--ignored" },
		{ options->port, "--port", options->port },
		{ options->output, "--output", options->output },
	};
	const char *argv[2 * ARRAY_SIZE(flags) + 3] = { "scratchfs", "review" };
	size_t count = 2;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (flags[i].given)
			argv[count++] = flags[i].flag;
		if (flags[i].given && flags[i].value)
			argv[count++] = flags[i].value;
	}
	return helper_exec(REVIEW_HELPER_NAME, (char *const *)argv, err);
}

#define REVIEW_OPTION(member) offsetof(struct review_options, member)

static const struct cli_flag review_flags[] = {
	{ "no-open", 0, CLI_BOOL, REVIEW_OPTION(no_open), NULL, "Only print the link" },
	{ "port", 0, CLI_STRING, REVIEW_OPTION(port), "PORT", "Listen there, not on a free port" },
	{ "output", 'o', CLI_STRING, REVIEW_OPTION(output), "FILE",
	  "Write a static report, and serve nothing" },
	{ "ignored", 0, CLI_BOOL, REVIEW_OPTION(ignored), NULL,
	  "Put what git ignores in that report too" },
	{ 0 },
};

const struct cli_command cmd_review = {
	.name = "review",
	.summary = "Review a session in the browser",
	.description =
		"Serves a page on loopback until it is interrupted, and prints a link that works\n"
		"once. There you can read the changes, commit or discard files, commit hunks,\n"
		"undo, answer requests and change grants.\n",
	.examples = "scratchfs review\n"
		    "scratchfs review -s upgrade --no-open\n"
		    "scratchfs review --output report.html\n",
	.flags = review_flags,
	.options_size = sizeof(struct review_options),
	.run = hand_over,
};
