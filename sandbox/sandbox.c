#include "sandbox/sandbox.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/io.h"
#include "base/scope.h"
#include "sandbox/common/packet.h"
#include "sandbox/common/processes.h"
#include "sandbox/common/request.h"
#include "sandbox/init/binds.h"
#include "sandbox/launch.h"
#include "sandbox/limits/cgroup.h"
#include "sandbox/sockets.h"

struct sandbox {
	struct init_process init;
	struct cgroup *cgroup;
	struct sockets sockets;
	bool limits_pids;
	int proc_fd, resolver_fd, daemon_socket_fd, exits_fd;

	pthread_mutex_t call_lock; /* held from a request to its answer */

	pthread_mutex_t running_lock; /* guards the rest */
	uint64_t *running;	      /* the ids whose exit has yet to be given out */
	size_t running_count, running_capacity;
	uint64_t last_id;
};

static int call(struct sandbox *sandbox, struct outgoing request, int *ret_fd, struct error *err)
{
	scoped_lock(&sandbox->call_lock);

	/* If init has gone, it may have said why. */
	int r = packet_send(sandbox->init.control_fd, request);
	if (r < 0 && r != -EPIPE)
		return error_set(err, r, "write to " INIT_DESCRIPTION ": %m");
	return packet_await_done(sandbox->init.control_fd, INIT_DESCRIPTION, ret_fd, err);
}

static int bind_as(struct sandbox *sandbox, mode_t type, const char *source, const char *target,
		   struct error *err)
{
	scoped_fd mount_fd = -1;
	const struct outgoing request = { PACKET_BIND, .text = target, .fds = &mount_fd,
					  .fd_count = 1 };

	if (binds_copy_from_host(sandbox->init.user_namespace_fd, source, type, &mount_fd, err) <
		    0 ||
	    call(sandbox, request, NULL, err) < 0)
		return error_wrap(err, "bind '%s'", source);
	return 0;
}

static int bind_socket(void *sandbox, const char *source, const char *target, struct error *err)
{
	return bind_as(sandbox, S_IFSOCK, source, target, err);
}

static int setup_flags(const struct sandbox *sandbox, const struct sandbox_config *config)
{
	enum sandbox_identity identity = sandbox_user(config->as_root).identity;

	return (identity == IDENTITY_REAL_ROOT ? SETUP_REAL_ROOT : 0) |
	       (identity == IDENTITY_FAKE_ROOT ? SETUP_FAKE_ROOT : 0) |
	       (config->network == SANDBOX_NETWORK_HOST ? SETUP_HOST_NETWORK : 0) |
	       (cgroup_is_exposed(sandbox->cgroup) ? SETUP_NO_CGROUP_NAMESPACES : 0);
}

/* Each path ends in a NUL. Gives the file, or a negative errno. */
static int list_devices(const struct sandbox_config *config)
{
	scoped_fd fd = memfd_create("devices", MFD_CLOEXEC);
	uint64_t offset = 0;

	if (fd < 0)
		return negative_errno();
	for (size_t i = 0; i < config->device_count; i++) {
		const size_t size = strlen(config->devices[i]) + 1;

		int r = io_write_at(fd, config->devices[i], size, offset);
		if (r < 0)
			return r;
		offset += size;
	}
	return take_fd(&fd);
}

static int send_set_up(struct sandbox *sandbox, const struct sandbox_config *config)
{
	scoped_fd devices_fd = list_devices(config);
	scoped_fd init_end = -1;

	int r = devices_fd < 0 ? devices_fd : packet_pair(&sandbox->exits_fd, &init_end);
	if (r < 0)
		return r;
	return packet_send(sandbox->init.control_fd,
			   (struct outgoing){ PACKET_SET_UP, setup_flags(sandbox, config),
					      .fds = (int[]){ init_end, devices_fd },
					      .fd_count = 2 });
}

static int start(struct sandbox *sandbox, const struct sandbox_config *config, int *ret_fuse_fd,
		 struct error *err)
{
	scoped_fd fuse_fd = -1;

	if (cgroup_create(&config->limits, &sandbox->cgroup, err) < 0 ||
	    launch_init(config, sandbox->cgroup, &sandbox->init, &fuse_fd, err) < 0)
		return error_result(err);

	int r = send_set_up(sandbox, config);
	if (r < 0 && r != -EPIPE)
		return error_set(err, r, "set up " INIT_DESCRIPTION ": %m");
	*ret_fuse_fd = take_fd(&fuse_fd);
	return 0;
}

int sandbox_create(const struct sandbox_config *config, struct sandbox **ret, int *ret_fuse_fd,
		   struct error *err)
{
	struct sandbox *sandbox = malloc(sizeof(*sandbox));

	if (!sandbox)
		return error_no_memory(err);
	*sandbox = (struct sandbox){
		.init = { 0, -1, -1 },
		.sockets = { bind_socket, sandbox, PTHREAD_MUTEX_INITIALIZER },
		.limits_pids = config->limits.pids > 0,
		.proc_fd = -1,
		.resolver_fd = -1,
		.daemon_socket_fd = -1,
		.exits_fd = -1,
		.call_lock = PTHREAD_MUTEX_INITIALIZER,
		.running_lock = PTHREAD_MUTEX_INITIALIZER,
	};

	int r = start(sandbox, config, ret_fuse_fd, err);
	if (r < 0)
		sandbox_destroy(sandbox);
	else
		*ret = sandbox;
	return r;
}

int sandbox_finish(struct sandbox *sandbox, struct error *err)
{
	const struct outgoing request = { PACKET_FINISH, .fds = &sandbox->daemon_socket_fd,
					  .fd_count = 1 };

	sandbox->daemon_socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (sandbox->daemon_socket_fd < 0)
		return error_set(err, errno, "create " SANDBOX_DAEMON_SOCKET ": %m");
	if (call(sandbox, request, &sandbox->proc_fd, err) < 0)
		return error_result(err);
	return packet_await_done(sandbox->init.control_fd, INIT_DESCRIPTION, &sandbox->resolver_fd,
				 err);
}

int sandbox_start_helper(struct sandbox *sandbox, enum sandbox_helper helper, const char *path)
{
	scoped_fd own_end = -1;
	scoped_fd helper_end = -1;
	const struct outgoing request = { PACKET_HELPER, helper, .text = path, .fds = &helper_end,
					  .fd_count = 1 };

	int r = packet_pair(&own_end, &helper_end);
	if (r < 0)
		return r;
	r = call(sandbox, request, NULL, &(struct error){ 0 });
	return r < 0 ? r : take_fd(&own_end);
}

int sandbox_warm(struct sandbox *sandbox, const char *path)
{
	if (sandbox->limits_pids)
		return -EAGAIN;
	return sandbox_start_helper(sandbox, SANDBOX_HELPER_WARM, path);
}

int sandbox_bind(struct sandbox *sandbox, const char *path, struct error *err)
{
	return bind_as(sandbox, S_IFDIR, path, path, err);
}

int sandbox_bind_socket(struct sandbox *sandbox, const char *source, const char *target,
			struct link_reader links, struct error *err)
{
	return sockets_add(&sandbox->sockets, source, target, links, err);
}

void sandbox_follow_sockets(struct sandbox *sandbox)
{
	sockets_catch_up(&sandbox->sockets);
}

static int unbind(void *sandbox, const char *path, struct error *err)
{
	if (call(sandbox, (struct outgoing){ PACKET_UNBIND, .text = path }, NULL, err) < 0)
		return error_wrap(err, "unbind '%s'", path);
	return 0;
}

int sandbox_unbind(struct sandbox *sandbox, const char *path, struct error *err)
{
	return sockets_remove(&sandbox->sockets, path, unbind, err);
}

static int add_running(struct sandbox *sandbox, uint64_t *ret_id)
{
	scoped_lock(&sandbox->running_lock);

	if (array_reserve(sandbox->running, sandbox->running_capacity, sandbox->running_count + 1))
		return -ENOMEM;
	*ret_id = sandbox->running[sandbox->running_count++] = ++sandbox->last_id;
	return 0;
}

static bool remove_running(struct sandbox *sandbox, uint64_t id)
{
	scoped_lock(&sandbox->running_lock);

	for (size_t i = 0; i < sandbox->running_count; i++) {
		if (sandbox->running[i] == id) {
			sandbox->running[i] = sandbox->running[--sandbox->running_count];
			return true;
		}
	}
	return false;
}

int sandbox_spawn(struct sandbox *sandbox, int channel_fd, uint64_t *ret_id, struct error *err)
{
	struct outgoing request = { PACKET_SPAWN, .fds = &channel_fd, .fd_count = 1 };

	if (add_running(sandbox, &request.id) < 0)
		return error_no_memory(err);

	int r = call(sandbox, request, NULL, err);
	if (r < 0)
		(void)remove_running(sandbox, request.id);
	else
		*ret_id = request.id;
	return r;
}

int sandbox_exit_fd(const struct sandbox *sandbox)
{
	return sandbox->exits_fd;
}

static struct sandbox_exit exit_of_packet(const struct packet *packet)
{
	if (packet->type == PACKET_NOT_STARTED)
		return (struct sandbox_exit){ packet->id, false, packet->value };

	/* A monitor that is gone without a word was killed, and its command with it. */
	int status = packet->type == PACKET_EXITED ? packet->value : W_EXITCODE(0, SIGKILL);
	struct command_result result = request_result(status);
	return (struct sandbox_exit){ packet->id, true, result.status, result.signal };
}

int sandbox_next_exit(struct sandbox *sandbox, struct sandbox_exit *ret)
{
	scoped_packet(packet);

	do {
		int r = packet_receive(sandbox->exits_fd, MSG_DONTWAIT, &packet);
		if (r < 0)
			return r == -EAGAIN ? 0 : r;
	} while (!remove_running(sandbox, packet.id));

	*ret = exit_of_packet(&packet);
	return 1;
}

int sandbox_terminate(struct sandbox *sandbox, uint64_t id, int grace_ms, int *ret_gone_fd,
		      struct error *err)
{
	scoped_fd own_end = -1;
	scoped_fd init_end = -1;
	const struct outgoing request = { PACKET_TERMINATE, grace_ms, id, .fds = &init_end,
					  .fd_count = 1 };

	int r = packet_pair(&own_end, &init_end);
	if (r < 0)
		return error_set(err, r, "create a socket for init: %m");
	if (call(sandbox, request, NULL, err) < 0)
		return error_result(err);
	if (ret_gone_fd)
		*ret_gone_fd = take_fd(&own_end);
	return 0;
}

int sandbox_reset(struct sandbox *sandbox, struct error *err)
{
	return call(sandbox, (struct outgoing){ PACKET_RESET }, NULL, err);
}

int sandbox_renew(struct sandbox *sandbox, struct error *err)
{
	close_fd_at(&sandbox->resolver_fd);
	return call(sandbox, (struct outgoing){ PACKET_RENEW }, &sandbox->resolver_fd, err);
}

pid_t sandbox_init_pid(const struct sandbox *sandbox)
{
	return sandbox->init.pid;
}

int sandbox_kill_all(struct sandbox *sandbox, struct error *err)
{
	return call(sandbox, (struct outgoing){ PACKET_KILL_ALL }, NULL, err);
}

/* Init's own children are monitors and helpers; a command's orphans go to its monitor. */
int sandbox_name_processes(const struct sandbox *sandbox, struct string_list *names)
{
	scoped(processes_free) struct processes all = { 0 };

	int r = processes_read(sandbox->proc_fd, &all);
	if (r < 0)
		return r;
	for (size_t i = 0; i < all.count; i++)
		if (all.items[i].parent > 1 && !string_list_add(names, all.items[i].name))
			return -ENOMEM;
	return 0;
}

bool sandbox_has_processes(const struct sandbox *sandbox)
{
	scoped_string_list names = { 0 };

	return sandbox_name_processes(sandbox, &names) < 0 || names.count > 0;
}

struct sandbox_limit_hits sandbox_limit_hits(const struct sandbox *sandbox)
{
	return cgroup_hits(sandbox->cgroup);
}

int sandbox_user_namespace_fd(const struct sandbox *sandbox)
{
	return sandbox->init.user_namespace_fd;
}

int sandbox_proc_fd(const struct sandbox *sandbox)
{
	return sandbox->proc_fd;
}

int sandbox_resolver_fd(const struct sandbox *sandbox)
{
	return sandbox->resolver_fd;
}

int sandbox_daemon_socket_fd(const struct sandbox *sandbox)
{
	return sandbox->daemon_socket_fd;
}

void sandbox_destroy(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	sockets_free(&sandbox->sockets);
	close_fd_at(&sandbox->proc_fd);
	close_fd_at(&sandbox->resolver_fd);
	close_fd_at(&sandbox->daemon_socket_fd);
	close_fd_at(&sandbox->exits_fd);
	launch_end(&sandbox->init);
	cgroup_destroy(sandbox->cgroup);
	free(sandbox->running);
	free(sandbox);
}
