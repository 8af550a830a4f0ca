#include "journal/commit/publish/commit_lock.h"

#include <string.h>
#include <sys/file.h>

#include "base/path.h"

#define LOCK_NAME "commit.lock"
#define PENDING_NAME "commit.pending"

static int lock(int home_fd, int operation)
{
	scoped_fd fd = path_open(home_fd, LOCK_NAME, O_RDWR | O_CREAT, 0600);

	if (fd < 0)
		return fd;
	while (flock(fd, operation) < 0)
		if (errno != EINTR)
			return negative_errno();
	return take_fd(&fd);
}

/* Where it cannot be told, something is pending, in a session with no id. */
static bool read_pending(int home_fd, char ret_id[COMMIT_SESSION_ID_MAX + 1])
{
	ssize_t length = readlinkat(home_fd, PENDING_NAME, ret_id, COMMIT_SESSION_ID_MAX);

	ret_id[length < 0 ? 0 : length] = '\0';
	return length >= 0 || errno != ENOENT;
}

int commit_lock_take(int home_fd, int *ret_fd, struct error *err)
{
	int fd = lock(home_fd, LOCK_EX);

	if (fd < 0)
		return error_set(err, fd, "wait for other commits: %m");
	*ret_fd = fd;
	return 0;
}

int commit_lock_take_clean(int home_fd, int *ret_fd, struct error *err)
{
	char id[COMMIT_SESSION_ID_MAX + 1];
	scoped_fd fd = -1;

	int r = commit_lock_take(home_fd, &fd, err);
	if (r < 0)
		return r;
	if (read_pending(home_fd, id)) {
		error_because(err, "commit_just_interrupted");
		return error_set(err, EAGAIN, "another commit has just been interrupted");
	}
	*ret_fd = take_fd(&fd);
	return 0;
}

bool commit_lock_is_pending(int home_fd, const char *id)
{
	char found[COMMIT_SESSION_ID_MAX + 1];

	return read_pending(home_fd, found) && strcmp(found, id) == 0;
}

int commit_lock_mark_pending(int home_fd, const char *id, struct error *err)
{
	if (symlinkat(id, home_fd, PENDING_NAME) < 0 || fsync(home_fd) < 0)
		return error_set(err, errno, "note the commit in the store: %m");
	return 0;
}

/* Not synced: if it comes back, the next command finds nothing to do. */
int commit_lock_clear_pending(int home_fd, struct error *err)
{
	if (unlinkat(home_fd, PENDING_NAME, 0) < 0 && errno != ENOENT)
		return error_set(err, errno, "note the end of the commit in the store: %m");
	return 0;
}

bool commit_find_interrupted(int home_fd, char ret_id[COMMIT_SESSION_ID_MAX + 1])
{
	if (!read_pending(home_fd, ret_id))
		return false;

	scoped_fd fd = lock(home_fd, LOCK_SH | LOCK_NB);
	return fd != -EWOULDBLOCK && read_pending(home_fd, ret_id) && ret_id[0];
}
