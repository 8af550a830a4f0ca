/*
 * Init is process 1 of the session. It does what the daemon asks, one request at a time, and exits
 * when the daemon's socket closes; the kernel then kills every other process. It holds no FUSE
 * descriptor, so a request of its own fails as soon as the daemon is gone.
 *
 * After the root has changed, libraries and configuration are the session's to write: nothing here
 * may load either.
 */
#include "sandbox/init/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/io.h"
#include "base/kernel.h"
#include "sandbox/common/packet.h"
#include "sandbox/init/binds.h"
#include "sandbox/init/confine.h"
#include "sandbox/init/jobs.h"
#include "sandbox/init/monitor.h"
#include "sandbox/init/replay.h"
#include "sandbox/init/reset.h"
#include "sandbox/init/root.h"
#include "sandbox/init/warm.h"
#include "sandbox/net/inside.h"

#define REAP_INTERVAL_MS 20

struct init {
	struct jobs jobs;
	struct binds binds;
	int signal_fd, last_pid_fd;
	bool has_own_network;
	bool awaiting; /* the present request is answered once every job has ended */
};

static int take_signals(struct init *init, struct error *err)
{
	sigset_t signals;

	(void)signal(SIGCHLD, SIG_DFL);
	sigfillset(&signals);
	(void)sigprocmask(SIG_SETMASK, &signals, NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	init->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return init->signal_fd < 0 ? error_set(err, errno, "watch init's children: %m") : 0;
}

static int make_network(int *ret_resolver_fd, struct error *err)
{
	if (unshare(CLONE_NEWNET) < 0) {
		error_because(err, "no_network_namespace");
		return error_set(err, errno, "create a network namespace: %m");
	}
	return net_inside_prepare(ret_resolver_fd, err);
}

static int expect(enum packet_type type, struct packet *packet, struct error *err)
{
	int r = packet_receive(INIT_CONTROL_FD, 0, packet);

	if (r < 0 || packet->type != type)
		return error_set(err, r < 0 ? r : EBADMSG, "set up the session's init: %m");
	return 0;
}

static int set_up(struct init *init, int *ret_resolver_fd, struct error *err)
{
	scoped_fd root_fd = INIT_ROOT_FD;
	scoped_buffer devices = { 0 };
	scoped_packet(packet);

	if (take_signals(init, err) < 0 || expect(PACKET_SET_UP, &packet, err) < 0)
		return error_result(err);
	init->jobs.exits_fd = take_fd(&packet.fds[0]);

	int r = io_read_all(packet.fds[1], SIZE_MAX, &devices);
	if (r < 0)
		return error_set(err, r, "read the list of devices: %m");

	const unsigned flags = (unsigned)packet.value;
	init->has_own_network = !(flags & SETUP_HOST_NETWORK);
	if (init->has_own_network && make_network(ret_resolver_fd, err) < 0)
		return error_result(err);
	if (confine_session(flags, err) < 0 || expect(PACKET_FINISH, &packet, err) < 0 ||
	    root_enter(root_fd, &(struct dev_contents){ &devices, packet.fds[0] }, flags,
		       &init->last_pid_fd, err) < 0)
		return error_result(err);

	init->jobs.proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return init->jobs.proc_fd < 0 ? error_set(err, errno, "open /proc: %m") : 0;
}

static int spawn(struct init *init, struct packet *request, struct error *err)
{
	pid_t pid = jobs_fork(&init->jobs, request->id, &request->fds[0]);

	if (pid == 0) {
		const int kept[] = { request->fds[0], init->jobs.exits_fd, init->signal_fd };

		close_other_fds(INIT_CONTROL_FD, kept, ARRAY_SIZE(kept));
		_exit(monitor_run(request->id, request->fds[0], init->jobs.exits_fd,
				  init->signal_fd));
	}
	if (pid == -EAGAIN)
		error_because(err, "too_many_processes");
	return pid < 0 ? error_set(err, pid, "start a process in the session: %m") : 0;
}

static int start_helper(struct init *init, struct packet *request, struct error *err)
{
	static void (*const helpers[])(const char *path, int socket_fd) = {
		[SANDBOX_HELPER_WARM] = warm_tree,
		[SANDBOX_HELPER_REPLAY] = replay_serve,
	};

	if ((size_t)request->value >= ARRAY_SIZE(helpers))
		return error_set(err, EBADMSG, "init has no helper %d", request->value);

	pid_t pid = jobs_fork(&init->jobs, JOB_INTERNAL, &(int){ -1 });
	if (pid == 0) {
		close_other_fds(INIT_CONTROL_FD, request->fds, 1);
		if (confine_command(err) == 0)
			helpers[request->value](request->text, request->fds[0]);
		_exit(EXIT_SUCCESS);
	}
	return pid < 0 ? error_set(err, pid, "start a helper in the session: %m") : 0;
}

static int terminate(struct init *init, const struct packet *request, struct error *err)
{
	int r = jobs_terminate(&init->jobs, request->id, request->value, request->fds[0]);

	return r < 0 ? error_set(err, r, "end the session's processes: %m") : 0;
}

static int renew(const struct init *init, int *ret_resolver_fd, struct error *err)
{
	if (renew_sandbox(init->last_pid_fd, err) < 0)
		return error_result(err);
	if (!init->has_own_network)
		return 0;
	return make_network(ret_resolver_fd, err) ?: root_renew_sys(err);
}

/* *ret_fd, if it is set, goes with the answer. */
static int handle(struct init *init, struct packet *request, int *ret_fd, struct error *err)
{
	switch (request->type) {
	case PACKET_HELPER:
		return start_helper(init, request, err);
	case PACKET_BIND:
		return binds_attach(&init->binds, request->fds[0], request->text, err);
	case PACKET_UNBIND:
		return binds_detach(&init->binds, request->text, err);
	case PACKET_SPAWN:
		return spawn(init, request, err);
	case PACKET_TERMINATE:
		return terminate(init, request, err);
	case PACKET_RESET:
		return reset_sandbox(init->jobs.proc_fd, init->has_own_network, err);
	case PACKET_RENEW:
		return renew(init, ret_fd, err);
	case PACKET_KILL_ALL:
		(void)kill(-1, SIGKILL);
		init->awaiting = true;
		return 0;
	default:
		return error_set(err, EBADMSG, "init has no request %u", request->type);
	}
}

static int serve_request(struct init *init)
{
	struct error err = { 0 };
	scoped_packet(request);
	scoped_fd answer_fd = -1;

	int r = packet_receive(INIT_CONTROL_FD, 0, &request);
	if (r == -EPIPE)
		return r;
	r = r < 0 ? error_set(&err, r, "read a request in init: %m")
		  : handle(init, &request, &answer_fd, &err);
	packet_close(&request);
	return init->awaiting ? 0 : packet_answer(INIT_CONTROL_FD, r, answer_fd, &err);
}

static int answer_if_ended(struct init *init)
{
	if (!init->awaiting || jobs_has(&init->jobs, JOB_ANY))
		return 0;
	init->awaiting = false;
	return packet_send(INIT_CONTROL_FD, (struct outgoing){ PACKET_DONE });
}

static void serve(struct init *init)
{
	struct pollfd watched[] = { { INIT_CONTROL_FD, POLLIN }, { init->signal_fd, POLLIN } };
	struct signalfd_siginfo info;

	do {
		(void)poll(watched, ARRAY_SIZE(watched),
			   jobs_are_ending(&init->jobs) ? REAP_INTERVAL_MS : -1);
		if (watched[0].revents && serve_request(init) < 0)
			return;
		if (read(init->signal_fd, &info, sizeof(info)) > 0 || jobs_are_ending(&init->jobs))
			jobs_reap(&init->jobs);
	} while (answer_if_ended(init) == 0);
}

void sandbox_become_init(char **argv)
{
	struct init init = { 0 };
	struct error err = { 0 };
	int resolver_fd = -1;

	if (!argv[0] || strcmp(argv[0], INIT_NAME) != 0 || getpid() != 1)
		return;

	(void)prctl(PR_SET_NAME, INIT_NAME);
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)setsid();
	(void)umask(0);

	int r = set_up(&init, &resolver_fd, &err);
	if (packet_answer(INIT_CONTROL_FD, r, init.jobs.proc_fd, &err) < 0 || r < 0 ||
	    packet_answer(INIT_CONTROL_FD, 0, resolver_fd, &err) < 0)
		_exit(EXIT_FAILURE);
	close_fd_at(&resolver_fd);
	serve(&init);
	_exit(EXIT_SUCCESS);
}
