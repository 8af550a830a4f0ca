/* What becomes of the bases when a commit, a discard or an undo amends the layer. */
#include "base/path.h"
#include "base/relative.h"
#include "git/base/internal.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/record.h"

static bool is_held_already(struct git_base *base, const char *path, const struct base_file *held,
			    const struct node *node)
{
	if (held->kind == BASE_IS_HOSTS)
		return true;
	if (!node)
		return held->kind != BASE_IS_FILE && held->kind != BASE_IS_DIRECTORY;
	if (held->kind == BASE_IS_UNLISTED)
		return ignore_rules_match(base->files.host_rules, path, node_type(node)) > 0;
	return node->directory && held->kind == BASE_IS_DIRECTORY;
}

/* What was committed is held from now on, or else the session would see it undone. */
static int hold_settled(struct git_base *base, const char *path, struct entry *entry)
{
	const char *rest = path_beneath(path, base->tree);
	struct node *node = NULL;
	struct base_file held;

	int r = base_files_find(base, rest, &held);
	if (r == 0 && entry)
		r = load_covered(base->overlay, entry, &node);
	if (r < 0 || is_held_already(base, path, &held, node))
		return r;
	if (node && node_has(node, NODE_BASE_KEPT) &&
	    (S_ISREG(node_type(node)) || S_ISLNK(node_type(node))))
		return base_files_add_copy(base, base->files.copies, rest,
					   &node->record->base.version, node->record->base.body);

	const struct fingerprint mark = { .mode = node ? COPY_FOLLOWS : COPY_ABSENT };
	return base_files_add_copy(base, base->files.copies, rest, &mark, NULL);
}

/* A commit that was made inside may still hold what is discarded. */
static int note_discard(struct git_base *base, const struct buffer *path)
{
	if (ignore_rules_match(base->files.host_rules, path->data, S_IFREG) > 0)
		return 0;
	return buffer_add(&base->discards, path->data, path->size + 1);
}

int base_after_item(struct overlay *overlay, const struct amend_item *item, struct node *dir)
{
	const bool settles = amend_action_settles(item->action);
	scoped_buffer path = { 0 };

	if (!trees_are_held(overlay) || (!settles && item->action == AMEND_DROP_UNCHANGED) ||
	    (settles ? node_host_path : node_session_path)(overlay, dir, &path) < 0)
		return 0;

	struct git_base *base = trees_holder_in(overlay, path.data);
	if (!base)
		return 0;
	if (path_append(&path, item->name) < 0)
		return -ENOMEM;
	return settles ? hold_settled(base, path.data, entry_find(overlay, dir, item->name))
		       : note_discard(base, &path);
}

/* ---- Taking back the bases that a merge gave files, whose content has gone back ---- */

struct unmerging {
	struct overlay *overlay;
	const struct amend_head *head;
};

static int restore_base(const struct unmerging *unmerging, struct node *base)
{
	struct store *store = unmerging->overlay->config.store;
	struct record *record = base->record;
	struct node_row then, left;

	int r = store_get_node(store, unmerging->head->revision, base->id, &then)
			?: store_get_node(store, unmerging->head->later, base->id, &left);
	if (r < 0 || !(then.flags & NODE_HOST) || fingerprint_equal(&then.base, &left.base))
		return r == -ENOENT ? 0 : r;

	if (!node_follows_host(base) && base_is_content(base)) {
		body_close(take_ptr(record->body));
		r = body_open(store, then.base_body, &record->body);
	}
	body_close(take_ptr(record->base.body));
	record->base.version = then.base;
	record->flags = (record->flags & ~(uint32_t)NODE_BASE_KEPT) | (then.flags & NODE_BASE_KEPT);
	record_changed(unmerging->overlay, base);
	return r ?: body_open(store, then.base_body, &record->base.body);
}

static void restore_move(const struct unmerging *unmerging, struct node *dir)
{
	struct store *store = unmerging->overlay->config.store;
	struct node_row then;

	if (!dir->record->base.moved_ns ||
	    store_get_node(store, unmerging->head->revision, dir->id, &then) < 0 || !then.moved_ns)
		return;
	dir->record->base.moved_ns = then.moved_ns;
	record_changed(unmerging->overlay, dir);
}

/* Taking back sees to a file that was written in place. This is for one that was replaced. */
static int unmerge_entry(struct entry *entry, void *context)
{
	const struct unmerging *unmerging = context;
	struct node *child = entry->child, *base;

	if (entry->presented || strcmp(entry->name, ".git") == 0)
		return 0;
	if (entry_is_in_place(entry))
		return child && child->directory
			       ? edit_visit(unmerging->overlay, child, unmerge_entry, context)
			       : 0;

	/* A directory that was removed or renamed is met where the host has it. */
	int r = load_covered(unmerging->overlay, entry, &base);
	if (r < 0 || !base)
		return r;
	if (!base->directory)
		return restore_base(unmerging, base);
	restore_move(unmerging, base);
	return edit_visit(unmerging->overlay, base, unmerge_entry, context);
}

static void unmerge(const struct git_bases *all, const struct amend_head *head)
{
	struct node *top;

	if (edit_resolve(all->overlay, all->workspace, &top) == 0 && top && top->record)
		(void)edit_visit(all->overlay, top, unmerge_entry,
				 &(struct unmerging){ all->overlay, head });
}

/* ---- Taking back a record ---- */

static bool records_equal(const struct base_record *a, const struct base_record *b)
{
	return strcmp(a->head.commit.text, b->head.commit.text) == 0 && a->holds == b->holds &&
	       a->captured_ns == b->captured_ns;
}

/* The commits that an undo took off the host are the session's own again. */
static int start_before_undone(struct git_base *base, const struct base_record *then)
{
	struct base_record record = base->record;

	if (!git_head_read(base->tree, &record.head) ||
	    strcmp(record.head.commit.text, then->head.commit.text) != 0 ||
	    strcmp(record.head.branch, base->record.head.branch) != 0)
		return 0;
	return saved_set_record(base, &record);
}

/* Taking back leaves the bases as the host has them, and those of a pin must go back too. */
static int restore_hold(struct git_base *base, const struct amend_head *head)
{
	const bool undiscards_all = head->way != AMEND_BACK_FROM_HOST && !base_holds(base);
	struct node *root;

	base->files.has_diverged = true;
	int r = saved_restore(base, head->revision) ?: capture_find_repository(base, &root);
	if (r < 0 || !base_holds(base) || !root)
		return r;

	scoped_hold(held, base->overlay, root);
	r = head->later || undiscards_all ? saved_restore_state(base, root, head->revision) : 0;
	return r < 0 || pin_is_set(root) ? r : capture_repin(base, &(struct error){ 0 });
}

/* A hold that has begun since is later work, and stays. */
static int take_back(struct git_base *base, const struct amend_head *head)
{
	struct store *store = base->overlay->config.store;
	struct base_record then, left = { 0 };

	int r = base_record_read(store, head->revision, base->tree, &then);
	if (r <= 0 || (head->later && base_record_read(store, head->later, base->tree, &left) <= 0))
		return MIN(r, 0);
	if (head->later && (records_equal(&then, &left) ||
			    (base_holds(base) && !records_equal(&base->record, &left))))
		return 0;
	if (!head->later && base_holds(base) && !records_equal(&base->record, &then))
		return head->way == AMEND_BACK_FROM_HOST ? start_before_undone(base, &then) : 0;
	return restore_hold(base, head);
}

/* ---- The end of a hold ---- */

static bool is_spent(struct git_base *base)
{
	struct node *root;

	if (capture_find_repository(base, &root) < 0 || !root)
		return base->record.is_joined;

	const struct pin_survey survey = pin_survey(base->overlay, root);
	return !survey.changed && !survey.locked && merge_has_work(base) == 0;
}

static void follow_if_spent(const struct git_base *family)
{
	bases_each(base, family->all)
		if (base->family == family && base_holds(base) && !is_spent(base))
			return;
	bases_each(base, family->all)
		if (base->family == family && base_holds(base))
			(void)hold_follow(base, &base->record.head);
}

/* A failure here leaves the hold as it was, or to be mended by the next command. */
void base_after_amendment(struct overlay *overlay, const struct amend_head *head)
{
	struct git_bases *all = active_bases(overlay);
	struct error err = { 0 };

	if (!all)
		return;
	if (head->later)
		unmerge(all, head);
	bases_each(base, all) {
		(void)saved_add_discards(base);
		if (head->way != AMEND_FORWARD)
			(void)take_back(base, head);
		else if (base->family == base)
			follow_if_spent(base);
	}

	const int r = hold_match_pins(all, CAPTURE_STRANDED, &err);
	if (trees_are_held(overlay) || (all->first && head->way != AMEND_FORWARD))
		base_files_refresh(overlay, all->workspace);
	if (r == 0)
		(void)hold_catch_up(all, &err);
}
