#include "session/client/job.h"

#include <sys/file.h>

#include "session/control/control.h"
#include "session/state/detached.h"
#include "session/state/files.h"

const char *job_limit_name(enum job_limit limit)
{
	static const char *const names[LIMIT_COUNT] = {
		[LIMIT_TIMEOUT] = "timeout", [LIMIT_MEMORY] = "memory", [LIMIT_PIDS] = "pids",
		[LIMIT_DISK] = "disk",	     [LIMIT_CPUS] = "cpus",
	};

	return names[limit];
}

/* `status_fd` is -1 unless the command is detached. */
static int spawn(struct session *session, const struct command *command, uint64_t timeout_ms,
		 int status_fd, int *ret_channel_fd, struct error *err)
{
	scoped_message request = { 0 };
	scoped_fd sandbox_fd = -1;

	int r = command_channel(ret_channel_fd, &sandbox_fd, err);
	if (r < 0)
		return r;

	message_add_fd(&request, sandbox_fd);
	if (status_fd >= 0)
		message_add_fd(&request, status_fd);
	fields_add_decimal(&request.fields, "timeout-ms", timeout_ms);
	for (char *const *argument = command->argv; *argument; argument++)
		fields_add_string(&request.fields, "argument", *argument);
	return session_call(session, "spawn", &request, NULL, err);
}

static int finish(struct session *session, struct job_outcome *outcome, struct error *err)
{
	scoped_message reply = { 0 };

	int r = session_call(session, "finish", NULL, &reply, err);
	if (r == -ECONNRESET) {
		err->hint = "the session keeps what was synced, and all but the last five seconds";
		return error_set(err, r, "the daemon of session '%s' ended under the command",
				 session->name);
	}
	if (r < 0)
		return r;

	for (enum job_limit limit = 0; limit < LIMIT_COUNT; limit++)
		outcome->hit[limit] = fields_number(&reply.fields, job_limit_name(limit));
	outcome->finished = true;
	outcome->stopped = fields_number(&reply.fields, "stopped");
	outcome->last = fields_number(&reply.fields, "last");
	outcome->untouched = fields_number(&reply.fields, "untouched");
	if (outcome->hit[LIMIT_TIMEOUT])
		outcome->command.status = JOB_TIMED_OUT;
	return 0;
}

int job_run(struct session *session, const struct command *command, uint64_t timeout_ms,
	    struct job_outcome *outcome, struct error *err)
{
	scoped_fd channel_fd = -1;
	struct error run_err = { 0 };

	outcome->command.status = COMMAND_FAILED;
	int r = spawn(session, command, timeout_ms, -1, &channel_fd, err);
	if (r < 0)
		return r;

	int ran = command_run(channel_fd, command, &outcome->command, &run_err);
	if (ran < 0)
		close_fd_at(&channel_fd); /* which ends the command, if it is still there */

	r = finish(session, outcome, err);
	if (r < 0) {
		outcome->command.status = COMMAND_FAILED;
		return r;
	}
	if (ran == 0 || outcome->hit[LIMIT_TIMEOUT])
		return 0;
	*err = run_err;
	return ran;
}

/* Whether a command that never started had run out of time by then. */
static bool timed_out_early(const struct session *session, unsigned number)
{
	scoped(detached_close) struct detached files = { .output_fd = -1, .status_fd = -1 };
	struct error ignored = { 0 };
	int status;

	return detached_open(session, number, &files, &ignored) == 0 &&
	       detached_wait(&files, &status, &ignored) == 0 && status == JOB_TIMED_OUT;
}

int job_detach(struct session *session, const struct command *command, uint64_t timeout_ms,
	       unsigned *ret_number, struct job_outcome *outcome, struct error *err)
{
	scoped(detached_close) struct detached files = { .output_fd = -1, .status_fd = -1 };
	scoped_fd channel_fd = -1;

	outcome->command.status = COMMAND_FAILED;
	if (detached_create(session, &files, err) < 0 || session_keep(session, err) < 0)
		return error_result(err);

	int r = spawn(session, command, timeout_ms, files.status_fd, &channel_fd, err);
	if (r < 0) {
		detached_write_status(files.status_fd, COMMAND_FAILED);
		return r;
	}
	*ret_number = files.number;
	r = command_detach(channel_fd, command, files.output_fd, &outcome->command, err);
	if (r == 0 || timeout_ms == 0)
		return r;

	/* The status comes only once these are closed. */
	close_fd_at(&channel_fd);
	detached_close(&files);
	return timed_out_early(session, *ret_number) ? 0 : r;
}

int session_stay_up(struct session *session, struct error *err)
{
	return session_call(session, "stay", NULL, NULL, err);
}

void session_await_deletion(const struct session *session)
{
	if (session_check_present(session, &(struct error){ 0 }) == 0)
		return;

	/* The lock's file may be gone before the rest, so whichever is left is deleted from here.
	 */
	scoped_fd fd = session_open_file(session, LOCK_FILE, O_RDONLY);
	if (fd >= 0)
		(void)TEMP_FAILURE_RETRY(flock(fd, LOCK_SH));
	(void)session_delete(session, &(struct error){ 0 });
}
