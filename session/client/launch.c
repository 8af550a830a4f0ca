#include "session/client/launch.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/process.h"
#include "session/client/call.h"
#include "session/control/context.h"
#include "session/control/spare.h"
#include "session/state/files.h"

#define SPARE_PATIENCE_MS 20000
#define SPARE_POLL_MS 100

/* It may still be deleting its last session. A suspended one never answers. */
static bool spare_answers(int fd, pid_t pid)
{
	for (int waited_ms = 0; waited_ms < SPARE_PATIENCE_MS; waited_ms += SPARE_POLL_MS) {
		if (poll(&(struct pollfd){ fd, POLLIN }, 1, SPARE_POLL_MS) > 0)
			return true;
		if (process_is_suspended(pid))
			break;
	}
	return false;
}

/* Gives a connection to a daemon that has taken the draft, or -1. */
static int hand_to_spare(const struct session *draft, const struct daemon_launch *launch)
{
	scoped_message greeting = { 0 }, request = { 0 }, reply = { 0 };
	struct error ignored = { 0 };
	pid_t pid = 0;

	context_describe(&request.fields);

	const uint64_t key =
		spare_key(launch->draft_policy, fields_number(&request.fields, "context"));
	scoped_fd fd = spare_connect(draft->home_fd, key, &pid);
	if (fd < 0 || !spare_answers(fd, pid))
		return -1;

	fields_add_string(&request.fields, "id", draft->id);
	fields_add_decimal(&request.fields, "remove", launch->remove_at_end);
	message_add_fd(&request, draft->lock_fd);
	if (message_receive_reply(fd, &greeting, &ignored) < 0 ||
	    message_send(fd, &request, &ignored) < 0 ||
	    message_receive_reply(fd, &reply, &ignored) < 0)
		return -1;
	return take_fd(&fd);
}

/* Forks twice, so that a caller that lives long is left with no child to reap. */
static int fork_daemon(struct session *session, const struct daemon_launch *launch, int *ret_fd,
		       struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, errno, "start the daemon: %m");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];

	(void)fflush(NULL);
	pid_t pid = fork();
	if (pid < 0)
		return error_set(err, errno, "start the daemon: %m");
	if (pid == 0 && fork() == 0)
		daemon_become(session, launch, theirs);
	if (pid == 0)
		_exit(EXIT_SUCCESS);
	(void)child_wait(pid);
	*ret_fd = take_fd(&ours);
	return 0;
}

/*
 * A daemon that fails removes its draft before it lets go of the lock. One that was killed has done
 * neither, and this process still shares that lock, so nobody can have taken the session over.
 */
static void abandon_draft(const struct session *session)
{
	struct error ignored = { 0 };

	if (session_check_present(session, &ignored) < 0 ||
	    session_withdraw(session, &ignored) == 0)
		(void)session_delete(session, &ignored);
}

int session_launch(struct session *session, const struct daemon_launch *launch, struct error *err)
{
	scoped_message ready = { 0 };
	scoped_fd fd = launch->draft_policy ? hand_to_spare(session, launch) : -1;

	int r = fd >= 0 ? 0 : fork_daemon(session, launch, &fd, err);
	if (r == 0)
		r = message_receive_reply(fd, &ready, err);
	if (r < 0 && launch->draft_policy)
		abandon_draft(session);

	/* The lock is the daemon's now: both descriptors are one open file. */
	close_fd_at(&session->lock_fd);
	if (r < 0)
		return r;
	session->daemon = call_parse_state(&ready.fields);
	session->control_fd = take_fd(&fd);
	return 0;
}
