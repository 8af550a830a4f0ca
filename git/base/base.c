/* The bases as the overlay's operations and the daemon meet them. */
#include "base/path.h"
#include "git/base/internal.h"
#include "git/ignore/worktree.h"
#include "overlay/host/copyup.h"
#include "policy/route/route.h"

/* ---- For the hooks ---- */

void base_after_host_events(struct overlay *overlay)
{
	if (active_bases(overlay))
		(void)hold_catch_up(active_bases(overlay), &(struct error){ 0 });
}

/* After a change in `dir` that may have pinned or released a repository. */
static int follow_pins(struct overlay *overlay, struct node *dir, unsigned pin_changes)
{
	struct git_bases *all = active_bases(overlay);
	struct node *root;

	if (!all || !dir || overlay->git->pin_changes == pin_changes)
		return 0;

	scoped_hold(held, overlay, dir);
	scoped_atomic_step(overlay);
	int r = trees_add_for_repository(all, dir)
			?: hold_match_pins(all, CAPTURE_PINNED, &(struct error){ 0 });
	bases_each(base, all)
		if (r < 0 && capture_find_repository(base, &root) == 0 && root)
			pin_release_if_idle(overlay, root);
	return r == -EPROTO ? -EIO : r;
}

/* Git takes a lock before it reads what it is going to change. */
int base_before_naming(const struct site *site)
{
	struct overlay *overlay = site->overlay;
	struct git_bases *all = active_bases(overlay);

	if (!all)
		return pin_before_naming(site);

	const unsigned before = overlay->git->pin_changes;
	int r = trees_note_write(all, site->dir);
	if (r < 0)
		return r;
	if (git_is_lock(site->name)) {
		tree_widen(overlay);
		(void)hold_catch_up(all, &(struct error){ 0 });
	}
	if (site->child && !site->child->directory &&
	    base_files_is_substitute(overlay, site->child))
		base_keep(overlay, site->child);

	r = pin_before_naming(site);
	if (r < 0 || before == overlay->git->pin_changes)
		return r;
	return follow_pins(overlay, site->dir, before) ?: 1;
}

int base_before_writing(struct overlay *overlay, struct node *node)
{
	struct git_bases *all = active_bases(overlay);
	const unsigned before = overlay->git->pin_changes;

	if (!all || !node->origin)
		return pin_before_writing(overlay, node);

	scoped_hold(dir, overlay, node->origin->dir);
	int r = trees_note_write(all, dir.node) ?: pin_before_writing(overlay, node);
	return r ?: follow_pins(overlay, dir.node, before);
}

void base_after_removing(const struct site *site)
{
	const unsigned before = site->overlay->git->pin_changes;

	pin_after_removing(site);
	(void)follow_pins(site->overlay, site->dir, before);
}

/* An index that has a commit of the host's goes only with files that have it too. */
static int restage_if_caught_up(struct overlay *overlay, const struct node *dir,
				const struct overtaken_index *indexes, struct buffer *result)
{
	const struct git_bases *all = active_bases(overlay);

	if (!all)
		return -EBUSY;
	return hold_is_behind(all) ? -EAGAIN : restage(overlay, dir, indexes, result);
}

/* The rename stays. If the hold fails, the next command tries again, and says why. */
int base_around_rename(struct site *from, struct site *to, unsigned flags, site_mover *move)
{
	int r = -EAGAIN;

	for (unsigned attempt = 0; r == -EAGAIN && attempt < INDEX_ATTEMPTS_MAX; attempt++) {
		if (strcmp(from->name, "index" GIT_LOCK_SUFFIX) == 0)
			base_after_host_events(to->overlay);

		const unsigned before = to->overlay->git->pin_changes;
		r = pin_around_rename(from, to, flags, move, restage_if_caught_up);
		if (r == 0)
			(void)follow_pins(to->overlay, to->dir, before);
	}
	return r == -EAGAIN ? -EBUSY : r;
}

void base_close(struct overlay *overlay)
{
	struct git_bases *all = overlay->git ? overlay->git->bases : NULL;

	if (all) {
		trees_free(all);
		free(all->dir_path);
		free(all);
	}
	pin_close(overlay);
}

/* ---- For the daemon ---- */

static int load_base(struct git_bases *all, const char *tree)
{
	struct git_base *base = trees_add(all, tree);
	struct node *root;

	int r = base ? saved_load(base) : -ENOMEM;
	if (r < 0)
		return r;
	base->files.has_diverged = base_holds(base);
	if (!base->has_record || all->access != BASE_WRITABLE)
		return 0;
	hold_watch_head(base);
	if (base_holds(base) && (base->record.keeps_pin || base->record.is_joined) &&
	    capture_find_repository(base, &root) == 0 && root)
		return pin_keep(all->overlay, root->id);
	return 0;
}

static int load_bases(struct git_bases *all)
{
	struct store *store = all->overlay->config.store;
	scoped_string_list trees = { 0 };

	int r = base_trees_read(store, store_revision(store), &trees);
	if (r == 0 && worktree_is_top(all->workspace) && !trees_add(all, all->workspace))
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < trees.count; i++)
		r = load_base(all, trees.items[i]);
	return r;
}

int git_base_start(struct overlay *overlay, int dir_fd, enum base_access access, struct error *err)
{
	struct git_bases *all = malloc(sizeof(*all));
	scoped_atomic_tree(overlay);

	if (!all)
		return error_no_memory(err);
	*all = (struct git_bases){ overlay, overlay->config.workspace, dir_fd,
				   realpath(path_of_fd(dir_fd).text, NULL), access };
	overlay->git->bases = all;

	int r = all->dir_path ? load_bases(all) : negative_errno();
	if (r < 0)
		return store_fail(err, r, "read the session's base");
	if (trees_are_held(overlay))
		base_files_refresh(overlay, all->workspace);
	return 0;
}

int git_base_catch_up(struct overlay *overlay, struct error *err)
{
	struct git_bases *all = overlay->git->bases;
	scoped_tree(overlay);
	scoped_atomic_step(overlay);

	trees_look_afresh(all);
	if (!overlay->root->record)
		return 0;

	int r = hold_match_pins(all, CAPTURE_STRANDED, err) ?: hold_catch_up(all, err);
	for (struct git_base *base = all->first; r == 0 && base; base = base->next)
		r = base->has_record ? base_record_check(&base->record, err) : 0;
	return r;
}

int git_base_catch_up_to_read(struct overlay *overlay, struct error *err)
{
	struct git_bases *all = overlay->git->bases;
	scoped_tree(overlay);

	if (all->access == BASE_WRITABLE)
		return hold_catch_up(all, err);
	return hold_is_behind(all) ? error_set(err, EROFS, "the host's HEAD has moved") : 0;
}

bool git_base_is_held(struct overlay *overlay)
{
	scoped_tree(overlay);

	return trees_are_held(overlay);
}

void git_base_rest(struct overlay *overlay)
{
	scoped_tree(overlay);

	bases_each(base, overlay->git->bases) {
		git_pipe_close(&base->files.blobs);
		git_pipe_close(&base->files.attributes);
	}
}

static int refuse_other_base(struct error *err)
{
	error_because(err, "base_taken");
	return error_set(err, EEXIST, "the session has work, or holds, on another base");
}

static int freeze(struct git_base *base, const char *commit, const char *branch, struct error *err)
{
	struct git_head head;

	if (base_holds(base))
		return commit && strcmp(commit, base->record.head.commit.text) != 0
			       ? refuse_other_base(err)
			       : 0;
	if (!git_head_read(base->tree, &head))
		return error_set(err, ENOENT, "git cannot read the repository of '%s'", base->tree);
	if (!commit)
		return capture_start(base, &(struct capture_request){ CAPTURE_FROZEN, &head }, err);
	if (merge_has_work(base) != 0)
		return refuse_other_base(err);

	head = (struct git_head){ 0 };
	oid_text_set(&head.commit, commit);
	(void)snprintf(head.branch, sizeof(head.branch), "%s", branch);
	return capture_start(base, &(struct capture_request){ CAPTURE_CLEAN, &head }, err);
}

int git_base_freeze(struct overlay *overlay, const char *commit, const char *branch,
		    struct error *err)
{
	struct git_bases *all = overlay->git->bases;

	if (overlay->config.policy &&
	    policy_route(overlay->config.policy, all->workspace) == ROUTE_HOST)
		return error_set(err, EINVAL,
				 "a session that writes straight to its workspace has no base");
	if (git_base_catch_up(overlay, err) < 0)
		return error_result(err);

	scoped_tree(overlay);
	scoped_atomic_step(overlay);
	struct git_base *base = trees_add(all, all->workspace);
	if (!base)
		return error_no_memory(err);
	return freeze(base, commit, branch, err) ?: hold_match_pins(all, CAPTURE_PINNED, err);
}
