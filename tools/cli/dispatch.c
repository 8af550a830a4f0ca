#include "tools/cli/dispatch.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/scope.h"
#include "session/client/inside.h"
#include "session/state/memory.h"
#include "tools/cli/help.h"
#include "tools/cli/hints/hints.h"
#include "tools/cli/json.h"
#include "tools/cli/output.h"
#include "tools/cli/pager.h"
#include "tools/cli/parse.h"
#include "tools/cli/select.h"
#include "tools/cli/unknown.h"

/* What cli_fail(), or the row of a cause, last said. It holds only for an error with the same
 * errno. */
static struct {
	int errno_value;
	enum cli_status status;
	const char *code;
} verdict;

int cli_fail(struct error *err, enum cli_status status, const char *code)
{
	verdict.errno_value = err->code;
	verdict.status = status;
	verdict.code = code;
	return error_result(err);
}

static bool has_verdict(const struct error *err)
{
	const struct cli_hint *hint = cli_hint_of(err);

	if (hint && hint->code)
		verdict = (typeof(verdict)){ err->code, hint->status, hint->code };
	return verdict.code && verdict.errno_value == err->code;
}

const char *cli_error_code(const struct error *err)
{
	static const struct {
		int errno_value;
		const char *code;
	} codes[] = {
		{ ENOENT, "not_found" },   { EEXIST, "exists" },
		{ ENOTUNIQ, "ambiguous" }, { EINVAL, "invalid" },
		{ EACCES, "denied" },	   { EPERM, "denied" },
		{ EBUSY, "busy" },	   { ENOSPC, "no_space" },
		{ EDQUOT, "no_space" },	   { ETIMEDOUT, "timed_out" },
		{ EBADMSG, "damaged" },	   { EPROTONOSUPPORT, "unsupported_version" },
		{ ELOST, "lost" },
	};

	if (has_verdict(err))
		return verdict.code;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i].errno_value == err->code)
			return codes[i].code;
	return "failed";
}

int cli_report(const struct error *err, bool json, enum cli_status status)
{
	if (json) {
		json_t *object = cli_json_new();

		cli_json_set_error(object, cli_error_code(err), err);
		cli_json_print(object);
	} else {
		cli_print_error(err);
	}
	return (int)(has_verdict(err) && status != STATUS_REFUSED ? verdict.status : status);
}

bool cli_mentions_json(int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (strcmp(argv[i], "--json") == 0)
			return true;
	return false;
}

/* Otherwise the first file opened would become stdout, and messages would be written into it. */
static int occupy_standard_fds(struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return error_set(err, errno, "open /dev/null: %m");
	return 0;
}

/* A patch or a list that was cut short must not pass for a whole one. */
static int finish_output(int status, enum cli_status failure)
{
	bool written = fflush(stdout) == 0 && !ferror(stdout);
	int code = errno;

	cli_pager_finish();
	if (written || code == EPIPE)
		return status;
	cli_warn("write to standard output: %s", strerror(code));
	return (int)failure;
}

static int ask_daemon(char *const *words, struct error *err)
{
	scoped(inside_answer_free) struct inside_answer answer = { 0 };

	if (inside_ask(words, &answer, err) < 0)
		return error_result(err);
	(void)fwrite(answer.out.data ?: "", 1, answer.out.size, stdout);
	(void)fflush(stdout);
	(void)fwrite(answer.err.data ?: "", 1, answer.err.size, stderr);
	return answer.status;
}

/* `line` is the command line as it was given, and `argv` is without the command's name. */
static int invoke(struct invocation *call, char **line, int argc, char **argv, struct error *err)
{
	int r = occupy_standard_fds(err);
	if (r < 0)
		return r;

	r = cli_parse(call, argc, argv, err);
	if (r < 0)
		return r;
	if (call->help) {
		help_print_command(call->command);
		return STATUS_DONE;
	}

	if (call->command->traits & CLI_ASKS_DAEMON && cli_is_inside())
		return ask_daemon(line + 1, err);

	cli_set_quiet(call->args.quiet);
	return call->command->run(&call->args, err);
}

int cli_run_command(const struct cli_command *command, int argc, char **argv)
{
	enum cli_status failure =
		command->traits & CLI_RUNS_COMMAND ? STATUS_REFUSED : STATUS_FAILED;
	scoped(invocation_free) struct invocation call = { .command = command };
	struct error err = { 0 };

	/* Common flags may stand before the command's name, which gives way to them. */
	size_t word = (size_t)cli_find_command_word(argc, argv);
	scoped_free char **words = calloc((size_t)argc, sizeof(*words));
	int status;

	if (words) {
		memcpy(words, argv, word * sizeof(*words));
		memcpy(words + word, argv + word + 1, ((size_t)argc - word - 1) * sizeof(*words));
		status = invoke(&call, argv, argc - 1, words, &err);
	} else {
		status = error_no_memory(&err);
	}
	if (status < 0)
		status = cli_report(&err, call.args.json, failure);
	return finish_output(status, failure);
}

const struct cli_command *cli_find_named(const struct cli_group *groups, const char *name)
{
	for (const struct cli_group *group = groups; group->commands; group++)
		for (const struct cli_command *const *each = group->commands; *each; each++)
			if (strcmp((*each)->name, name) == 0)
				return *each;
	return NULL;
}

const struct cli_command *cli_find_command(const struct cli_group *groups, int argc, char **argv)
{
	int word = cli_find_command_word(argc, argv);

	return word < argc ? cli_find_named(groups, argv[word]) : NULL;
}

static int show_help(const struct cli_group *groups, const char *topic, struct error *err)
{
	const struct cli_command *command = topic ? cli_find_named(groups, topic) : NULL;

	if (command)
		help_print_command(command);
	else if (topic)
		return refuse_unknown_command(groups, topic, err);
	else
		help_print_commands(groups);
	return STATUS_DONE;
}

static int answer_without_command(const struct cli_group *groups, int argc, char **argv,
				  struct error *err)
{
	const char *first = argc > 1 ? argv[1] : "";
	int word = cli_find_command_word(argc, argv);

	if (strcmp(first, "--version") == 0) {
		printf("scratchfs %s\n", SCRATCHFS_VERSION);
		return STATUS_DONE;
	}
	if (strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
		return show_help(groups, argv[2], err);
	if (word < argc)
		return refuse_unknown_command(groups, argv[word], err);
	if (argc > 1)
		return cli_usage_error(err, "a command is missing; 'scratchfs --help' lists them");

	help_print_commands(groups);
	return STATUS_USAGE;
}

int cli_main(const struct cli_group *groups, int argc, char **argv)
{
	const struct cli_command *command = cli_find_command(groups, argc, argv);
	struct error err = { 0 };

	if (command)
		return cli_run_command(command, argc, argv);

	int status = answer_without_command(groups, argc, argv, &err);
	if (status < 0)
		status = cli_report(&err, cli_mentions_json(argc, argv), STATUS_USAGE);
	return finish_output(status, STATUS_FAILED);
}
