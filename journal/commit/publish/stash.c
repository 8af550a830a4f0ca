#include "journal/commit/publish/stash.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/xattr.h>

#include "base/tree.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/publish/copy.h"
#include "overlay/tree/xattrs.h"
#include "policy/route/route.h"

#define HOME_STASH "stash-0"
#define INCOMING "incoming" /* a copy on its way home */

struct stash_name {
	char text[sizeof("stash-4294967295")];
};

static struct stash_name stash_name(const char *kind, uint32_t index)
{
	struct stash_name name;

	(void)snprintf(name.text, sizeof(name.text), "%s-%" PRIu32, kind, index);
	return name;
}

struct slot_name slot_name(uint32_t slot)
{
	struct slot_name name;

	(void)snprintf(name.text, sizeof(name.text), "%" PRIu32, slot);
	return name;
}

/* What is staged must not inherit a group or an ACL from wherever its stash happens to be. */
static int make_directory(int dir_fd, const char *name)
{
	if (mkdirat(dir_fd, name, S_IRWXU) < 0)
		return negative_errno();

	int fd = path_open(dir_fd, name, O_RDONLY | O_DIRECTORY, 0);
	if (fd >= 0) {
		(void)fremovexattr(fd, XATTR_ACL_DEFAULT);
		(void)fchmod(fd, S_IRWXU);
	}
	return fd;
}

static int read_link(int dir_fd, const char *name, char ret[PATH_MAX])
{
	ssize_t length = readlinkat(dir_fd, name, ret, PATH_MAX - 1);

	if (length < 0)
		return negative_errno();
	ret[length] = '\0';
	return 0;
}

/* Gives 1 and the path of an away stash, or 0 past the last. */
static int find_away(int dir_fd, uint32_t index, char ret[PATH_MAX])
{
	int r = index < STASHES_MAX ? read_link(dir_fd, stash_name("away", index).text, ret)
				    : -ENOENT;

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return strstr(ret, "/" POLICY_STAGE_PREFIX) ? 1 : -EBADMSG;
}

/* Anyone can take the name in a shared directory, once the stash has left it. */
static int open_away(const char *path)
{
	scoped_fd fd = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
	struct stat st;

	if (fd < 0)
		return path_leads_nowhere(fd) ? -ENOENT : fd;
	if (fstat(fd, &st) < 0)
		return negative_errno();
	return st.st_uid == geteuid() ? take_fd(&fd) : -ENOENT;
}

static int make_away(const char *path)
{
	scoped_cursor cursor = HOST_CURSOR;
	int r = cursor_seek(&cursor, path);

	return r < 0 ? r : make_directory(cursor.dir_fd, cursor.name);
}

static int remove_away(const char *path)
{
	scoped_cursor cursor = HOST_CURSOR;
	scoped_fd fd = open_away(path);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	int r = cursor_seek(&cursor, path);
	if (r == 0)
		r = tree_remove(cursor.dir_fd, cursor.name);
	return r == 0 && syncfs(fd) < 0 ? negative_errno() : r;
}

static int open_all(struct stashes *stashes)
{
	char path[PATH_MAX];

	int r = path_open(stashes->dir_fd, HOME_STASH, O_RDONLY | O_DIRECTORY, 0);
	if (r == -ENOENT)
		r = make_directory(stashes->dir_fd, HOME_STASH);
	if (r < 0)
		return r;
	stashes->items[stashes->count++].fd = r;

	while ((r = find_away(stashes->dir_fd, stashes->count, path)) > 0) {
		int fd = open_away(path);
		if (fd < 0 && fd != -ENOENT)
			return fd;
		stashes->items[stashes->count++].fd = fd < 0 ? -1 : fd;
	}
	return r < 0 ? r : volume_of(stashes->items[0].fd, &stashes->items[0].volume);
}

int stashes_open(struct stashes *stashes, int dir_fd, struct error *err)
{
	*stashes = (struct stashes){ .dir_fd = dir_fd };

	int r = open_all(stashes);
	return r < 0 ? error_set(err, r, "open the commit's staging directory: %m") : 0;
}

void stashes_close(struct stashes *stashes)
{
	while (stashes->count > 0)
		close_fd_at(&stashes->items[--stashes->count].fd);
}

static bool can_hold_stash(const char *dir, struct volume volume)
{
	scoped_fd fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	struct volume found = { 0 };

	return fd >= 0 && volume_of(fd, &found) == 0 && volume_equal(found, volume) &&
	       faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) == 0;
}

/* The highest writable directory on the way to `dir` is the likeliest to be outside the project. */
static int choose_away_path(const char *dir, struct volume volume, struct buffer *path)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), 0) < 0)
		return negative_errno();
	for (size_t length = 1;; length += 1 + strcspn(dir + length + 1, "/")) {
		buffer_truncate(path, 0);
		if (buffer_add(path, dir, length) < 0)
			return -ENOMEM;
		if (can_hold_stash(path->data, volume))
			return buffer_printf(path, "%s" POLICY_STAGE_PREFIX "%016" PRIx64,
					     length > 1 ? "/" : "", token);
		if (dir[length] == '\0')
			return -EACCES;
	}
}

static int add_away(struct stashes *stashes, const char *dir, struct volume volume)
{
	const struct stash_name name = stash_name("away", stashes->count);
	scoped_buffer path = { 0 };

	int r = choose_away_path(dir, volume, &path);
	if (r < 0)
		return r;
	if (symlinkat(path.data, stashes->dir_fd, name.text) < 0 || fsync(stashes->dir_fd) < 0)
		return negative_errno();

	int fd = make_away(path.data);
	if (fd < 0)
		return fd;
	stashes->items[stashes->count++] = (struct stash){ .fd = fd, .volume = volume };
	return 0;
}

static int probe(struct stash *stash)
{
	const int fd = stash->fd;

	if (mkdirat(fd, "a", S_IRWXU) < 0 || mkdirat(fd, "b", S_IRWXU) < 0)
		return negative_errno();
	stash->exchanges = renameat2(fd, "a", fd, "b", RENAME_EXCHANGE) == 0;
	stash->probed = true;
	if (unlinkat(fd, "a", AT_REMOVEDIR) < 0 || unlinkat(fd, "b", AT_REMOVEDIR) < 0)
		return negative_errno();
	return 0;
}

int stashes_find(struct stashes *stashes, const char *dir, uint32_t *ret, struct error *err)
{
	scoped_fd fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	struct volume volume = { 0 };
	uint32_t index = 0;

	int r = fd < 0 ? fd : volume_of(fd, &volume);
	if (r < 0)
		return error_set(err, r, "open '%s': %m", dir);
	while (index < stashes->count && !volume_equal(stashes->items[index].volume, volume))
		index++;
	if (index == STASHES_MAX) {
		error_because(err, "too_many_mounts");
		return error_set(err, EMFILE, "the commit spans more than %d mounts", STASHES_MAX);
	}
	if (index == stashes->count)
		r = add_away(stashes, dir, volume);
	if (r == 0 && !stashes->items[index].probed)
		r = probe(&stashes->items[index]);
	*ret = index;
	return r < 0 ? error_set(err, r, "stage files on the filesystem of '%s': %m", dir) : 0;
}

int stashes_sync(const struct stashes *stashes, struct error *err)
{
	for (uint32_t i = 0; i < stashes->count; i++)
		if (stashes->items[i].fd >= 0 && syncfs(stashes->items[i].fd) < 0)
			return error_set(err, errno, "sync the commit's files: %m");
	return 0;
}

/* Opens the copy at home of an away stash; -ENOENT if it has none. */
static int open_copy(int dir_fd, uint32_t index)
{
	return path_open(dir_fd, stash_name("stash", index).text, O_RDONLY | O_DIRECTORY, 0);
}

int stash_open_at_rest(int dir_fd, uint32_t index)
{
	char path[PATH_MAX];

	int r = open_copy(dir_fd, index);
	if (r != -ENOENT || index == 0)
		return r;
	r = find_away(dir_fd, index, path);
	return r > 0 ? open_away(path) : r ?: -ENOENT;
}

int stashes_hand_over(int from_fd, int to_fd, struct error *err)
{
	for (uint32_t i = 0; i < STASHES_MAX; i++) {
		const struct stash_name name = stash_name(i == 0 ? "stash" : "away", i);

		if (renameat(from_fd, name.text, to_fd, name.text) < 0 && errno != ENOENT)
			return error_set(err, errno, "keep the files that the undo replaced: %m");
	}
	return fsync(to_fd) < 0 ? error_set(err, errno, "sync the undo's directory: %m") : 0;
}

static int copy_home(const struct stashes *stashes, uint32_t index)
{
	const int dir_fd = stashes->dir_fd;
	scoped_fd fd = open_copy(dir_fd, index);

	if (fd != -ENOENT)
		return fd < 0 ? fd : 0;

	int r = tree_remove(dir_fd, INCOMING);
	if (r < 0)
		return r;
	fd = make_directory(dir_fd, INCOMING);
	r = fd < 0 ? fd : copy_slots(stashes->items[index].fd, fd);
	if (r < 0) {
		(void)tree_remove(dir_fd, INCOMING);
		return r;
	}
	if (syncfs(fd) < 0 ||
	    renameat(dir_fd, INCOMING, dir_fd, stash_name("stash", index).text) < 0)
		return negative_errno();
	return 0;
}

int stashes_bring_home(struct stashes *stashes, struct error *err)
{
	char path[PATH_MAX] = "";

	for (uint32_t i = 1; i < stashes->count; i++) {
		if (stashes->items[i].fd < 0)
			continue;

		int r = find_away(stashes->dir_fd, i, path);
		if (r >= 0)
			r = copy_home(stashes, i);
		if (r == 0 && fsync(stashes->dir_fd) < 0)
			r = negative_errno();
		if (r == 0)
			r = remove_away(path);
		if (r < 0)
			return error_set(err, r, "move the replaced files out of '%s': %m", path);
		close_fd_at(&stashes->items[i].fd);
	}
	return 0;
}

static int send_away(struct stashes *stashes, uint32_t index, const char *path)
{
	struct stash *stash = &stashes->items[index];
	scoped_fd copy_fd = open_copy(stashes->dir_fd, index);

	if (copy_fd < 0)
		return copy_fd == -ENOENT && stash->fd >= 0 ? 0 : copy_fd;

	int r = remove_away(path);
	if (r == 0)
		r = make_away(path);
	if (r < 0)
		return r;
	close_fd_at(&stash->fd);
	stash->fd = r;
	return copy_slots(copy_fd, stash->fd);
}

int stashes_send_away(struct stashes *stashes, struct error *err)
{
	char path[PATH_MAX] = "";

	for (uint32_t i = 1; i < stashes->count; i++) {
		int r = find_away(stashes->dir_fd, i, path);
		if (r >= 0)
			r = send_away(stashes, i, path);
		if (r < 0)
			return error_set(err, r, "stage the earlier files in '%s': %m", path);
	}
	return 0;
}

int stashes_remove_away(int dir_fd, enum away_removal which, struct error *err)
{
	for (uint32_t i = 1;; i++) {
		struct fingerprint copy;
		char path[PATH_MAX] = "";

		int r = find_away(dir_fd, i, path);
		if (r == 0)
			return 0;
		if (r > 0)
			r = look_at(dir_fd, stash_name("stash", i).text, &copy);
		if (r == 0 && (which == AWAY_ALL || copy.mode != 0))
			r = remove_away(path);
		if (r < 0)
			return error_set(err, r, "remove the staging directory '%s': %m", path);
	}
}

int stash_locate(const struct stashes *stashes, uint32_t index, struct buffer *path)
{
	char found[PATH_MAX];
	int r = index > 0 ? read_link(stashes->dir_fd, stash_name("away", index).text, found)
			  : read_link(AT_FDCWD, path_of_fd(stashes->items[0].fd).text, found);

	return r < 0 ? r : buffer_add_string(path, found);
}
