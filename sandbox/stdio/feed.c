#include "sandbox/stdio/feed.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/scope.h"

/* Lending goes a page at a time. A command that has read this much gets the rest in bulk. */
#define LENT_TOTAL_MAX ((uint64_t)1 << 20)
#define BULK_PIPE_BYTES (256 << 10)

void feed_init(struct feed *feed)
{
	feed->way = FEED_COPY;
	feed->read_fd = feed->write_fd = -1;
	feed->offered = feed->lent = 0;
	pump_init(&feed->pump, -1, -1);
}

int feed_open(struct feed *feed, int from_fd)
{
	struct stat st;
	int ends[2];

	if (fstat(from_fd, &st) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return negative_errno();
	feed->read_fd = ends[0];
	feed->write_fd = ends[1];
	if (fcntl(feed->write_fd, F_SETFL, O_NONBLOCK) < 0)
		return negative_errno();
	pump_init(&feed->pump, from_fd, feed->write_fd);
	feed->from_character_device = S_ISCHR(st.st_mode);

	/* A pipe of one page is writable exactly when the command has read all of it. */
	feed->origin = lseek(from_fd, 0, SEEK_CUR);
	if (S_ISREG(st.st_mode) && feed->origin >= 0)
		feed->way = FEED_FILE;
	else if (S_ISFIFO(st.st_mode) && fcntl(feed->write_fd, F_SETPIPE_SZ, 1) >= 0)
		feed->way = FEED_TEE;
	return 0;
}

struct pollfd feed_wait(const struct feed *feed)
{
	if (!feed->pump.ended && (feed->lent > 0 || feed->way == FEED_FILE))
		return (struct pollfd){ feed->write_fd, POLLOUT };
	return pump_wait(&feed->pump);
}

static size_t bytes_in_pipe(int fd)
{
	int count = 0;

	return ioctl(fd, FIONREAD, &count) < 0 ? 0 : (size_t)count;
}

/* Takes no more than is there, in case another process reads the same pipe. */
static void consume(struct feed *feed, size_t size)
{
	size_t there = bytes_in_pipe(feed->pump.from_fd);

	if (size > 0 && there > 0 &&
	    read(feed->pump.from_fd, feed->pump.data, MIN(size, there)) < 0)
		feed->pump.ended = true;
	feed->lent = 0;
}

static void count_offered(struct feed *feed, ssize_t n)
{
	if (n > 0)
		feed->offered += (size_t)n;
	else
		pump_note_no_input(&feed->pump, n);
}

static void step_tee(struct feed *feed)
{
	if (feed->lent == 0) {
		ssize_t n = tee(feed->pump.from_fd, feed->write_fd, PUMP_BYTES, SPLICE_F_NONBLOCK);

		count_offered(feed, n);
		feed->lent = (size_t)MAX(n, 0);
		return;
	}

	consume(feed, feed->lent);
	if (feed->offered >= LENT_TOTAL_MAX) {
		(void)fcntl(feed->write_fd, F_SETPIPE_SZ, BULK_PIPE_BYTES);
		feed->way = FEED_COPY;
	}
}

static void step_file(struct feed *feed)
{
	ssize_t n = pread(feed->pump.from_fd, feed->pump.data, PUMP_BYTES,
			  feed->origin + (off_t)feed->offered);

	count_offered(feed, n > 0 ? write(feed->write_fd, feed->pump.data, (size_t)n) : n);
}

void feed_step(struct feed *feed)
{
	if (feed->way == FEED_TEE)
		step_tee(feed);
	else if (feed->way == FEED_FILE)
		step_file(feed);
	else
		pump_step(&feed->pump);
	if (feed->pump.ended)
		close_fd_at(&feed->write_fd);
}

/* A stdin that is not for reading at all, such as a directory, is just empty. */
int feed_error(const struct feed *feed)
{
	const int code = feed->pump.read_error;

	if (code == EBADF || code == EISDIR || code == EINVAL || code == ENOTCONN)
		return 0;
	/* EIO is also how a terminal ends. */
	if (code == EIO && feed->from_character_device)
		return 0;
	return code != 0 && bytes_in_pipe(feed->read_fd) == 0 ? -code : 0;
}

void feed_close(struct feed *feed)
{
	const size_t unread = feed->read_fd < 0 ? 0 : bytes_in_pipe(feed->read_fd);

	if (feed->way == FEED_TEE && feed->lent > unread)
		consume(feed, feed->lent - unread);
	if (feed->way == FEED_FILE && feed->offered > unread)
		(void)lseek(feed->pump.from_fd, feed->origin + (off_t)(feed->offered - unread),
			    SEEK_SET);
	close_fd_at(&feed->read_fd);
	close_fd_at(&feed->write_fd);
	feed_init(feed);
}
