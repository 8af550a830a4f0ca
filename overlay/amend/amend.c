#include <inttypes.h>
#include <malloc.h>

#include "base/array.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"

/* Its directory, child and covered node. Work on one name disturbs each of them many times. */
#define NODES_PER_NAME 3

struct amend_snapshot_name amend_snapshot_name(uint64_t revision)
{
	struct amend_snapshot_name name;

	(void)snprintf(name.text, sizeof(name.text), "kept-%" PRIu64, revision);
	return name;
}

int amending_read_node(const struct amending *amending, uint64_t id, struct node_row *ret)
{
	int r = store_get_node(amending->overlay->config.store, amending->head.revision, id, ret);

	return r == -ENOENT ? -EBADMSG : r;
}

int amending_disturb(struct amending *amending, struct node *node)
{
	struct node_list *disturbed = &amending->disturbed;

	for (size_t back = 1; back <= NODES_PER_NAME && back <= disturbed->count; back++)
		if (disturbed->nodes[disturbed->count - back] == node)
			return 0;
	return node_list_add(disturbed, node);
}

void amending_announce(struct overlay *overlay, const struct entry *entry, const struct node *old)
{
	/* Under their other names, both have a new link count. */
	if (old && old->names)
		notice_attributes(overlay, old);
	if (entry->child && entry->child->names->next_name)
		notice_attributes(overlay, entry->child);
	record_touch_content(overlay, entry->dir);
	if (!entry->pinned)
		notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
}

static struct entry *find_name(struct overlay *overlay, const struct item *item)
{
	struct node *dir;

	if (load_node(overlay, item->then.dir, &dir) < 0 || load_entries(overlay, dir) < 0)
		return NULL;
	return entry_find(overlay, dir, item->then.name);
}

struct entry *amending_find_entry(struct overlay *overlay, const struct item *item)
{
	struct entry *entry = find_name(overlay, item);

	return entry && load_child(overlay, entry) == 0 ? entry : NULL;
}

int amending_entry(struct amending *amending, const struct item *item, struct entry **ret)
{
	struct overlay *overlay = amending->overlay;
	struct node *dir, *covered;

	int r = counterpart_get(amending, item->then.dir, &dir);
	if (r == 0)
		r = dir ? load_entries(overlay, dir) : -EBADMSG;
	if (r == 0)
		r = record_entry(overlay, dir, item->then.name, ret);
	if (r == 0)
		r = load_child(overlay, *ret);
	if (r == 0)
		r = load_covered(overlay, *ret, &covered);
	if (r < 0)
		return r;

	/* The host may have a name here that the session's own has been hiding. */
	dir->directory->listed = false;
	dir->verified = false;
	return 0;
}

int amending_set_child(struct amending *amending, struct entry *entry, struct node *child)
{
	struct overlay *overlay = amending->overlay;
	struct node *old = entry->child;

	if (old == child)
		return 0;

	int r = old ? amending_disturb(amending, old) : 0;
	if (r < 0)
		return r;
	record_set_child(overlay, entry, child);
	amending_announce(overlay, entry, old);
	return 0;
}

int amending_set_covered(struct amending *amending, struct entry *entry, struct node *covered)
{
	struct node *old;

	int r = load_covered(amending->overlay, entry, &old);
	if (r == 0 && old && old != covered)
		r = amending_disturb(amending, old);
	if (r == 0)
		record_set_covered(amending->overlay, entry, covered);
	return r;
}

int amending_note_repository(struct amending *amending, const struct entry *entry,
			     struct node **ret)
{
	struct node_list *noted = &amending->repositories;

	*ret = entry ? overlay_git.repository_of(entry) : NULL;
	if (!*ret || (noted->count > 0 && noted->nodes[noted->count - 1] == *ret))
		return 0;
	return node_list_add(noted, *ret);
}

/* ---- Going forward ---- */

/* A repository's state changes as a whole: where the session has gone on with git, all stays. */
static int spare_busy_repositories(struct amending *amending)
{
	struct overlay *overlay = amending->overlay;
	const struct node *surveyed = NULL;
	bool has_moved_on = false;
	size_t kept = 0;

	for (size_t i = 0; i < amending->item_count; i++) {
		const struct item *item = &amending->items[i];
		struct node *root;

		if (amending_note_repository(amending, amending_find_entry(overlay, item), &root) <
		    0)
			return -ENOMEM;
		if (root && root != surveyed) {
			surveyed = root;
			has_moved_on =
				overlay_git.has_moved_on(overlay, root, amending->head.revision);
		}
		if (!root || !has_moved_on || item->action != AMEND_DROP_UNCHANGED)
			amending->items[kept++] = *item;
	}
	amending->item_count = kept;
	return 0;
}

static int apply_item(struct amending *amending, const struct item *item)
{
	if (amend_action_settles(item->action))
		return settle_item(amending, item);
	if (amend_action_drops(item->action))
		return drop_item(amending, item);
	if (item->action == AMEND_EXCUSE)
		return settle_excuse(amending, item);
	return item->action == AMEND_REWRITE || item->action == AMEND_REJOIN ? 0 : -EINVAL;
}

static int for_each_item(struct amending *amending,
			 int (*act)(struct amending *amending, const struct item *item))
{
	for (size_t i = 0; i < amending->item_count; i++) {
		int r = act(amending, &amending->items[i]);
		if (r < 0)
			return r;
	}
	return 0;
}

static int tell_git(struct amending *amending, const struct item *item)
{
	const struct amend_item told = { item->action, .name = item->then.name };
	struct node *dir;

	if (item->action == AMEND_EXCUSE || item->action == AMEND_REJOIN || !told.name)
		return 0;
	int r = amend_action_settles(item->action)
			? counterpart_get(amending, item->then.dir, &dir)
			: load_node(amending->overlay, item->then.dir, &dir);
	return r == 0 && dir ? overlay_git.after_item(amending->overlay, &told, dir) : 0;
}

static int note_repository_of(void *context, const struct item *item)
{
	struct amending *amending = context;
	struct node *root;

	return amending_note_repository(amending, find_name(amending->overlay, item), &root);
}

static int settle_solitary(void *context, const struct item *item)
{
	struct amending *amending = context;
	const size_t follow_count = amending->to_follow.count;

	int r = settle_item(amending, item)
			?: settle_by_path(amending, item) ?: tell_git(amending, item);
	counterpart_forget(amending, item->then.child);
	if (r == 0)
		amending_finish_since(amending, follow_count);
	return r;
}

/* Returns 1, as take_back() does. */
static int go_forward(struct amending *amending)
{
	int r = for_each_item(amending, drop_check)
			?: rewrite_items(amending)
			?: items_visit_solitary(amending, note_repository_of, amending)
			?: spare_busy_repositories(amending);
	if (r < 0)
		return r;

	r = for_each_item(amending, rejoin_item)
		    ?: drop_prepare(amending) ?: for_each_item(amending, apply_item);
	if (r < 0)
		return r;

	r = for_each_item(amending, settle_by_path)
		    ?: for_each_item(amending, tell_git)
		    ?: items_visit_solitary(amending, settle_solitary, amending);
	return r < 0 ? r : 1;
}

/* ---- Either way ---- */

static int apply(struct amending *amending, struct buffer *findings)
{
	struct overlay *overlay = amending->overlay;
	struct node_list *const lists[] = { &amending->disturbed, &amending->to_follow,
					    &amending->to_reset, &amending->to_touch,
					    &amending->repositories };
	scoped_atomic_tree(overlay);

	overlay->touches++;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		lists[i]->overlay = overlay;

	const int applied = amending->head.way == AMEND_FORWARD ? go_forward(amending)
								: take_back(amending, findings);
	int r = amending_finish(amending);
	for (size_t i = 0; r == 0 && i < amending->repositories.count; i++)
		r = overlay_git.after_amending(overlay, amending->repositories.nodes[i]);
	if (applied > 0 && r == 0)
		overlay->amendment_mark = amending->head.sequence;

	counterparts_free(amending);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		node_list_free(lists[i]);
	if (applied > 0 && r == 0)
		overlay_git.after_amendment(overlay, &amending->head);
	return applied < 0 || r == 0 ? applied : r;
}

static bool has_left_out(const struct buffer *findings)
{
	struct amend_finding finding;

	for (size_t position = 0; amend_next_finding(findings, &position, &finding);)
		if (finding.kind == FINDING_LEFT_OUT)
			return true;
	return false;
}

static int explain(int result, struct error *err)
{
	if (result == -ETXTBSY) {
		error_because(err, "changed_just_now");
		return error_set(err, result, "the session changed a chosen path just now");
	}
	if (result == -EMLINK) {
		error_because(err, "still_renamed");
		return error_set(err, result,
				 "cannot bring back a directory that is still renamed");
	}
	return store_fail(err, result, "update the layer");
}

/*
 * The sequence number is checkpointed together with the effects. The rows alone cannot tell a file
 * that was settled from one that the session has since removed.
 */
int overlay_amend(struct overlay *overlay, const struct buffer *amendment, struct buffer *findings,
		  struct error *err)
{
	struct amending amending = { overlay, .message = amendment };
	const struct amend_head *head = &amending.head;

	/*
	 * So that the mark that is read is that of the last amendment, even if its sync failed. And
	 * the store can write a large change in parts only if that has a revision to itself.
	 */
	uint64_t revision;
	int r = overlay_freeze(overlay, &revision, err);
	if (r < 0)
		return r;
	store_thaw(overlay->config.store, revision);

	r = items_read(&amending);
	if (r == 0 && (!head->sequence || head->sequence != store_get_mark(overlay->config.store)))
		r = apply(&amending, findings);
	free(amending.items);
	free(amending.solitary);
	(void)malloc_trim(0); /* before the checkpoint takes as much again */
	if (r < 0)
		return explain(r, err);
	if (r > 0 && has_left_out(findings) &&
	    overlay_set_snapshot(overlay, amend_snapshot_name(head->revision).text, head->revision,
				 err) < 0)
		return error_result(err);
	return overlay_sync(overlay, err);
}
