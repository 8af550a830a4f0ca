#include "session/state/detached.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "policy/audit/reader.h"
#include "session/state/files.h"

#define OUTPUT "log"
#define STATUS "status"
#define MARK "mark"
#define UNLOCKED_STATUS "new"

#define OUTPUT_GRACE_NS (2 * NS_PER_SECOND)
#define OUTPUT_POLL_US 2000

#define FILE_TICK_NS (10 * NS_PER_MS) /* by which a file's time may lag behind the clock */

struct name {
	char text[sizeof(DETACHED_DIR "/4294967295." STATUS)];
};

static struct name name_of(unsigned number, const char *kind)
{
	struct name name;

	(void)snprintf(name.text, sizeof(name.text), DETACHED_DIR "/%u.%s", number, kind);
	return name;
}

/* The highest number that has a file of this kind, or 0. Users may have deleted others. */
static unsigned last_number(const struct session *session, const char *kind)
{
	scoped_fd fd = session_open_file(session, DETACHED_DIR, O_RDONLY | O_DIRECTORY);
	scoped_dir *dir = take_fd_as_dir(&fd);
	unsigned last = 0;

	if (!dir)
		return 0;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		unsigned number = (unsigned)strtoul(entry->d_name, NULL, 10);

		if (number > last &&
		    faccessat(session->dir_fd, name_of(number, kind).text, F_OK, 0) == 0)
			last = number;
	}
	return last;
}

static int create_files(const struct session *session, struct detached *detached)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND;

	if (mkdirat(session->dir_fd, DETACHED_DIR, 0700) < 0 && errno != EEXIST)
		return negative_errno();

	detached->number = last_number(session, STATUS);
	do
		detached->output_fd =
			session_open_file(session, name_of(++detached->number, OUTPUT).text, flags);
	while (detached->output_fd == -EEXIST);
	if (detached->output_fd < 0)
		return detached->output_fd;

	scoped_fd mark_fd = session_open_file(session, name_of(detached->number, MARK).text,
					      O_WRONLY | O_CREAT | O_TRUNC);
	if (mark_fd < 0)
		return mark_fd;
	(void)dprintf(mark_fd, "%ju\n", (uintmax_t)audit_end(session->dir_fd));

	const struct name unlocked = name_of(detached->number, UNLOCKED_STATUS);
	detached->status_fd = session_open_file(session, unlocked.text, O_WRONLY | O_CREAT);
	if (detached->status_fd < 0)
		return detached->status_fd;
	if (flock(detached->output_fd, LOCK_EX) < 0 || flock(detached->status_fd, LOCK_EX) < 0 ||
	    renameat(session->dir_fd, unlocked.text, session->dir_fd,
		     name_of(detached->number, STATUS).text) < 0)
		return negative_errno();
	return 0;
}

int detached_create(const struct session *session, struct detached *ret, struct error *err)
{
	struct detached detached = NO_DETACHED;

	int r = create_files(session, &detached);
	if (r < 0) {
		detached_close(&detached);
		return error_set(err, r, "make a file for the command's output: %m");
	}
	*ret = detached;
	return 0;
}

void detached_close(struct detached *detached)
{
	close_fd_at(&detached->output_fd);
	close_fd_at(&detached->status_fd);
}

void detached_write_status(int status_fd, int status)
{
	(void)dprintf(status_fd, "%d\n", status);
}

int detached_open(const struct session *session, unsigned number, struct detached *ret,
		  struct error *err)
{
	unsigned wanted = number ? number : last_number(session, STATUS);
	int fd = session_open_file(session, name_of(wanted, STATUS).text, O_RDONLY);

	if (fd == -ENOENT)
		error_because(err, "not_detached");
	if (fd == -ENOENT && number)
		return error_set(err, fd, "session '%s' has no detached command %u", session->name,
				 number);
	if (fd == -ENOENT)
		return error_set(err, fd, "session '%s' has no detached command", session->name);
	if (fd < 0)
		return error_set(err, fd, "open the status of command %u: %m", wanted);

	*ret = (struct detached){
		.number = wanted,
		.output_fd = session_open_file(session, name_of(wanted, OUTPUT).text, O_RDONLY),
		.status_fd = fd,
	};
	return 0;
}

/*
 * Whatever copies the output holds its lock, and ends just after the command: unless that left a
 * process behind with the same stdout, which is not waited for.
 */
static void await_output(const struct detached *detached)
{
	struct stat st;

	if (fstat(detached->status_fd, &st) < 0)
		return;
	while (flock(detached->output_fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
	       llabs(clock_ns(CLOCK_REALTIME) - timespec_to_ns(st.st_mtim)) < OUTPUT_GRACE_NS)
		(void)usleep(OUTPUT_POLL_US);
}

bool detached_has_ended(const struct detached *detached)
{
	return flock(detached->status_fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

int detached_wait(const struct detached *detached, int *ret_status, struct error *err)
{
	char text[sizeof("255\n")] = "", *end;

	if (TEMP_FAILURE_RETRY(flock(detached->status_fd, LOCK_SH)) < 0)
		return error_set(err, errno, "wait for command %u: %m", detached->number);

	await_output(detached);
	(void)io_read_at(detached->status_fd, text, sizeof(text) - 1, 0);
	*ret_status = (int)strtol(text, &end, 10);
	if (end != text && *end == '\n')
		return 0;
	error_because(err, "status_lost");
	return error_set(err, ECONNRESET,
			 "command %u has no status: its daemon was killed, or the machine "
			 "went down",
			 detached->number);
}

uint64_t detached_log_mark(const struct session *session, unsigned number)
{
	scoped_fd fd = session_open_file(session, name_of(number, MARK).text, O_RDONLY);
	char text[sizeof("18446744073709551615\n")] = "";

	if (fd < 0 || io_read_at(fd, text, sizeof(text) - 1, 0) <= 0)
		return audit_end(session->dir_fd);
	return strtoull(text, NULL, 10);
}

int64_t detached_ended_ns(const struct detached *detached)
{
	struct stat st;

	return fstat(detached->status_fd, &st) < 0 ? INT64_MAX
						   : timespec_to_ns(st.st_mtim) + FILE_TICK_NS;
}

int detached_output_path(const struct session *session, unsigned number, char **ret,
			 struct error *err)
{
	scoped_free char *home = NULL;
	char *path;

	int r = session_home_path(&home, err);
	if (r < 0)
		return r;
	if (asprintf(&path, "%s/%s/%s", home, place_of(session).text,
		     name_of(number, OUTPUT).text) < 0)
		return error_no_memory(err);
	*ret = path;
	return 0;
}
