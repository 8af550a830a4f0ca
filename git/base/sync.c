/* The daemon's half of a sync. What the repository is to become has been worked out already. */
#include "base/path.h"
#include "base/tree.h"
#include "git/base/internal.h"
#include "git/format/stamp.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"

struct syncing {
	struct overlay *overlay;
	struct node *root;
	struct buffer path; /* in the repository */
};

static int drop_entry(struct entry *entry, void *context);

/* A worktree that the session has added or removed is its own affair. */
static int drop_at(struct syncing *syncing, struct entry *entry)
{
	const enum git_role role = git_role_of(syncing->path.data);
	struct node *child = entry->child;

	if (!git_role_is_state(role) || (role == GIT_WORKTREE && !entry_is_in_place(entry)))
		return 0;
	if (child && child->directory && entry_is_in_place(entry))
		return edit_visit(syncing->overlay, child, drop_entry, syncing);
	if (child && node_is_mere_copy(child) && role != GIT_INDEX)
		return 0;
	return edit_forget(syncing->overlay, entry->dir, entry->name);
}

static int drop_entry(struct entry *entry, void *context)
{
	struct syncing *syncing = context;
	const size_t length = syncing->path.size;

	int r = path_append(&syncing->path, entry->name) ?: drop_at(syncing, entry);
	buffer_truncate(&syncing->path, length);
	return r;
}

static int forget_name(struct entry *entry, void *overlay)
{
	return edit_forget(overlay, entry->dir, entry->name);
}

/* A directory that the session made shows none of what the host has put in its own since. */
static int join_directory(struct overlay *overlay, struct entry *entry)
{
	scoped_buffer path = { 0 };
	struct fingerprint host;
	struct node *removed;

	int r = node_host_path(overlay, entry->dir, &path) ?: path_append(&path, entry->name);
	r = r ?: git_host_stat(AT_FDCWD, path.data, &host) ?: load_covered(overlay, entry, &removed);
	if (r < 0 || !S_ISDIR(host.mode))
		return r;
	if (removed && removed->directory)
		r = edit_visit(overlay, removed, forget_name, overlay);
	if (r < 0)
		return r;
	record_set_covered(overlay, entry, NULL);
	edit_join(overlay, entry);
	entry->child->record->base.version = host;
	entry->child->seen = host_file_from_version(overlay->host, &host);
	return 0;
}

/* The host's commits need all of its objects, those that `git gc` inside has removed too. */
static int reveal_objects(struct entry *entry, void *overlay)
{
	struct node *dir = entry->dir, *child = entry->child;

	if (!child) {
		dir->directory->listed = false;
		absorb_later(overlay, dir);
		return forget_name(entry, overlay);
	}
	if (!child->directory)
		return 0;

	int r = node_is_host(child) ? 0 : join_directory(overlay, entry);
	return r == 0 && node_is_host(child) ? edit_visit(overlay, child, reveal_objects, overlay)
					     : r;
}

static int reveal_stores(struct overlay *overlay, struct node *root)
{
	static const char *const names[] = { "objects", "lfs" };

	int r = load_entries(overlay, root);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(names); i++) {
		struct entry *entry = entry_find(overlay, root, names[i]);

		if (entry && entry->recorded)
			r = load_child(overlay, entry) ?: reveal_objects(entry, overlay);
	}
	follow_rescans(overlay);
	return r;
}

static int put_file(const struct tree_entry *entry, void *context)
{
	const struct syncing *syncing = context;

	if (!S_ISREG(entry->st.st_mode))
		return 0;

	scoped_fd fd = path_open(entry->dir_fd, entry->name, O_RDONLY, 0);
	return fd < 0 ? fd
		      : edit_put(syncing->overlay, syncing->root, entry->path + strlen("./"), fd,
				 EDIT_SESSION);
}

static int put_state(struct syncing *syncing, const struct base_sync *sync)
{
	scoped_fd fd = path_open(AT_FDCWD, sync->directory, O_PATH | O_DIRECTORY, 0);

	int r = fd < 0 ? fd : pin_repository(syncing->overlay, syncing->root);
	for (size_t i = 0; r == 0 && i < sync->removed.count; i++)
		r = edit_put(syncing->overlay, syncing->root, sync->removed.items[i], -1,
			     EDIT_SESSION);
	return r ?: tree_walk(fd, ".", put_file, syncing);
}

static int move_state(struct git_base *base, struct node *root, const struct base_sync *sync,
		      const struct git_head *host, struct error *err)
{
	struct syncing syncing = { base->overlay, root };

	int r = pin_is_set(root) ? edit_visit(base->overlay, root, drop_entry, &syncing) : 0;
	buffer_free(&syncing.path);
	if (r == 0 && pin_is_set(root))
		pin_release(base->overlay, root);
	r = r ?: reveal_stores(base->overlay, root) ?: base_follow(base, host);
	if (r == 0 && sync->directory)
		r = put_state(&syncing, sync);
	if (r < 0)
		return store_fail(err, r, "move the session's repository");
	return sync->directory ? capture_start(base, CAPTURE_PINNED, host, err) : 0;
}

static int check_unchanged(struct git_base *base, struct node *root, const struct base_sync *sync,
			   struct error *err)
{
	const struct pin_survey survey = pin_survey(base->overlay, root);
	scoped_buffer path = { 0 };
	struct git_stamp stamp;

	if (node_host_path(base->overlay, root, &path) < 0)
		return error_no_memory(err);
	if (git_stamp_take(path.data, &stamp, err) < 0)
		return error_result(err);
	if (survey.revision <= sync->revision && !(survey.locked && sync->is_running) &&
	    memcmp(&stamp, &sync->stamp, sizeof(stamp)) == 0)
		return 0;
	error_because(err, "git_at_work");
	return error_set(err, EAGAIN, "git is at work in '%s', in the session or on the host",
			 path.data);
}

int git_base_sync(struct overlay *overlay, const struct base_sync *sync, struct base_merges *merges,
		  struct error *err)
{
	struct git_base *base = base_of(overlay);
	struct git_head host;
	struct node *found;

	scoped_tree(overlay);
	scoped_atomic_step(overlay);
	if (capture_find_repository(base, &found) < 0 || !found ||
	    !git_head_read(base->workspace, &host))
		return error_set(err, ENOENT, "git cannot read the repository of '%s'",
				 base->workspace);

	scoped_hold(root, overlay, found);
	if (check_unchanged(base, root.node, sync, err) < 0 ||
	    merge_files(base, &host, sync->with_markers ? MERGE_ALL_WITH_MARKERS : MERGE_ALL,
			merges, err) < 0)
		return error_result(err);
	if (merges->conflicts.count > 0)
		return 0;
	overlay->touches++;
	return move_state(base, root.node, sync, &host, err);
}
