/* The daemon's half of a sync. What the repository is to become has been worked out already. */
#include "base/path.h"
#include "base/tree.h"
#include "git/base/internal.h"
#include "git/format/stamp.h"
#include "overlay/host/copyup.h"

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

static int put_state(struct syncing *syncing, const struct tree_sync *sync)
{
	scoped_fd fd = path_open(AT_FDCWD, sync->directory, O_PATH | O_DIRECTORY, 0);
	scoped_free char *removed = strdup(sync->removed);
	char *rest = NULL;

	if (fd < 0 || !removed)
		return fd < 0 ? fd : -ENOMEM;
	int r = pin_repository(syncing->overlay, syncing->root);
	for (const char *path; r == 0 && (path = strtok_r(rest ? NULL : removed, "\n", &rest));)
		r = edit_put(syncing->overlay, syncing->root, path, -1, EDIT_SESSION);
	return r ?: tree_walk(fd, ".", put_file, syncing);
}

static int drop_state(struct syncing *syncing)
{
	if (!pin_is_set(syncing->root))
		return 0;

	int r = edit_visit(syncing->overlay, syncing->root, drop_entry, syncing);
	buffer_free(&syncing->path);
	if (r == 0)
		pin_release(syncing->overlay, syncing->root);
	return r;
}

/* A tree that the host has removed has no HEAD. */
struct synced_tree {
	const struct tree_sync *sync;
	struct git_base *base;
	struct git_head host;
};

static int move_state(const struct synced_tree *tree)
{
	struct syncing syncing = { tree->base->overlay };

	int r = capture_find_repository(tree->base, &syncing.root);
	if (r < 0 || !syncing.root || tree->sync->only_files)
		return r ?: hold_follow(tree->base, &tree->host);

	scoped_hold(root, syncing.overlay, syncing.root);
	r = drop_state(&syncing) ?: objects_reveal(syncing.overlay, syncing.root);
	r = r ?: hold_follow(tree->base, &tree->host);
	return r == 0 && tree->sync->directory[0] ? put_state(&syncing, tree->sync) : r;
}

static int check_unchanged(const struct base_sync *sync, const struct synced_tree *tree,
			   struct node *root, struct error *err)
{
	const struct pin_survey survey = pin_survey(tree->base->overlay, root);
	scoped_buffer path = { 0 };
	struct git_stamp stamp;

	if (node_host_path(tree->base->overlay, root, &path) < 0)
		return error_no_memory(err);
	if (git_stamp_take(path.data, &stamp, err) < 0)
		return error_result(err);
	if (survey.revision <= sync->revision && !(survey.locked && sync->is_running) &&
	    memcmp(&stamp, &tree->sync->stamp, sizeof(stamp)) == 0)
		return 0;
	error_because(err, "git_at_work");
	return error_set(err, EAGAIN, "git is at work in '%s', in the session or on the host",
			 path.data);
}

static int prepare_tree(struct git_bases *all, const struct base_sync *sync,
			struct synced_tree *tree, struct error *err)
{
	const char *path = tree->sync->tree;
	struct node *root;

	tree->base = trees_add(all, path);
	if (!tree->base)
		return error_no_memory(err);
	if (tree->sync->only_files && !git_head_stamp(path, ""))
		return 0;
	if (capture_find_repository(tree->base, &root) < 0 || !git_head_read(path, &tree->host))
		return error_set(err, ENOENT, "git cannot read the repository of '%s'", path);
	return root && !tree->sync->only_files ? check_unchanged(sync, tree, root, err) : 0;
}

static int merge_trees(const struct base_sync *sync, const struct synced_tree *trees,
		       bool is_rehearsal, struct base_merges *merges, struct error *err)
{
	const enum merge_scope scope = sync->with_markers ? MERGE_ALL_WITH_MARKERS : MERGE_ALL;
	int r = 0;

	base_merges_free(merges);
	for (size_t i = 0; r == 0 && i < sync->count; i++)
		r = merge_files(trees[i].base,
				&(struct merge_request){ &trees[i].host, scope, is_rehearsal },
				merges, err);
	return r;
}

int git_base_sync(struct overlay *overlay, const struct base_sync *sync, struct base_merges *merges,
		  struct error *err)
{
	scoped_free struct synced_tree *trees = calloc(sync->count + 1, sizeof(*trees));
	struct git_bases *all = overlay->git->bases;

	if (!trees)
		return error_no_memory(err);

	scoped_tree(overlay);
	scoped_atomic_step(overlay);
	for (size_t i = 0; i < sync->count; i++) {
		trees[i].sync = &sync->trees[i];
		if (prepare_tree(all, sync, &trees[i], err) < 0)
			return error_result(err);
	}

	/* A conflict in one tree must leave the others as they are. */
	if ((sync->is_rehearsal || sync->count > 1) &&
	    merge_trees(sync, trees, true, merges, err) < 0)
		return error_result(err);
	if (sync->is_rehearsal || merges->conflicts.count > 0)
		return 0;
	if (merge_trees(sync, trees, false, merges, err) < 0)
		return error_result(err);
	if (merges->conflicts.count > 0)
		return 0;

	overlay->touches++;
	for (size_t i = 0; i < sync->count; i++) {
		int r = move_state(&trees[i]);
		if (r < 0)
			return store_fail(err, r, "move the session's repository");
	}
	return hold_match_pins(all, CAPTURE_PINNED, err);
}
