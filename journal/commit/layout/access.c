/* Whether the user may do all that a layout needs, found out before any of it is tried. */
#include <string.h>

#include "journal/commit/host/cursor.h"
#include "journal/commit/layout/layout.h"

#define WRITE_AND_SEARCH (S_IWUSR | S_IXUSR)

struct access {
	struct layout *layout;
	struct buffer last_dir; /* which passed, with this `last_st` */
	struct stat last_st;
	struct path_map read_only; /* host directories that were so in the session's base too */
};

static bool is_mine(uint32_t uid)
{
	return geteuid() == 0 || geteuid() == uid;
}

static int find_read_only(struct access *access)
{
	const struct change_list *changes = access->layout->plan->changes;
	int r = 0;

	for (size_t i = 0; r == 0 && i < changes->count; i++) {
		const struct change_side *before = changes->records[i]->before;

		if (S_ISDIR(before->mode) &&
		    (before->base.mode & WRITE_AND_SEARCH) != WRITE_AND_SEARCH)
			r = path_map_add(&access->read_only, &before->origin);
	}
	return r;
}

/*
 * The session could change the user's own read-only directory, or the files in it, as its owner
 * can. One that the user has locked since stays locked.
 */
static int check_directory(struct access *access, const char *dir)
{
	if (access->last_dir.size > 0 && strcmp(access->last_dir.data, dir) == 0)
		return 0;
	buffer_truncate(&access->last_dir, 0);

	scoped_fd fd = path_open(AT_FDCWD, dir, O_PATH | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;
	if (fstat(fd, &access->last_st) < 0)
		return negative_errno();

	if (faccessat(fd, "", W_OK | X_OK, AT_EACCESS | AT_EMPTY_PATH) < 0) {
		struct retouch *retouch;
		int r = negative_errno();

		if (r == -EACCES && is_mine(access->last_st.st_uid) &&
		    path_map_find(&access->read_only, dir))
			r = layout_retouch(access->layout, dir, &retouch);
		if (r < 0)
			return r;
		retouch->unlocks = true;
	}
	return buffer_add_string(&access->last_dir, dir);
}

static int check_departure(struct access *access, const struct departure *departure)
{
	scoped_buffer dir = { 0 };

	int r = parent_of(departure->host_path, &dir);
	if (r == 0)
		r = check_directory(access, dir.data);
	if (r < 0)
		return r;
	if ((access->last_st.st_mode & S_ISVTX) && !is_mine(access->last_st.st_uid) &&
	    !is_mine(departure->version.uid))
		return -EPERM;

	/* Moving a directory rewrites its "..". */
	return S_ISDIR(departure->version.mode) ? check_directory(access, departure->host_path) : 0;
}

static int check_retouch(const struct retouch *retouch)
{
	if (attrs_equal(&retouch->before, &retouch->after) || is_mine(retouch->version.uid))
		return 0;

	/* Whoever may write a file may set its user.* attributes. */
	scoped_fd fd = path_open(AT_FDCWD, retouch->host_path, O_PATH, 0);
	if (fd < 0)
		return fd;
	if (retouch->before.mode != retouch->after.mode)
		return -EPERM;
	return faccessat(fd, "", W_OK, AT_EACCESS | AT_EMPTY_PATH) < 0 ? negative_errno() : 0;
}

static int refuse(const char *path, int result, struct error *err)
{
	error_because(err, "no_right_to_write");
	return error_set(err, result, "cannot write '%s': %m", path);
}

static int check_all(struct access *access, struct error *err)
{
	const struct layout *layout = access->layout;

	if (find_read_only(access) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < layout->retouches.count; i++) {
		int r = check_retouch(layout->retouches.items[i]);
		if (r < 0)
			return refuse(layout->retouches.items[i]->host_path, r, err);
	}
	for (size_t i = 0; i < layout->departures.count; i++) {
		int r = check_departure(access, layout->departures.items[i]);
		if (r < 0)
			return refuse(layout->departures.items[i]->host_path, r, err);
	}
	for (size_t i = 0; i < layout->arrivals.count; i++) {
		const struct arrival *arrival = layout->arrivals.items[i];
		int r = arrival->host_path ? check_directory(access, arrival->host_dir) : 0;
		if (r < 0)
			return refuse(arrival->path, r, err);
	}
	return 0;
}

int layout_check_access(struct layout *layout, struct error *err)
{
	struct access access = { .layout = layout };
	int r = check_all(&access, err);

	buffer_free(&access.last_dir);
	path_map_free(&access.read_only);
	return r;
}
