#include "session/api/run/run.h"

#include "policy/audit/audit.h"
#include "policy/secrets/environment.h"
#include "session/client/watchdog.h"
#include "session/state/detached.h"
#include "session/state/files.h"

const char *run_limit_name(enum run_limit limit)
{
	static const char *const names[LIMIT_COUNT] = {
		[LIMIT_TIMEOUT] = "timeout", [LIMIT_MEMORY] = "memory", [LIMIT_PIDS] = "pids",
		[LIMIT_DISK] = "disk",	     [LIMIT_CPUS] = "cpus",
	};

	return names[limit];
}

/* `files` is NULL unless the command is detached. */
static int spawn(struct session *session, const struct command *command, uint64_t timeout_ms,
		 const struct detached *files, int *ret_channel_fd, struct error *err)
{
	scoped_message request = { 0 };
	scoped_fd sandbox_fd = -1;
	scoped_buffer line = { 0 };

	/* Only this process knows the values of its secret variables. */
	if ((command->title ? buffer_add_string(&line, command->title)
			    : audit_describe_command(&line, command->argv)) < 0)
		return error_no_memory(err);

	int r = command_channel(ret_channel_fd, &sandbox_fd, err);
	if (r < 0)
		return r;

	message_add_fd(&request, sandbox_fd);
	if (files)
		message_add_fd(&request, files->status_fd);
	fields_add_decimal(&request.fields, "number", files ? files->number : (unsigned)getpid());
	fields_add_decimal(&request.fields, "timeout-ms", timeout_ms);
	fields_add_string(&request.fields, "line", line.data);
	return session_call(session, "spawn", &request, NULL, err);
}

static int finish(struct session *session, struct run_result *result, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_call(session, "finish", NULL, &reply, err);
	if (r == -ECONNRESET) {
		error_because(err, "daemon_died");
		return error_set(err, r, "the daemon of session '%s' ended under the command",
				 session->name);
	}
	if (r < 0)
		return r;

	for (enum run_limit limit = 0; limit < LIMIT_COUNT; limit++)
		result->hit[limit] = fields_number(&reply.fields, run_limit_name(limit));
	result->finished = true;
	result->stopped = fields_number(&reply.fields, "stopped");
	result->last = fields_number(&reply.fields, "last");
	result->untouched = fields_number(&reply.fields, "untouched");
	if (result->hit[LIMIT_TIMEOUT])
		result->command.status = COMMAND_TIMED_OUT;
	for (struct field name = { 0 }; fields_next(&reply.fields, "left", &name);)
		if (!string_list_add(&result->left, name.value))
			return error_no_memory(err);
	return 0;
}

static int run_attended(struct session *session, const struct command *command, uint64_t timeout_ms,
			struct run_result *result, struct error *err)
{
	struct error run_err = { 0 };
	struct watchdog watchdog;
	scoped_fd channel_fd = -1;

	if (spawn(session, command, timeout_ms, NULL, &channel_fd, err) < 0 ||
	    watchdog_start(&watchdog, session, timeout_ms, channel_fd, err) < 0)
		return error_result(err);

	int ran = command_run(channel_fd, command, &result->command, &run_err);
	int r = watchdog_stop(&watchdog, err);
	if (ran < 0)
		close_fd_at(&channel_fd); /* which ends the command, if it is still there */
	if (r < 0) {
		result->hit[LIMIT_TIMEOUT] = true;
		result->command.status = COMMAND_TIMED_OUT;
		return r;
	}

	r = finish(session, result, err);
	if (r < 0) {
		result->command.status = COMMAND_FAILED;
		return r;
	}
	if (ran == 0 || result->hit[LIMIT_TIMEOUT])
		return 0;
	*err = run_err;
	return ran;
}

/* Whether a command that never started had run out of time by then. */
static bool timed_out_early(const struct session *session, unsigned number)
{
	scoped_detached files = NO_DETACHED;
	struct error ignored = { 0 };
	int status;

	return detached_open(session, number, &files, &ignored) == 0 &&
	       detached_wait(&files, &status, &ignored) == 0 && status == COMMAND_TIMED_OUT;
}

static int run_detached(struct session *session, const struct command *command, uint64_t timeout_ms,
			struct run_result *result, struct error *err)
{
	scoped_detached files = NO_DETACHED;
	scoped_fd channel_fd = -1;

	if (detached_create(session, &files, err) < 0 || session_keep(session, err) < 0)
		return error_result(err);
	if (spawn(session, command, timeout_ms, &files, &channel_fd, err) < 0) {
		detached_write_status(files.status_fd, COMMAND_FAILED);
		return error_result(err);
	}

	int r = command_detach(channel_fd, command, files.output_fd, &result->command, err);

	/* The status comes only once these are closed. */
	close_fd_at(&channel_fd);
	detached_close(&files);
	if (r < 0 && (timeout_ms == 0 || !timed_out_early(session, files.number)))
		return r;
	result->command.status = 0;
	result->number = files.number;
	return detached_output_path(session, files.number, &result->output_path, err);
}

static int run_unconfined(const struct command *command, struct run_result *result,
			  struct error *err)
{
	if (chdir(command->directory) < 0)
		return error_set(err, errno, "enter '%s': %m", command->directory);

	char **const own = environ;
	environ = (char **)command->envp;
	execvp(command->argv[0], command->argv);
	environ = own;
	result->command.status = errno == ENOENT ? COMMAND_NOT_FOUND : COMMAND_NOT_EXECUTABLE;
	return error_set(err, errno, "execute '%s': %m", command->argv[0]);
}

int api_run(struct enter_result *entered, const struct run_request *request,
	    struct run_result *result, struct error *err)
{
	struct session *session = entered->session;
	scoped_free char **environment = NULL;

	result->command.status = COMMAND_FAILED;
	if (policy_environment(entered->policy, &entered->policy_request,
			       session ? session->name : NULL, &environment, err) < 0)
		return error_result(err);

	struct command command = { request->argv, environment, request->directory, request->news,
				   request->title };
	if (!session)
		return run_unconfined(&command, result, err);
	if (loan_apply(&entered->loan, entered->policy, &command, err) < 0)
		return error_result(err);
	if (request->detach)
		return run_detached(session, &command, entered->timeout_ms, result, err);

	int r = run_attended(session, &command, entered->timeout_ms, result, err);
	if (r == -ECONNRESET && entered->removed_at_end) {
		enter_leave(entered);
		(void)session_purge(session, &(struct error){ 0 }); /* for its dead daemon */
	}
	return r;
}

void run_result_free(struct run_result *result)
{
	string_list_free(&result->left);
	free(take_ptr(result->output_path));
}
