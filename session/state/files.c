/* The files in a session's directory. */
#include "session/state/files.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/policy.h"
#include "session/state/memory.h"

/* Of the files that are read whole. A policy with ten thousand rules takes about a megabyte. */
#define FILE_BYTES_MAX ((size_t)64 << 20)

#define NEXT_POLICY_FILE POLICY_FILE ".next"

struct session_place place_in(const char *dir, const struct session *session)
{
	struct session_place place;

	(void)snprintf(place.text, sizeof(place.text), "%s/%s", dir,
		       strcmp(dir, LIVE_DIR) == 0 ? session->name : session->id);
	return place;
}

struct session_place place_of(const struct session *session)
{
	return place_in(session->discarded_ns ? DISCARDED_DIR : LIVE_DIR, session);
}

int session_check_present(const struct session *session, struct error *err)
{
	struct stat ours, there;

	if (fstat(session->dir_fd, &ours) < 0)
		return error_set(err, errno, "examine session '%s': %m", session->name);
	if (fstatat(session->home_fd, place_of(session).text, &there, AT_SYMLINK_NOFOLLOW) < 0 ||
	    there.st_ino != ours.st_ino)
		return error_set(err, ENOENT, "session '%s' is gone", session->name);
	return 0;
}

int session_open_file(const struct session *session, const char *name, int flags)
{
	return path_open(session->dir_fd, name, flags, flags & O_CREAT ? 0600 : 0);
}

int session_open_lock(const struct session *session, struct error *err)
{
	int fd = session_open_file(session, LOCK_FILE, O_RDWR | O_CREAT);

	return fd < 0 ? error_set(err, fd, "open the lock of session '%s': %m", session->name) : fd;
}

/* Such a lock does not tell its owner, so its length does. */
int session_mark_lock(const struct session *session, struct error *err)
{
	const struct flock mark = { .l_type = F_WRLCK, .l_len = getpid() };

	if (fcntl(session->lock_fd, F_OFD_SETLK, &mark) < 0)
		return error_set(err, errno == EAGAIN ? EBUSY : errno, "lock session '%s': %m",
				 session->name);
	return 0;
}

void session_unlock(const struct session *session)
{
	(void)flock(session->lock_fd, LOCK_UN);
	(void)fcntl(session->lock_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}

pid_t session_lock_marker(const struct session *session)
{
	scoped_fd fd = session_open_file(session, LOCK_FILE, O_RDONLY);
	struct flock mark = { .l_type = F_WRLCK };

	if (fd < 0 || fcntl(fd, F_OFD_GETLK, &mark) < 0 || mark.l_type == F_UNLCK)
		return 0;
	return (pid_t)mark.l_len;
}

void session_forget_counts(const struct session *session)
{
	(void)unlinkat(session->dir_fd, COUNTS_FILE, 0);
}

int session_open_layer_dir(const struct session *session, int *ret_fd, struct error *err)
{
	int fd = session_open_file(session, LAYER_DIR, O_RDONLY | O_DIRECTORY);

	if (fd < 0 && session_is_in_memory(session))
		return memory_open(session, ret_fd, err);
	if (fd < 0)
		return error_set(err, fd == -ENOENT ? EBADMSG : fd,
				 "open the layer of session '%s': %s", session->name,
				 strerror(-fd));
	*ret_fd = fd;
	return 0;
}

int session_write_file(const struct session *session, const char *name, const struct buffer *bytes,
		       struct error *err)
{
	scoped_fd fd = session_open_file(session, name, O_WRONLY | O_CREAT | O_TRUNC);
	int r = fd < 0 ? fd : io_write(fd, bytes->data, bytes->size);

	if (r < 0)
		return error_set(err, r, "write file '%s' of session '%s': %m", name,
				 session->name);
	return 0;
}

int session_read_file(const struct session *session, const char *name, struct buffer *bytes,
		      struct error *err)
{
	scoped_fd fd = session_open_file(session, name, O_RDONLY | O_NONBLOCK);
	int r = fd < 0 ? fd : io_read_all(fd, FILE_BYTES_MAX, bytes);

	if (r < 0)
		return error_set(err, r == -ENOENT ? EBADMSG : r,
				 "read file '%s' of session '%s': %s", name, session->name,
				 strerror(-r));
	return 0;
}

int sync_path(int dir_fd, const char *path, struct error *err)
{
	scoped_fd fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fsync(fd) < 0)
		return error_set(err, errno, "sync '%s' in the store: %m", path);
	return 0;
}

int session_keep(const struct session *session, struct error *err)
{
	return session_write_file(session, KEPT_FILE, &(struct buffer){ 0 }, err);
}

bool session_is_kept(const struct session *session)
{
	return faccessat(session->dir_fd, KEPT_FILE, F_OK, 0) == 0 || errno != ENOENT;
}

int session_load_settings(const struct session *session, struct settings *list, struct error *err)
{
	scoped_buffer text = { 0 };

	int r = session_read_file(session, POLICY_FILE, &text, err);
	if (r < 0)
		return r;
	if (settings_load(text.data, text.size, list, err) < 0)
		return error_wrap(err, "read the policy of session '%s'", session->name);
	return 0;
}

int session_load_policy(const struct session *session, struct policy **ret, struct error *err)
{
	scoped_settings list = { 0 };

	if (session_load_settings(session, &list, err) < 0)
		return error_result(err);
	if (policy_build(&list, ret, err) < 0)
		return error_wrap(err, "read the policy of session '%s'", session->name);
	return 0;
}

int session_save_policy(const struct session *session, const struct policy *policy,
			struct error *err)
{
	scoped_buffer text = { 0 };

	if (policy_save(policy, &text, err) < 0 ||
	    session_write_file(session, NEXT_POLICY_FILE, &text, err) < 0 ||
	    sync_path(session->dir_fd, NEXT_POLICY_FILE, err) < 0)
		return error_result(err);
	if ((unlinkat(session->dir_fd, SPARE_POLICY_FILE, 0) < 0 && errno != ENOENT) ||
	    renameat(session->dir_fd, NEXT_POLICY_FILE, session->dir_fd, POLICY_FILE) < 0)
		return error_set(err, errno, "save the policy of session '%s': %m", session->name);
	(void)session_write_file(session, SPARE_POLICY_FILE, &text, &(struct error){ 0 });
	return sync_path(session->dir_fd, ".", err);
}
