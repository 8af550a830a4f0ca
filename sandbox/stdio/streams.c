#include "sandbox/stdio/streams.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#define NULL_DEVICE makedev(1, 3)

void streams_init(struct streams *streams)
{
	for (size_t i = 0; i < STREAM_COUNT; i++)
		streams->kinds[i] = STREAM_NULL;
	feed_init(&streams->feed);
	for (size_t i = 0; i < OUTPUT_COUNT; i++) {
		streams->outputs[i].read_fd = streams->outputs[i].write_fd = -1;
		pump_init(&streams->outputs[i].pump, -1, -1);
	}
}

static bool is_null(int fd)
{
	struct stat st;

	return fd < 0 || fstat(fd, &st) < 0 || (S_ISCHR(st.st_mode) && st.st_rdev == NULL_DEVICE);
}

/* TIOCGDEV sees through /dev/tty. */
static bool is_same_terminal(int fd, int terminal_fd)
{
	unsigned device, terminal;

	return terminal_fd >= 0 && isatty(fd) && ioctl(fd, TIOCGDEV, &device) == 0 &&
	       ioctl(terminal_fd, TIOCGDEV, &terminal) == 0 && device == terminal;
}

static bool is_same_file(int one_fd, int other_fd)
{
	struct stat one, other;

	return fstat(one_fd, &one) == 0 && fstat(other_fd, &other) == 0 &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* A named pipe is a host file, whose mode the command could change. */
static bool is_unnamed_pipe(int fd)
{
	struct statfs st;

	return fstatfs(fd, &st) == 0 && st.f_type == PIPEFS_MAGIC;
}

/* Any other socket could be connected anew, in the host's network namespace. */
static bool is_connected_unix_stream(int fd)
{
	struct sockaddr_storage peer = { 0 };
	socklen_t peer_size = sizeof(peer), type_size = sizeof(int);
	int type = 0;

	return getpeername(fd, (struct sockaddr *)&peer, &peer_size) == 0 &&
	       peer.ss_family == AF_UNIX &&
	       getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) == 0 && type == SOCK_STREAM;
}

/* Each of the next three returns the descriptor for the command, or a negative errno. */
static int open_input(struct streams *streams, int fd)
{
	int r = feed_open(&streams->feed, fd);

	return r < 0 ? r : streams->feed.read_fd;
}

static int open_output(struct output *output, int fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return negative_errno();
	output->read_fd = ends[0];
	output->write_fd = ends[1];
	if (fcntl(output->read_fd, F_SETFL, O_NONBLOCK) < 0)
		return negative_errno();
	pump_init(&output->pump, output->read_fd, fd);
	return output->write_fd;
}

static int open_passed(struct streams *streams, const int *fds, int stream)
{
	const int fd = fds[stream];

	if (is_connected_unix_stream(fd))
		return fd;
	if (stream == STDIN_FILENO)
		return open_input(streams, fd);
	if (is_unnamed_pipe(fd))
		return fd;

	/* After 2>&1, only a single pipe keeps the two in order. */
	if (stream == STDERR_FILENO && streams->outputs[0].write_fd >= 0 &&
	    is_same_file(fds[STDOUT_FILENO], fd))
		return streams->outputs[0].write_fd;
	return open_output(&streams->outputs[stream - STDOUT_FILENO], fd);
}

int streams_open(struct streams *streams, const int fds[STREAM_COUNT], int terminal_fd,
		 struct error *err)
{
	for (int i = 0; i < STREAM_COUNT; i++) {
		if (is_null(fds[i]))
			continue;
		if (is_same_terminal(fds[i], terminal_fd)) {
			streams->kinds[i] = STREAM_TERMINAL;
			continue;
		}

		streams->kinds[i] = STREAM_PASSED;
		streams->passed_fds[i] = open_passed(streams, fds, i);
		if (streams->passed_fds[i] < 0)
			return error_set(err, streams->passed_fds[i],
					 "create a pipe for the command: %m");
	}
	return 0;
}

void streams_sent(struct streams *streams)
{
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		close_fd_at(&streams->outputs[i].write_fd);
}

void streams_step_output(struct output *output)
{
	pump_step(&output->pump);
	if (output->pump.ended)
		close_fd_at(&output->read_fd);
}

int streams_check(const struct streams *streams, struct error *err)
{
	int r = feed_error(&streams->feed);
	if (r < 0)
		return error_set(err, r, "read the command's stdin: %m");

	for (size_t i = 0; i < OUTPUT_COUNT; i++) {
		int code = streams->outputs[i].pump.write_error;

		if (code != 0 && code != EPIPE && code != ECONNRESET)
			return error_set(err, code, "write the command's %s: %m",
					 i == 0 ? "stdout" : "stderr");
	}
	return 0;
}

void streams_close(struct streams *streams)
{
	feed_close(&streams->feed);
	streams_sent(streams);
	for (size_t i = 0; i < OUTPUT_COUNT; i++)
		close_fd_at(&streams->outputs[i].read_fd);
}
