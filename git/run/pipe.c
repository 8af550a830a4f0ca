#include "git/run/pipe.h"

#include <string.h>
#include <sys/socket.h>

#include "base/child.h"

int git_pipe_open_list(struct git_pipe *pipe, const struct git *git, const char *const *args,
		       size_t count)
{
	int ends[2];

	if (pipe->stream)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return negative_errno();

	scoped_fd theirs = ends[1];
	pipe->stream = fdopen(ends[0], "re");
	if (!pipe->stream) {
		close_fd_at(&ends[0]);
		return -ENOMEM;
	}
	return git_start(git, theirs, args, count, &pipe->pid);
}

void git_pipe_close(struct git_pipe *pipe)
{
	if (pipe->stream)
		(void)shutdown(fileno(pipe->stream), SHUT_RDWR); /* a fork may have it too */
	close_file_at(&pipe->stream);
	if (pipe->pid > 0)
		(void)child_wait(pipe->pid);
	*pipe = (struct git_pipe){ 0 };
}

int git_pipe_ask(struct git_pipe *pipe, const char *question, char end)
{
	struct iovec parts[] = { { (char *)question, strlen(question) }, { &end, 1 } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	const ssize_t sent =
		TEMP_FAILURE_RETRY(sendmsg(fileno(pipe->stream), &message, MSG_NOSIGNAL));
	return sent == (ssize_t)parts[0].iov_len + 1 ? 0 : -EIO;
}

int git_pipe_read(struct git_pipe *pipe, char end, struct buffer *field)
{
	scoped_free char *text = NULL;
	size_t capacity = 0;

	const ssize_t size = getdelim(&text, &capacity, end, pipe->stream);
	if (size <= 0 || text[size - 1] != end)
		return -EIO;
	buffer_truncate(field, 0);
	return buffer_add(field, text, (size_t)size - 1);
}
