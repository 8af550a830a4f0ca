#include "session/state/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "base/tree.h"
#include "policy/route/route.h"
#include "session/state/files.h"
#include "session/state/names.h"

#define MEMORY_DIR POLICY_MEMORY_DIR
#define LAYER_PREFIX MEMORY_DIR "/" POLICY_MEMORY_PREFIX
#define MARK_FILE "in-memory"

struct memory_path {
	char text[sizeof(LAYER_PREFIX) + 3 * sizeof("ffffffffffffffff")];
};

/* Stores are told apart by their directories' identity. With an `id` of "" it is the prefix. */
static int memory_path(int home_fd, const char *id, struct memory_path *ret)
{
	struct stat home;

	if (fstat(home_fd, &home) < 0)
		return negative_errno();
	(void)snprintf(ret->text, sizeof(ret->text), LAYER_PREFIX "%" PRIx64 "-%" PRIx64 "-%.*s",
		       (uint64_t)home.st_dev, (uint64_t)home.st_ino, SESSION_ID_LENGTH, id);
	return 0;
}

/* Anyone can take the name once a reboot has freed it, so another's directory counts as none. */
static int open_own(const char *path)
{
	scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0)
		return errno == EACCES || errno == ENOTDIR || errno == ELOOP ? -ENOENT
									     : negative_errno();
	if (fstat(fd, &st) < 0)
		return negative_errno();
	return st.st_uid == geteuid() ? take_fd(&fd) : -ENOENT;
}

static bool read_link(int dir_fd, struct memory_path *ret)
{
	*ret = (struct memory_path){ 0 };
	return readlinkat(dir_fd, LAYER_DIR, ret->text, sizeof(ret->text) - 1) > 0 &&
	       starts_with(ret->text, LAYER_PREFIX) &&
	       !strchr(ret->text + strlen(LAYER_PREFIX), '/');
}

/* The link comes first, so that whatever sweeps the draft away finds the directory. */
static int make_layer(const struct session *draft)
{
	struct memory_path path;

	int r = memory_path(draft->home_fd, draft->id, &path);
	if (r < 0)
		return r;
	if (unlinkat(draft->dir_fd, LAYER_DIR, AT_REMOVEDIR) < 0 ||
	    symlinkat(path.text, draft->dir_fd, LAYER_DIR) < 0 || mkdir(path.text, 0700) < 0)
		return negative_errno();

	scoped_fd fd = open_own(path.text);
	if (fd < 0)
		return fd;
	return mknodat(fd, MARK_FILE, S_IFREG | 0600, 0) < 0 ? negative_errno() : 0;
}

int memory_adopt(const struct session *draft, struct error *err)
{
	struct statfs st;

	if (statfs(MEMORY_DIR, &st) < 0 || st.f_type != TMPFS_MAGIC) {
		error_format(err, EOPNOTSUPP,
			     "keeping a layer in memory needs a tmpfs at " MEMORY_DIR);
		error_because(err, "no_memory_filesystem");
		return error_result(err);
	}

	int r = make_layer(draft);
	return r < 0 ? error_set(err, r, "make a layer in " MEMORY_DIR ": %m") : 0;
}

bool session_is_in_memory(const struct session *session)
{
	struct memory_path path;

	return read_link(session->dir_fd, &path);
}

int memory_open(const struct session *session, int *ret_fd, struct error *err)
{
	struct memory_path path;
	scoped_fd fd = read_link(session->dir_fd, &path) ? open_own(path.text) : -ENOENT;

	if (fd < 0 && fd != -ENOENT)
		return error_set(err, fd, "open '%s': %m", path.text);
	if (fd < 0 || faccessat(fd, MARK_FILE, F_OK, AT_SYMLINK_NOFOLLOW) < 0) {
		error_format(err, ELOST,
			     "session '%s' is lost: its changes were in memory, which a "
			     "reboot or a logout has cleared",
			     session->name);
		error_because(err, "memory_lost");
		return error_result(err);
	}
	*ret_fd = take_fd(&fd);
	return 0;
}

int memory_remove_orphan(const char *path)
{
	scoped_fd fd = open_own(path);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	scoped_fd parent_fd = open(MEMORY_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return parent_fd < 0 ? negative_errno() : tree_remove(parent_fd, path + sizeof(MEMORY_DIR));
}

int memory_remove(int dir_fd)
{
	struct memory_path path;

	return read_link(dir_fd, &path) ? memory_remove_orphan(path.text) : 0;
}

/* ---- Orphans ---- */

static bool is_on_shelf(int home_fd, const char *shelf, const char *id)
{
	struct session_place place;

	(void)snprintf(place.text, sizeof(place.text), "%s/%.*s", shelf, SESSION_ID_LENGTH, id);
	return faccessat(home_fd, place.text, F_OK, 0) == 0 || errno != ENOENT;
}

/* A session that cannot be read may be the one. */
static bool may_be_live(const char *id)
{
	scoped_session_list list = { 0 };

	if (session_list(SESSIONS_LIVE, NULL, &list, &(struct error){ 0 }) < 0 || list.unreadable)
		return true;
	for (size_t i = 0; i < list.count; i++)
		if (strcmp(list.items[i]->id, id) == 0)
			return true;
	return false;
}

/* In the order in which a session can move, so that one that moves meanwhile is met. */
static bool has_session(int home_fd, const char *id)
{
	return is_on_shelf(home_fd, TMP_DIR, id) || may_be_live(id) ||
	       is_on_shelf(home_fd, DISCARDED_DIR, id) || may_be_live(id);
}

int memory_list_orphans(int home_fd, int (*visit)(const char *path, void *context), void *context,
			struct error *err)
{
	scoped_dir *dir = opendir(MEMORY_DIR);
	struct memory_path prefix, path;

	int r = memory_path(home_fd, "", &prefix);
	if (r < 0)
		return error_set(err, r, "examine the store: %m");

	const char *start = prefix.text + sizeof(MEMORY_DIR);
	for (const struct dirent *entry; r == 0 && dir && (entry = readdir(dir));) {
		if (!starts_with(entry->d_name, start))
			continue;

		const char *id = entry->d_name + strlen(start);
		if (!name_is_id(id) || memory_path(home_fd, id, &path) < 0)
			continue;

		scoped_fd fd = open_own(path.text);
		if (fd >= 0 && !has_session(home_fd, id))
			r = visit(path.text, context);
	}
	return r;
}
