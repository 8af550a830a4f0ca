#include "session/daemon/inside.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/io.h"
#include "base/stoppable.h"
#include "sandbox/sandbox.h"
#include "session/steps/inside.h"

#define BACKLOG 16
#define PEER_SECONDS_MAX 2 /* for each read or write of a client's */

struct inside {
	const char *session_id;
	int listen_fd;
	struct stoppable thread;
};

/* False if the time ran out or the service is to stop. */
static bool await(const struct inside *inside, int fd, int timeout_ms)
{
	return stoppable_wait(&inside->thread, fd, POLLIN, timeout_ms) == AWOKE_BY_EVENT;
}

static int read_request(const struct inside *inside, int fd, struct buffer *words)
{
	char block[4096];
	ssize_t count = 1;

	while (count > 0 && words->size <= INSIDE_REQUEST_BYTES_MAX) {
		if (!await(inside, fd, PEER_SECONDS_MAX * 1000))
			return -ETIMEDOUT;
		count = read(fd, block, sizeof(block));
		if (count < 0 || buffer_add(words, block, (size_t)count) < 0)
			return -EIO;
	}
	return count > 0 ? -E2BIG : 0;
}

/* A file that takes no more than the limit, and is no terminal: nothing pages or prompts. */
static int open_output(void)
{
	scoped_fd fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, INSIDE_OUTPUT_BYTES_MAX) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return -1;
	return take_fd(&fd);
}

static int spawn(const struct inside *inside, const struct buffer *words, const int outputs[2],
		 pid_t *ret_pid)
{
	const char *const leading[] = { "scratchfs", INSIDE_COMMAND, "-s", inside->session_id,
					"--" };
	scoped_free const char **argv = calloc(words->size + 6, sizeof(*argv));

	if (!argv)
		return -ENOMEM;

	const char **next = mempcpy(argv, leading, sizeof(leading));
	for (size_t at = 0; at < words->size; at += strlen(words->data + at) + 1)
		*next++ = words->data + at;

	*ret_pid = child_start(&(struct child_program){
		argv, "/proc/self/exe", .stdio = (int[]){ -1, outputs[0], outputs[1] } });
	return *ret_pid < 0 ? *ret_pid : 0;
}

/* The exit status, or -ETIMEDOUT. */
static int finish(const struct inside *inside, pid_t pid)
{
	scoped_fd pid_fd = pidfd_open(pid, 0);
	const bool in_time = pid_fd >= 0 && await(inside, pid_fd, INSIDE_SECONDS_MAX * 1000);

	if (!in_time)
		(void)kill(pid, SIGKILL);

	const int status = child_wait(pid);
	return status < 0 || in_time ? status : -ETIMEDOUT;
}

static int add_output(struct message *reply, const char *key, int fd)
{
	const off_t size = lseek(fd, 0, SEEK_CUR);
	scoped_free char *text = size < 0 ? NULL : malloc((size_t)size + 1);

	if (!text || io_read_at(fd, text, (size_t)size, 0) != size)
		return -EIO;
	fields_add_bytes(&reply->fields, key, text, (size_t)size);
	return 0;
}

static int answer(const struct inside *inside, int fd, struct message *reply)
{
	scoped_buffer words = { 0 };
	scoped_fd out_fd = open_output();
	scoped_fd err_fd = open_output();
	pid_t pid = -1;

	int r = out_fd < 0 || err_fd < 0 ? -ENOMEM : read_request(inside, fd, &words);
	if (r < 0)
		return r;
	r = spawn(inside, &words, (const int[]){ out_fd, err_fd }, &pid);
	if (r < 0)
		return r;

	const int status = finish(inside, pid);
	if (status < 0)
		return status;
	fields_add_decimal(&reply->fields, "status", (uint64_t)status);
	r = add_output(reply, "stdout", out_fd);
	return r < 0 ? r : add_output(reply, "stderr", err_fd);
}

static void *serve(void *context)
{
	static const struct timeval patience = { PEER_SECONDS_MAX };
	const struct inside *inside = context;

	while (await(inside, inside->listen_fd, -1)) {
		scoped_fd fd = accept4(inside->listen_fd, NULL, NULL, SOCK_CLOEXEC);
		scoped_message reply = { 0 };
		struct error err = { 0 };

		if (fd < 0 ||
		    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0)
			continue;

		int r = answer(inside, fd, &reply);
		if (r < 0) {
			error_format(&err, r, "ask the session's daemon: %m");
			(void)message_send_error(fd, &err);
		} else {
			(void)message_send(fd, &reply, &err);
		}
	}
	return NULL;
}

static int start_serving(struct daemon *daemon, void **ret_state, struct error *err)
{
	scoped_free struct inside *inside = malloc(sizeof(*inside));

	if (!inside)
		return error_no_memory(err);
	*inside = (struct inside){ daemon->session->id, sandbox_daemon_socket_fd(daemon->sandbox) };
	if (listen(inside->listen_fd, BACKLOG) < 0)
		return error_set(err, errno, "listen for commands inside: %m");

	int r = stoppable_start(&inside->thread, serve, inside);
	if (r < 0)
		return error_set(err, r, "start a thread: %m");
	*ret_state = take_ptr(inside);
	return 0;
}

static void end_serving(void *state)
{
	struct inside *inside = state;

	stoppable_stop(&inside->thread);

	/* The socket may serve another session, which must not get what this one has asked for. */
	for (int fd; (fd = accept4(inside->listen_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
		(void)close(fd);
}

const struct daemon_service inside_service = {
	.start = start_serving,
	.halt = end_serving,
	.stop = free,
};
