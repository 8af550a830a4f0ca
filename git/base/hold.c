/*
 * A hold and a pin of its repository go together. So do the holds of a family: were a submodule to
 * follow the host under a tree that holds, or the other way round, the next `git commit -a` would
 * absorb the host's move of it, or revert that.
 */
#include "base/path.h"
#include "base/relative.h"
#include "git/base/internal.h"

/* The tree watches a directory for as long as it has a node. */
void hold_watch_head(struct git_base *base)
{
	scoped_buffer path = { 0 };
	struct node *dir;

	node_list_free(&base->watched);
	base->watched.overlay = base->overlay;
	if (git_workspace_git_dir(base->tree, &path) <= 0)
		return;
	if (edit_resolve(base->overlay, path.data, &dir) == 0 && dir)
		(void)node_list_add(&base->watched, dir);
	if (path_append(&path, "reftable") == 0 &&
	    edit_resolve(base->overlay, path.data, &dir) == 0 && dir)
		(void)node_list_add(&base->watched, dir);
}

static int note_kept_pins(struct git_bases *all)
{
	buffer_truncate(&all->overlay->git->kept, 0);
	bases_each(base, all)
		if (base_holds(base) && (base->record.keeps_pin || base->record.is_joined) &&
		    pin_keep(all->overlay, base->root_id) < 0)
			return -ENOMEM;
	return 0;
}

int hold_follow(struct git_base *base, const struct git_head *head)
{
	struct node *root;

	int r = capture_find_repository(base, &root);
	if (r < 0)
		return r;

	scoped_hold(held, base->overlay, root);
	r = base_holds(base) ? capture_end(base, head)
			     : saved_set_record(base, &(struct base_record){ *head });
	if (r < 0 || note_kept_pins(base->all) < 0)
		return r ?: -ENOMEM;
	if (root)
		pin_release_if_idle(base->overlay, root);
	hold_watch_head(base);
	return 0;
}

/* ---- Pins ---- */

/* Without git, or in a repository that it will not work in, nothing can be held. */
static int hold_for_pin(struct git_base *base, enum base_capture kind, struct error *err)
{
	struct git_head head;

	if (!git_head_read(base->tree, &head))
		return 0;
	if (kind == CAPTURE_STRANDED)
		head = base->record.head;
	return capture_start(base, &(struct capture_request){ kind, &head }, err);
}

/* Linked worktrees share a pin. One that is kept for another of the family is no reason. */
static int match_pin(struct git_base *base, enum base_capture kind, struct error *err)
{
	struct node *root;

	int r = capture_find_repository(base, &root);
	if (r < 0 || !root || pin_is_set(root) == base_holds(base))
		return r;
	if (base_holds(base))
		return hold_follow(base, &base->record.head);
	if (pin_is_kept(base->overlay, root) && !pin_survey(base->overlay, root).changed)
		return 0;
	return hold_for_pin(base, kind, err);
}

/* ---- Families ---- */

static bool has_own_reason(struct git_base *base)
{
	struct node *root;

	if (!base_holds(base) || !base->record.is_joined)
		return base_holds(base);
	if (capture_find_repository(base, &root) < 0 || !root)
		return false;

	const struct pin_survey survey = pin_survey(base->overlay, root);
	return survey.changed || survey.locked;
}

static bool family_holds(const struct git_base *family)
{
	bases_each(base, family->all)
		if (base->family == family && has_own_reason(base))
			return true;
	return false;
}

/* Where a commit's files are held, a submodule belongs where that commit has it. */
static struct git_head choose_head(struct git_base *base, const struct git_base *outer,
				   const struct git_head *host)
{
	if (base->has_record && merge_has_work(base) != 0)
		return base->record.head;
	if (!outer || !capture_is_of_commit(outer->capture))
		return *host;

	const struct index *index = &outer->files.index;
	const struct index_entry *entry = index_find(index, path_beneath(base->tree, outer->tree));
	if (!entry)
		return *host;

	const struct oid commit = index_oid(index, entry);
	return (struct git_head){ oid_format(&commit) };
}

/* One that lacks the commit stays where the host has it, as after a checkout without an update. */
static int join_family(struct git_base *base, struct error *err)
{
	const struct git_base *outer = trees_holder_of(base->overlay, base->tree);
	const enum base_capture outer_kind = outer ? outer->capture : CAPTURE_PINNED;
	struct git_head host;

	if (!git_head_read(base->tree, &host))
		return 0;

	const struct git_head head = choose_head(base, outer, &host);
	const bool is_elsewhere = strcmp(head.commit.text, host.commit.text) != 0;
	struct capture_request request = { CAPTURE_PINNED, is_elsewhere ? &head : &host, true };
	if (outer_kind == CAPTURE_CLEAN)
		request.kind = CAPTURE_CLEAN;
	else if (is_elsewhere)
		request.kind = CAPTURE_LEFT;
	else if (outer_kind == CAPTURE_FROZEN)
		request.kind = CAPTURE_FROZEN;

	struct error failure = { 0 };
	int r = capture_start(base, &request, &failure);
	if (r == -EPROTO && is_elsewhere)
		r = capture_start(base, &(struct capture_request){ CAPTURE_PINNED, &host, true },
				  &failure);
	if (r == 0 || r == -EPROTO || r == -ENOENT)
		return 0;
	*err = failure;
	return r;
}

static int match_family(struct git_base *base, bool holds, enum base_capture kind,
			struct error *err)
{
	if (!holds)
		return base_holds(base) ? hold_follow(base, &base->record.head) : 0;

	int r = base_holds(base) ? 0 : match_pin(base, kind, err);
	if (r == 0 && !base_holds(base))
		r = join_family(base, err);
	if (r < 0 || !base_holds(base) || base->knows_nested)
		return r;
	base->knows_nested = true;
	return note_kept_pins(base->all) ?: trees_add_nested(base);
}

static int match_pins(struct git_bases *all, enum base_capture kind, struct error *err)
{
	int r = note_kept_pins(all);

	for (struct git_base *base = all->first; r == 0 && base; base = base->next)
		r = match_pin(base, kind, err);
	bases_each(family, all) {
		if (r < 0 || family->family != family)
			continue;

		const bool holds = family_holds(family);
		for (struct git_base *base = family; r == 0 && base; base = base->next)
			if (base->family == family)
				r = match_family(base, holds, kind, err);
	}
	return r ?: note_kept_pins(all);
}

int hold_match_pins(struct git_bases *all, enum base_capture kind, struct error *err)
{
	int r = match_pins(all, kind, err);

	return r < 0 && err->code == 0 ? error_set(err, r, "keep the session's base: %m") : r;
}

/* ---- Following ---- */

/* Returns 1 if the session's files now start from the host's HEAD, and 0 if they cannot. */
static int take_in(struct git_base *base, const struct git_head *host, struct error *err)
{
	const char *old = base->record.head.commit.text;
	scoped_base_merges merges = { 0 };

	if (strcmp(old, host->commit.text) == 0 || merge_has_work(base) == 0)
		return 1;

	int r = git_contains(&(struct git){ base->tree }, host->commit.text, old, err);
	if (r <= 0)
		return r;
	r = merge_files(base, &(struct merge_request){ host, MERGE_COMMITTED }, &merges, err);
	return r < 0 ? r : merges.conflicts.count == 0;
}

static int follow_or_hold(struct git_base *base, struct error *err)
{
	struct git_head host;

	if (!git_head_read(base->tree, &host)) {
		base->given_up_stamp = git_head_stamp(base->tree, base->record.head.branch);
		return 0;
	}

	int r = take_in(base, &host, err);
	if (r != 0)
		return r < 0 ? r : hold_follow(base, &host);

	/* A base that the host has pruned cannot be held. A commit will still find it lacking. */
	const struct git_head old = base->record.head;
	r = capture_start(base, &(struct capture_request){ CAPTURE_LEFT, &old }, err);
	if (r != -EPROTO)
		return r ?: hold_match_pins(base->all, CAPTURE_PINNED, err);
	*err = (struct error){ 0 };
	base->given_up_stamp = git_head_stamp(base->tree, old.branch);
	return 0;
}

static bool may_have_moved(const struct git_base *base)
{
	if (!base->has_record || base->record.holds)
		return false;

	const uint64_t stamp = git_head_stamp(base->tree, base->record.head.branch);
	return stamp != base->record.head.stamp && stamp != base->given_up_stamp;
}

bool hold_is_behind(const struct git_bases *all)
{
	bases_each(base, all)
		if (may_have_moved(base))
			return true;
	return false;
}

/* Any of the host's refs may have moved, and those show at once. */
static void follow_objects(struct git_base *base)
{
	struct node *root = base_holds(base) ? NULL : node_find(base->overlay, base->root_id);
	const struct entry *objects =
		root && root->directory ? entry_find(base->overlay, root, "objects") : NULL;

	if (!objects || !objects->recorded)
		return;

	scoped_hold(held, base->overlay, root);
	scoped_atomic_step(base->overlay);
	(void)objects_reveal(base->overlay, root);
}

int hold_catch_up(struct git_bases *all, struct error *err)
{
	int r = 0;

	if (all->is_catching_up)
		return 0;
	bases_each(base, all)
		follow_objects(base);
	if (!hold_is_behind(all))
		return 0;

	scoped_atomic_step(all->overlay);
	if (all->is_catching_up)
		return 0;
	all->is_catching_up = true;
	for (struct git_base *base = all->first; r == 0 && base; base = base->next)
		if (may_have_moved(base))
			r = follow_or_hold(base, err);
	all->is_catching_up = false;
	return r < 0 && err->code == 0 ? error_set(err, r, "follow the host's HEAD: %m") : r;
}
