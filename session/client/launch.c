#include "session/client/launch.h"

#include <sys/socket.h>

#include "base/child.h"
#include "session/client/call.h"
#include "session/state/files.h"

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
	scoped_fd fd = -1;

	int r = fork_daemon(session, launch, &fd, err);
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
