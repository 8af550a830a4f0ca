#include "journal/commit/publish/stage.h"

#include <string.h>

#include "base/fault.h"
#include "base/io.h"
#include "journal/changes/content.h"
#include "journal/commit/host/cursor.h"
#include "journal/commit/publish/times.h"
#include "journal/commit/publish/undo_data.h"

struct stager {
	struct layout *layout;
	struct stashes *stashes;
	uint32_t *slots;
	struct cursor cursor; /* in the stash of the last arrival */
	struct buffer path;   /* of that arrival, within its stash */
	int texts_fd;

	/* The last host directory that was asked about */
	struct buffer dir;
	uint32_t dir_stash;
	struct fingerprint dir_version;
};

static int enter_host_directory(struct stager *stager, const char *dir, struct error *err)
{
	scoped_cursor host = HOST_CURSOR;

	if (stager->dir.size > 0 && strcmp(stager->dir.data, dir) == 0)
		return 0;
	buffer_truncate(&stager->dir, 0);

	int r = stashes_find(stager->stashes, dir, &stager->dir_stash, err);
	if (r < 0)
		return r;
	r = cursor_look(&host, dir, &stager->dir_version);
	if (r == 0)
		r = buffer_add_string(&stager->dir, dir);
	return r < 0 ? error_set(err, r, "look at '%s': %m", dir) : 0;
}

static int path_in_stash(const struct arrival *arrival, struct buffer *path)
{
	const struct arrival *top = arrival->carrier ? arrival->carrier : arrival;

	buffer_truncate(path, 0);
	return buffer_printf(path, "%s%s", slot_name(top->slot).text,
			     arrival->path + strlen(top->path));
}

static int seek_in_stash(struct stager *stager, const struct arrival *arrival)
{
	const int stash_fd = stager->stashes->items[arrival->stash].fd;

	if (stager->cursor.top_fd != stash_fd) {
		cursor_free(&stager->cursor);
		stager->cursor = CURSOR_AT(stash_fd);
	}

	int r = path_in_stash(arrival, &stager->path);
	return r < 0 ? r : cursor_seek(&stager->cursor, stager->path.data);
}

static void inherit_unseen(const struct arrival *arrival, int fd)
{
	const char *from = arrival->step ? arrival->step->change->from : NULL;
	const char *path = arrival->replaces && !from ? arrival->replaces->host_path : from;
	scoped_fd old_fd = path ? path_open(AT_FDCWD, path, O_PATH, 0) : -1;

	if (old_fd >= 0)
		attrs_inherit_unseen(old_fd, fd);
}

static int make_regular(const struct stager *stager, const struct arrival *arrival)
{
	const mode_t mode = (arrival->attrs.mode & ACCESSPERMS) | S_IWUSR;
	scoped_fd fd = path_open(stager->cursor.dir_fd, stager->cursor.name,
				 O_RDWR | O_CREAT | O_EXCL, mode);
	if (fd < 0)
		return fd;
	inherit_unseen(arrival, fd);

	int r = arrival->content ? io_write(fd, arrival->content->data, arrival->content->size)
				 : content_copy_to_file(stager->layout->plan->changes,
							&arrival->step->change->after, fd);
	return r < 0 ? r : take_fd(&fd);
}

static int make_symlink(const struct stager *stager, const struct arrival *arrival)
{
	scoped_buffer target = { 0 };

	int r = content_read(stager->layout->plan->changes, &arrival->step->change->after, PATH_MAX,
			     &target);
	if (r < 0 || target.size == 0)
		return r < 0 ? r : -EBADMSG;
	return symlinkat(target.data, stager->cursor.dir_fd, stager->cursor.name) < 0
		       ? negative_errno()
		       : 0;
}

/* Returns a descriptor of the new file. */
static int make_file(const struct stager *stager, const struct arrival *arrival)
{
	const int dir_fd = stager->cursor.dir_fd;
	const char *name = stager->cursor.name;
	int r;

	if (S_ISREG(arrival->type))
		return make_regular(stager, arrival);
	if (S_ISLNK(arrival->type))
		r = make_symlink(stager, arrival);
	else if (S_ISDIR(arrival->type))
		r = mkdirat(dir_fd, name, S_IRWXU) < 0 ? negative_errno() : 0;
	else if (S_ISFIFO(arrival->type) || S_ISSOCK(arrival->type))
		r = mknodat(dir_fd, name, arrival->type | S_IRUSR, 0) < 0 ? negative_errno() : 0;
	else
		r = -EPERM; /* a session never brings a device to the host */
	return r < 0 ? r : path_open(dir_fd, name, O_PATH, 0);
}

/* What the kernel would have done in the real directory. Staged ones do it by themselves. */
static void inherit_group(const struct stager *stager, struct arrival *arrival)
{
	if (arrival->carrier || arrival->attrs.gid != ID_UNCHANGED ||
	    !(stager->dir_version.mode & S_ISGID))
		return;
	arrival->attrs.gid = stager->dir_version.gid;
	if (!arrival->step && S_ISDIR(arrival->type))
		arrival->attrs.mode |= S_ISGID;
}

static int dress(int fd, const struct arrival *arrival)
{
	struct attrs attrs = arrival->attrs;

	/* A default ACL would be inherited by what is staged inside, which has its own already. */
	if (S_ISDIR(arrival->type)) {
		attrs.mode |= S_IRWXU;
		attrs.has_xattrs = false;
	}

	int r = attrs_apply_new(fd, &attrs);
	if (r == -EPERM && arrival->step && arrival->step->overrides) {
		attrs.uid = attrs.gid = ID_UNCHANGED;
		attrs.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
		r = attrs_apply_new(fd, &attrs);
	}
	return r;
}

/* What lets an undo tell whether the file has been edited, and merge if it has. */
static int remember(struct stager *stager, struct arrival *arrival, int fd)
{
	const uint64_t size = arrival->version.size;

	arrival->is_summed = S_ISREG(arrival->type) || S_ISLNK(arrival->type);
	if (S_ISLNK(arrival->type))
		return undo_data_sum_entry(stager->cursor.dir_fd, stager->cursor.name,
					   &arrival->sum);
	if (!S_ISREG(arrival->type))
		return 0;

	int r = undo_data_sum_file(fd, size, &arrival->sum);
	if (r < 0 || !arrival->step || !S_ISREG(arrival->step->change->before->mode) ||
	    changes_git_length(stager->layout->plan->changes, arrival->path) > 0)
		return r;
	r = undo_data_keep_text(stager->stashes->dir_fd, &stager->texts_fd, fd, size,
				&arrival->text_offset);
	arrival->is_text_kept = r > 0;
	return r < 0 ? r : 0;
}

static int create(struct stager *stager, struct arrival *arrival)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  timespec_from_ns(arrival->mtime_ns) };
	scoped_fd fd = make_file(stager, arrival);

	if (fd < 0)
		return fd;
	inherit_group(stager, arrival);

	int r = dress(fd, arrival);
	if (r == 0 && !S_ISDIR(arrival->type) &&
	    utimensat(stager->cursor.dir_fd, stager->cursor.name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	return r ?: look_at(stager->cursor.dir_fd, stager->cursor.name, &arrival->version)
			    ?: remember(stager, arrival, fd);
}

static int link_to_earlier(const struct stager *stager, struct arrival *arrival)
{
	const struct arrival *earlier = arrival->linked_with;
	scoped_cursor from = CURSOR_AT(stager->cursor.top_fd);
	scoped_buffer path = { 0 };

	int r = path_in_stash(earlier, &path);
	if (r == 0)
		r = cursor_seek(&from, path.data);
	if (r == 0 &&
	    linkat(from.dir_fd, from.name, stager->cursor.dir_fd, stager->cursor.name, 0) < 0)
		return negative_errno();
	arrival->sum = earlier->sum;
	arrival->is_summed = earlier->is_summed;
	return r ?: look_at(stager->cursor.dir_fd, stager->cursor.name, &arrival->version);
}

static int stage_file(struct stager *stager, struct arrival *arrival)
{
	const struct arrival *earlier = arrival->linked_with;

	int r = fault_point("commit.stage") < 0 ? negative_errno() : seek_in_stash(stager, arrival);
	if (r < 0)
		return r;
	return earlier && earlier->stash == arrival->stash ? link_to_earlier(stager, arrival)
							   : create(stager, arrival);
}

static int stage_arrival(struct stager *stager, struct arrival *arrival, struct error *err)
{
	int r = enter_host_directory(stager, arrival->host_dir, err);

	if (r < 0)
		return r;
	arrival->stash = stager->dir_stash;
	arrival->slot = (*stager->slots)++;
	r = arrival->way == ARRIVES_STAGED ? stage_file(stager, arrival) : 0;
	if (r == -ENOSPC || r == -EDQUOT)
		error_because(err, "no_room_to_stage");
	return r < 0 ? error_set(err, r, "stage '%s': %m", arrival->path) : 0;
}

static int assign_slot(struct stager *stager, struct departure *departure, struct error *err)
{
	scoped_buffer dir = { 0 };

	if (departure->becomes) {
		departure->stash = departure->becomes->stash;
		departure->slot = departure->becomes->slot;
		return 0;
	}
	if (parent_of(departure->host_path, &dir) < 0)
		return error_no_memory(err);

	int r = enter_host_directory(stager, dir.data, err);
	departure->stash = stager->dir_stash;
	departure->slot = (*stager->slots)++;
	return r;
}

int stage_layout(struct layout *layout, struct stashes *stashes, uint32_t *slots,
		 const struct progress *progress, struct error *err)
{
	struct stager stager = { layout, stashes, slots, CURSOR_AT(-1), .texts_fd = -1 };
	int r = times_assign(layout);

	if (r < 0)
		return error_set(err, r, "look for sources that the host has edited: %m");

	for (size_t i = 0; r == 0 && i < layout->arrivals.count; i++) {
		r = stage_arrival(&stager, layout->arrivals.items[i], err);
		if (r == 0)
			r = progress_report(progress, "staging", i + 1, layout->arrivals.count,
					    err);
	}
	for (size_t i = 0; r == 0 && i < layout->departures.count; i++)
		r = assign_slot(&stager, layout->departures.items[i], err);

	cursor_free(&stager.cursor);
	close_fd_at(&stager.texts_fd);
	buffer_free(&stager.path);
	buffer_free(&stager.dir);
	return r;
}
