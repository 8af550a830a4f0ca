#include <string.h>

#include "policy/secrets/environment.h"
#include "session/state/detached.h"
#include "tools/cli/dispatch.h"
#include "tools/cli/helper.h"
#include "tools/cli/output.h"
#include "tools/cli/policy/advice.h"
#include "tools/cli/prompt.h"
#include "tools/cli/run/commands.h"
#include "tools/cli/run/enter.h"
#include "tools/cli/run/result.h"

struct run {
	struct entry entry;
	char *shell[2];
	char **environment, *directory;
	struct command command;
	struct job_outcome outcome;
	json_t *refusals; /* of a command that was waited for */
	unsigned detached_number;
	char *output_path;
};

static void run_free(struct run *run)
{
	entry_free(&run->entry);
	free(run->environment);
	free(run->directory);
	free(run->output_path);
	json_decref(run->refusals);
}

static int prepare_command(struct run *run, struct error *err)
{
	static char default_shell[] = "/bin/sh";
	const struct entry *entry = &run->entry;
	const struct cli_args *args = entry->args;
	char *shell = getenv("SHELL");

	run->shell[0] = shell && *shell ? shell : default_shell;
	run->directory = args->workspace ? strdup(entry->workspace) : getcwd(NULL, 0);
	if (!run->directory)
		return error_set(err, errno, "find the current directory: %m");

	int r = policy_environment(entry->policy, &entry->request,
				   entry->session ? entry->session->name : NULL, &run->environment,
				   err);
	run->command = (struct command){
		.argv = args->operand_count > 0 ? args->operands : run->shell,
		.envp = run->environment,
		.directory = run->directory,
	};
	return r;
}

/* `off` mode. Returns only if the command did not start. */
static int run_unconfined(struct run *run, struct error *err)
{
	const struct run_options *options = run->entry.options;
	const struct policy_limits *limits = &policy_terms(run->entry.policy)->limits;
	const struct command *command = &run->command;

	if (options->detach || options->result || run->entry.args->json ||
	    memcmp(limits, &(struct policy_limits){ 0 }, sizeof(*limits)) != 0)
		return cli_usage_error(err, "--mode off has no session, and so no limits, "
					    "--detach, --result or --json");
	if (chdir(command->directory) < 0)
		return error_set(err, errno, "enter '%s': %m", command->directory);

	cli_warn("mode is off: there is no isolation, and every write reaches the host");
	environ = run->environment;
	execvp(command->argv[0], command->argv);
	run->outcome.command.status = errno == ENOENT ? COMMAND_NOT_FOUND : COMMAND_NOT_EXECUTABLE;
	return error_set(err, errno, "execute '%s': %m", command->argv[0]);
}

static int run_detached(struct run *run, uint64_t timeout_ms, struct error *err)
{
	struct session *session = run->entry.session;

	int r = job_detach(session, &run->command, timeout_ms, &run->detached_number, &run->outcome,
			   err);
	if (r < 0)
		return r;
	run->outcome.command.status = STATUS_DONE;
	return detached_output_path(session, run->detached_number, &run->output_path, err);
}

static int run_attended(struct run *run, uint64_t timeout_ms, struct error *err)
{
	struct session *session = run->entry.session;

	if (run->entry.args->operand_count == 0 && cli_can_prompt())
		cli_note("this shell is in session '%s'; exit it to review the changes",
			 session->name);
	if (policy_terms(run->entry.policy)->ask && cli_can_prompt())
		cli_note("what would be refused waits; answer from another terminal, with "
			 "'scratchfs requests -s %s'",
			 session->name);

	uint64_t mark = cli_refusals_mark(session);
	int r = job_run(session, &run->command, timeout_ms, &run->outcome, err);

	run->refusals = cli_refusals_since(session, mark);

	/* A shell's status is that of whatever was typed last. */
	if (run->outcome.command.status == 0 || run->entry.args->operand_count == 0)
		cli_refusals_drop_histories(run->refusals);
	return r;
}

static int execute(struct run *run, const struct cli_args *args, struct error *err)
{
	if (entry_open(&run->entry, args, err) < 0 || prepare_command(run, err) < 0)
		return error_result(err);
	if (!run->entry.session)
		return run_unconfined(run, err);
	if (!args->json) {
		cli_advise_profile(run->entry.policy, run->command.argv);
		cli_advise_host_port(run->entry.policy);
	}

	uint64_t timeout_ms =
		run->entry.change.timeout_ms ?: policy_terms(run->entry.policy)->limits.timeout_ms;
	return run->entry.options->detach ? run_detached(run, timeout_ms, err)
					  : run_attended(run, timeout_ms, err);
}

static json_t *describe(const struct run *run, const struct error *failure)
{
	json_t *result = result_new(run->entry.session);

	result_set_outcome(result, &run->outcome);
	json_object_set_new(result, "refusals",
			    run->refusals ? json_incref(run->refusals) : json_array());
	if (run->output_path) {
		json_object_set_new(result, "exit", json_null());
		json_object_set_new(result, "number", json_integer(run->detached_number));
		cli_json_set_path(result, "output", run->output_path);
	}
	if (failure)
		cli_json_set_error(result, cli_error_code(failure), failure);
	return result;
}

static void say_limits(const struct run *run)
{
	static const char *const effects[LIMIT_COUNT] = {
		[LIMIT_TIMEOUT] = "the command timed out, and was killed",
		[LIMIT_MEMORY] = "a process was killed for want of memory",
		[LIMIT_PIDS] = "a new process was refused",
		[LIMIT_DISK] = "a write found the layer full",
		[LIMIT_CPUS] = "the command was held back",
	};

	for (enum job_limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (run->outcome.hit[limit])
			cli_note("limit --%s was hit: %s", job_limit_name(limit), effects[limit]);
	if (run->outcome.hit[LIMIT_DISK] && !run->entry.options->remove)
		cli_note(
			"to raise it, with the session stopped: scratchfs policy -s %s --disk SIZE",
			run->entry.session->name);
	if (run->outcome.stopped)
		cli_note("session '%s' was stopped", run->entry.session->name);
}

static void say_outcome(const struct run *run, const struct error *failure)
{
	const struct session *session = run->entry.session;

	if (failure)
		cli_print_error(failure);
	say_limits(run);
	if (run->refusals)
		cli_refusals_print(run->refusals,
				   !run->entry.options->remove &&
					   (session->named || !run->outcome.untouched));
	if (run->output_path) {
		(void)puts(session->name);
		cli_note("the output goes to %s; 'scratchfs wait -s %s' gives the status",
			 run->output_path, session->name);
	}
}

/* Sums up the changes, drops a session that has none, and offers what to do with the others. */
static void close_session(const struct run *run)
{
	const struct entry *entry = &run->entry;
	const struct job_outcome *outcome = &run->outcome;
	const bool silent = entry->args->quiet || entry->args->json || !outcome->command.started;
	const bool direct = policy_terms(entry->policy)->mode == MODE_DIRECT;
	const char *argv[] = { "scratchfs", CLOSING_COMMAND, "-s", entry->session->id, NULL, NULL };
	struct error err = { 0 };

	if (entry->options->remove || outcome->stopped || (silent && entry->session->named))
		return;
	if (direct && !silent)
		cli_say("%s: in direct mode, writes to the workspace went straight to the host",
			entry->session->name);
	if (outcome->untouched) {
		if (!silent && !direct)
			cli_say("%s: no changes", entry->session->name);
		return;
	}

	if (silent)
		argv[4] = "--quiet";
	else if (outcome->last && !entry->options->no_prompt && !outcome->command.interrupted &&
		 cli_can_prompt() && cli_is_terminal(stdout))
		argv[4] = "--offer";
	if (helper_run(argv, &err) < 0)
		cli_print_error(&err);
}

static int report(struct run *run, const struct cli_args *args, int result_fd,
		  const struct error *failure)
{
	json_t *result = describe(run, failure);
	int status = run->outcome.command.status;
	struct error err = { 0 };

	/* Once a command has had stdout, nothing else goes there. */
	if (!args->json)
		say_outcome(run, failure);
	else if (run->outcome.command.started && !run->output_path)
		(void)result_write(STDERR_FILENO, result, &err);
	else
		cli_json_print(json_incref(result));

	if (result_write(result_fd, result, &err) < 0) {
		cli_print_error(&err);
		status = STATUS_REFUSED;
	}
	json_decref(result);
	return status;
}

static int run_main(const struct cli_args *args, struct error *err)
{
	const struct run_options *options = args->options;
	scoped(run_free) struct run run = { .outcome.command.status = STATUS_REFUSED };
	scoped_fd result_fd = -1;

	int r = result_open(options->result, &result_fd, err);
	if (r < 0)
		return r;

	r = execute(&run, args, err);
	entry_leave(&run.entry);
	if (r == -ECONNRESET && options->remove && run.entry.session)
		(void)session_purge(run.entry.session,
				    &(struct error){ 0 }); /* for its dead daemon */

	int status = report(&run, args, result_fd, r < 0 ? err : NULL);
	if (run.outcome.finished)
		close_session(&run);
	command_pass_on_interrupt(&run.outcome.command);
	return status;
}

const struct cli_command cmd_run = {
	.name = "run",
	.operands = "[--] [COMMAND...]",
	.operands_max = CLI_UNLIMITED,
	.summary = "Run a command with its writes going to a layer",
	.description =
		"Creates, resumes or joins a session, and runs COMMAND, or else $SHELL, in it.\n"
		"Without -s or -c the session is new, and is dropped if it changes nothing.\n"
		"The status is the command's; 124 if it timed out; 125 if scratchfs failed.\n",
	.examples = "scratchfs run -- make install\n"
		    "scratchfs run -s upgrade --profile install -- npm install\n"
		    "scratchfs run -c\n"
		    "scratchfs run --rm --timeout 10m -- ./test.sh\n",
	.traits = CLI_RUNS_COMMAND,
	.flags = run_flags,
	.shared_flags = policy_flags,
	.options_size = sizeof(struct run_options),
	.run = run_main,
};
