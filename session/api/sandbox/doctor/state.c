/* The checks of the user's own store, configuration and sessions. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/path.h"
#include "base/tree.h"
#include "overlay/store/db/layout.h"
#include "overlay/store/store.h"
#include "policy/policy.h"
#include "session/api/sandbox/doctor/checks.h"
#include "session/client/client.h"
#include "session/state/session.h"

#define MIB (UINT64_C(1) << 20)
#define ROOM_NEEDED (16 * MIB)
#define ROOM_ADVISED (1024 * MIB)

/* Deep enough for a session's own files, and not for its layer, which may be large. */
#define OWNER_DEPTH 3

/* The store, or the nearest directory above it that exists. Cuts `path` to that. */
static int open_nearest(char *path)
{
	for (;;) {
		int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		char *slash = strrchr(path, '/');

		if (fd >= 0 || (errno != ENOENT && errno != EACCES) || !slash || !path[1])
			return fd < 0 ? negative_errno() : fd;
		slash[slash == path] = '\0';
	}
}

static int blame_owner(const char *path, uid_t owner, struct error *err)
{
	if (geteuid() == 0)
		error_because(err, "owner_is_not_root");
	else
		error_because(err, "owner_is_another");
	if (owner == 0)
		return error_set(err, EACCES, "'%s' belongs to root, as after a run under sudo",
				 path);
	return error_set(err, EACCES, "'%s' belongs to another user (uid %u)", path, owner);
}

struct owner_walk {
	size_t top_length;
	struct error *err;
};

static int visit_owner(const struct tree_entry *entry, void *context)
{
	const struct owner_walk *walk = context;
	unsigned depth = 0;

	if (entry->st.st_uid != geteuid())
		return blame_owner(entry->path, entry->st.st_uid, walk->err);
	for (const char *c = entry->path + walk->top_length; *c; c++)
		depth += *c == '/';
	return depth >= OWNER_DEPTH ? TREE_SKIP : 0;
}

static int check_owners(const char *store, const struct stat *st, struct error *err)
{
	struct owner_walk walk = { strlen(store), err };

	if (st->st_uid != geteuid())
		return blame_owner(store, st->st_uid, err);

	/* Sessions come and go meanwhile. */
	int r = tree_walk(AT_FDCWD, store, visit_owner, &walk);
	if (r >= 0 || r == -ENOENT)
		return 0;
	return err->code ? r : error_set(err, r, "read '%s': %m", store);
}

static int check_writable(const char *path, const struct stat *st, struct error *err)
{
	const char *home = getenv("HOME");

	if (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0)
		return 0;

	/* Outside the home directory, what is root's is meant to be. */
	int code = errno;
	if (code == EACCES && st->st_uid != geteuid() && home && home[0] && home[1] &&
	    path_is_within(path, home))
		return blame_owner(path, st->st_uid, err);
	error_because(err, "store_unwritable");
	return error_set(err, code, "write to '%s': %m", path);
}

static int check_room(int fd, const char *path, struct error *err)
{
	struct statfs fs;

	if (fstatfs(fd, &fs) < 0)
		return error_set(err, errno, "examine the filesystem of '%s': %m", path);

	uint64_t room = (uint64_t)fs.f_bavail * (uint64_t)fs.f_bsize;
	if (room < ROOM_ADVISED) {
		error_because(err, "store_low_on_space");
		error_format(err, ENOSPC, "'%s' has only %" PRIu64 " MiB free", path, room / MIB);
		return room < ROOM_NEEDED ? error_result(err) : CHECK_WARNING;
	}
	if (fs.f_type != TMPFS_MAGIC)
		return 0;
	error_because(err, "store_in_memory");
	return check_warn(err, EINVAL, "'%s' is in memory, so a reboot loses every session", path);
}

int check_store(maybe_unused struct examination *exam, struct error *err)
{
	scoped_free char *path = NULL;
	struct stat st;

	if (store_check_library(err) < 0 || session_home_path(&path, err) < 0)
		return error_result(err);

	const size_t length = strlen(path);
	scoped_fd fd = open_nearest(path);
	if (fd < 0 || fstat(fd, &st) < 0) {
		error_because(err, "store_unreachable");
		return error_set(err, fd < 0 ? fd : errno, "open '%s': %m", path);
	}

	const bool exists = strlen(path) == length;
	if (layout_check_filesystem(fd, err) < 0 || (exists && check_owners(path, &st, err) < 0) ||
	    check_writable(path, &st, err) < 0)
		return error_result(err);
	return check_room(fd, path, err);
}

int check_configuration(struct examination *exam, struct error *err)
{
	scoped_policy *policy = NULL;
	scoped_free char *store = NULL;

	if (session_home_path(&store, err) < 0)
		return error_result(err);
	return policy_create(&(struct policy_request){ exam->workspace, store }, &policy, err);
}

static int check_daemon(struct session *session, struct error *err)
{
	struct session_state state;

	if (session_get_state(session, &state, err) < 0) {
		if (!err->cause[0] || err->code == ETIMEDOUT)
			error_because(err, "some_daemon_silent");
		return error_wrap(err, "session '%s'", session->name);
	}
	if (!state.running || strcmp(state.version, SCRATCHFS_VERSION) == 0)
		return 0;
	error_because(err, "daemon_outdated");
	return check_warn(err, EPROTO,
			  "session '%s' runs version %s, and this is " SCRATCHFS_VERSION,
			  session->name, state.version);
}

int check_daemons(maybe_unused struct examination *exam, struct error *err)
{
	scoped_session_list sessions = { 0 };
	int worst = 0;

	if (session_list(SESSIONS_LIVE, NULL, &sessions, err) < 0)
		return error_result(err);
	if (sessions.unreadable > 0) {
		error_because(err, "sessions_unreadable");
		worst = check_warn(err, EBADMSG, "%zu sessions cannot be read",
				   sessions.unreadable);
	}
	for (size_t i = 0; worst >= 0 && i < sessions.count; i++) {
		struct error found = { 0 };
		int r = check_daemon(sessions.items[i], &found);

		if (r != 0) {
			worst = r;
			*err = found;
		}
	}
	return worst;
}
