/* Moving sessions within the store, and deleting them. */
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/tree.h"
#include "session/state/files.h"
#include "session/state/memory.h"
#include "session/state/names.h"

#define DISCARDED_KEPT_NS (NS_PER_SECOND * 24 * 60 * 60)

int session_move(const struct session *session, const char *dir, struct error *err)
{
	if (renameat2(session->home_fd, place_of(session).text, session->home_fd,
		      place_in(dir, session).text, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EEXIST)
		return error_set(err, errno, "move session '%s' in the store: %m", session->name);

	error_because(err, "name_taken");
	return error_set(err, EEXIST,
			 "there is another session named '%s' now; this one's id is %s",
			 session->name, session->id);
}

int session_withdraw(const struct session *session, struct error *err)
{
	return session_move(session, TMP_DIR, err);
}

static int remove_files(int shelf_fd, const char *id)
{
	scoped_fd dir_fd = path_open(shelf_fd, id, O_PATH | O_DIRECTORY, 0);
	int r = dir_fd < 0 ? 0 : memory_remove(dir_fd);

	return r < 0 ? r : tree_remove(shelf_fd, id);
}

/* Sweepers are kept off: once the session's lock file is gone, one would make another. */
int session_delete(const struct session *session, struct error *err)
{
	scoped_fd tmp_fd = path_open(session->home_fd, TMP_DIR, O_RDONLY | O_DIRECTORY, 0);
	int r = tmp_fd < 0 ? tmp_fd : flock(tmp_fd, LOCK_SH) < 0 ? negative_errno() : 0;

	if (r == 0)
		r = remove_files(tmp_fd, session->id);
	return r < 0 ? error_set(err, r, "delete session '%s': %m", session->name) : 0;
}

/* The lock of the session in the directory `id`, if nobody holds it; else a negative number. */
static int lock_unused(int shelf_fd, const char *id)
{
	char path[SESSION_ID_LENGTH + sizeof("/" LOCK_FILE)];

	(void)snprintf(path, sizeof(path), "%.*s/" LOCK_FILE, SESSION_ID_LENGTH, id);
	scoped_fd fd = path_open(shelf_fd, path, O_RDWR | O_CREAT, 0600);
	return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? take_fd(&fd) : -1;
}

static bool has_expired(int shelf_fd, const char *id)
{
	char path[SESSION_ID_LENGTH + sizeof("/" METADATA_FILE)];
	struct stat st;

	(void)snprintf(path, sizeof(path), "%.*s/" METADATA_FILE, SESSION_ID_LENGTH, id);
	return fstatat(shelf_fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       timespec_to_ns(st.st_mtim) < clock_ns(CLOCK_REALTIME) - DISCARDED_KEPT_NS;
}

static bool sweep_discarded(int shelf_fd, const char *id)
{
	char target[sizeof("../" TMP_DIR "/") + SESSION_ID_LENGTH];

	if (!has_expired(shelf_fd, id))
		return false;

	scoped_fd lock_fd = lock_unused(shelf_fd, id);
	(void)snprintf(target, sizeof(target), "../" TMP_DIR "/%.*s", SESSION_ID_LENGTH, id);
	return lock_fd >= 0 && has_expired(shelf_fd, id) &&
	       renameat(shelf_fd, id, shelf_fd, target) == 0;
}

static int lock_left_over(int shelf_fd, const char *id)
{
	if (flock(shelf_fd, LOCK_EX | LOCK_NB) < 0)
		return -1;

	int lock_fd = lock_unused(shelf_fd, id);
	(void)flock(shelf_fd, LOCK_UN);
	return lock_fd;
}

static bool is_left_over(int shelf_fd, const char *id)
{
	scoped_fd lock_fd = lock_left_over(shelf_fd, id);

	return lock_fd >= 0;
}

static bool sweep_left_over(int shelf_fd, const char *id)
{
	scoped_fd lock_fd = lock_left_over(shelf_fd, id);

	return lock_fd >= 0 && remove_files(shelf_fd, id) == 0;
}

/* Counts the sessions for which `act` gives true. */
static size_t for_each_on(int home_fd, const char *shelf, bool (*act)(int shelf_fd, const char *id))
{
	scoped_fd fd = path_open(home_fd, shelf, O_RDONLY | O_DIRECTORY, 0);
	scoped_dir *dir = take_fd_as_dir(&fd);
	size_t count = 0;

	if (!dir)
		return 0;
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += name_is_id(entry->d_name) && act(dirfd(dir), entry->d_name);
	return count;
}

size_t home_count_left_over(int home_fd)
{
	return for_each_on(home_fd, TMP_DIR, is_left_over);
}

size_t home_sweep_left_over(int home_fd)
{
	return for_each_on(home_fd, TMP_DIR, sweep_left_over);
}

void home_sweep(int home_fd)
{
	(void)for_each_on(home_fd, DISCARDED_DIR, sweep_discarded);
	(void)home_sweep_left_over(home_fd);
}
