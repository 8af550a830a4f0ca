/* Taking back: what each name is to hold, and whether the result is a tree. See reversal.h. */
#include <string.h>

#include "overlay/amend/reversal.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"

int reversal_report(struct reversal *reversal, enum amend_finding_kind kind,
		    const struct past_name *name)
{
	scoped_buffer path = { 0 };

	reversal->is_refused |= kind == FINDING_CONFLICT;
	return past_path(name, AFTER, &path)
		       ?: message_add_finding(reversal->findings,
					      &(struct amend_finding){ kind, path.data });
}

int reversal_meet_later_work(struct reversal *reversal, const struct past_name *name)
{
	return reversal_report(
		reversal, reversal_is_strict(reversal) ? FINDING_CONFLICT : FINDING_LEFT_OUT, name);
}

/* ---- Which names take part ---- */

static int compare_path(const void *path, const void *element)
{
	const struct item *item = element;

	return item->then.dir || item->action != AMEND_ONLY ? -1 : strcmp(path, item->path);
}

static bool is_within_only(const struct amending *amending, struct buffer *path)
{
	for (char *slash = path->data + path->size; slash; slash = strrchr(path->data, '/')) {
		*slash = '\0';
		if (bsearch(path->data, amending->items, amending->item_count, sizeof(struct item),
			    compare_path))
			return true;
	}
	return false;
}

static int is_chosen(const struct reversal *reversal, const struct past_name *name)
{
	const struct amending *amending = reversal->amending;

	if (amending->item_count == 0 || amending->items[0].action != AMEND_ONLY)
		return 1;
	for (enum moment m = BEFORE; m <= AFTER; m++) {
		scoped_buffer path = { 0 };

		int r = past_path(name, m, &path);
		if (r < 0 || is_within_only(amending, &path))
			return r < 0 ? r : 1;
	}
	return 0;
}

static bool is_file(const struct past_node *node)
{
	return node && S_ISREG(node->type);
}

static bool is_settled(const struct past_name *name)
{
	return name->item && amend_action_settles(name->item->action);
}

/* ---- A name that was committed keeps its child, and covers what it did before ---- */

static int plan_change_of_cover(struct reversal *reversal, const struct past_name *name,
				struct node *present, struct node *wanted)
{
	struct past_node *committed = name->child[AFTER], *earlier = name->covered[BEFORE];

	if (committed && present && node_type(present) == committed->type) {
		int r = node_plan_unsettle(reversal, committed, present);
		if (r < 0)
			return r;
	}
	if (!earlier)
		return 0;

	int r = node_plan_unsettle(reversal, earlier, wanted);
	if (r < 0 || !name->item->content.data || !is_file(committed) || !is_file(earlier) ||
	    !present)
		return r;
	return node_plan_keep_host_edit(reversal, name, present, wanted);
}

static int plan_settled_name(struct reversal *reversal, const struct past_name *name)
{
	struct past_node *committed = name->child[AFTER], *earlier = name->covered[BEFORE];
	struct node *dir, *node, *covered;
	struct present_name now;

	int r = locate_node(reversal, name->dir, &dir);
	if (r == 0 && !dir && !name->dir->origin[AFTER])
		r = locate_or_make(reversal, name->dir, &dir);
	if (r < 0 || !dir)
		return r ?: reversal_report(reversal, FINDING_CONFLICT, name);

	r = locate_node(reversal, committed, &node) ?: locate_name(reversal, dir, name->name, &now);
	if (r == 0 && node && !now.covered && !(now.entry && now.entry->recorded))
		r = locate_presume(reversal, dir, name, node)
			    ?: locate_name(reversal, dir, name->name, &now);
	if (r < 0)
		return r;
	r = locate_or_make(reversal, earlier, &covered);
	if (r < 0)
		return r;
	r = plan_change_of_cover(reversal, name, now.covered, covered);
	if (r < 0)
		return r;

	/* A host file here that the commit did not write has been seen since the undo. */
	const bool saw_undo = !committed && now.covered && now.child == now.covered;
	return assignments_add(
		&reversal->wanted,
		&(struct assignment){ dir, saw_undo ? NULL : now.child, covered, name });
}

/* ---- Any other name gets its earlier child ---- */

static bool is_left_alone(const struct present_name *now)
{
	if (now->child != now->covered)
		return false;
	return !now->child || !record_matters(now->child) ||
	       (!now->child->directory && node_is_mere_copy(now->child));
}

/* A file can simply keep later work. A directory or a rename cannot come back in part. */
static bool is_entangled(const struct past_node *node)
{
	return node && (S_ISDIR(node->type) || (node->name[BEFORE] && node->name[AFTER]));
}

static int plan_name_with_later_work(struct reversal *reversal, const struct past_name *name,
				     struct node *present)
{
	const struct past_node *before = name->child[BEFORE], *after = name->child[AFTER];

	if (is_entangled(before) || is_entangled(after))
		return reversal_report(reversal, FINDING_CONFLICT, name);
	if (is_file(before) && is_file(after) && present && S_ISREG(node_type(present)) &&
	    reversal_is_strict(reversal))
		return node_plan_reverse(reversal, before, after, present, name);
	return reversal_meet_later_work(reversal, name);
}

/* Whether the name holds what the work left, and nothing later would go with that. */
static int holds_what_was_left(struct reversal *reversal, const struct past_name *name,
			       const struct present_name *now, struct node *left)
{
	const struct past_node *after = name->child[AFTER];

	if (!left)
		return (!after && !now->child) || (name->was_left_alone && is_left_alone(now) &&
						   !(now->child && reversal_heeds_host(reversal)));
	if (now->child != left)
		return 0;

	/* What was moved goes back as it is. A new link can go while its file has another name. */
	if (after->name[BEFORE] &&
	    (after->name[BEFORE]->child[AFTER] != after || node_links(reversal->overlay, left) > 1))
		return 1;

	/* So that the check sees what the host has put in a directory that is to go. */
	int r = left->directory && reversal_heeds_host(reversal)
			? follow_listing(reversal->overlay, left)
			: 0;
	return r ?: node_is_as_left(reversal, after, left);
}

/* The work removed the only name that it knew, and the host's other links show what it left. */
static int plan_linked_node(struct reversal *reversal, const struct past_name *name,
			    struct node *node)
{
	struct past_node *past = name->child[BEFORE];

	if (past->is_planned || !past->keys[AFTER].id)
		return 0;
	past->is_planned = true;

	const int r = past_node_was_changed(reversal, past);
	return r <= 0 ? r : node_plan_reverse(reversal, past, past, node, name);
}

static int plan_child(struct reversal *reversal, const struct past_name *name,
		      const struct assignment *assignment)
{
	struct past_node *before = name->child[BEFORE];
	struct node *child = assignment->child;

	if (!before || (before->name[AFTER] && !before->is_new))
		return 0;

	/* It has been brought back under another name. */
	if (child->names && !before->is_new && (child->directory || child->seen.version.nlink < 2))
		return reversal_report(reversal, FINDING_CONFLICT, name);
	if (child->names && !before->is_new)
		return plan_linked_node(reversal, name, child);

	const bool is_covered = child->origin || child == assignment->covered ||
				(before->origin[BEFORE] && before->origin[BEFORE]->was_left_alone);
	return node_plan_return(reversal, before, child, is_covered);
}

/* What the name covered comes back too, unless a commit has changed that since. */
static int plan_cover(struct reversal *reversal, const struct past_name *name,
		      const struct present_name *now, struct node **ret)
{
	struct past_node *before = name->covered[BEFORE];
	struct node *left;

	*ret = now->covered;
	int r = locate_node(reversal, name->covered[AFTER], &left);
	if (r < 0)
		return r;
	if (!name->was_left_alone && (before == name->covered[AFTER] || left != now->covered))
		return 0;

	r = locate_or_make(reversal, before, ret);
	if (r == 0 && before && !node_is_host(*ret))
		return node_plan_return_to_host(reversal, before, *ret);
	if (r < 0 || !before || before->name[BEFORE])
		return r;

	/* With the base that was replaced or removed, so that a commit meets the host's edits. */
	return node_plan_unsettle(reversal, before, *ret);
}

static int plan_dropped_name(struct reversal *reversal, const struct past_name *name)
{
	struct past_node *before = name->child[BEFORE], *after = name->child[AFTER];
	struct assignment wanted = { .name = name };
	struct node *left, *earlier;
	struct present_name now;

	int r = name->dir->name[BEFORE] && !name->dir->name[AFTER]
			? locate_or_make(reversal, name->dir, &wanted.dir)
			: locate_node(reversal, name->dir, &wanted.dir);
	if (r < 0 || !wanted.dir)
		return r < 0 || !before ? r : reversal_report(reversal, FINDING_CONFLICT, name);

	r = locate_node(reversal, after, &left)
		    ?: locate_node(reversal, before, &earlier)
		    ?: locate_name(reversal, wanted.dir, name->name, &now);
	if (r < 0)
		return r;

	/* What a sync let follow the host may hold anything of the host's. */
	const bool was_let_go = name->was_left_alone && reversal_is_from_sync(reversal);
	const bool keeps_child = before == after && !was_let_go;

	/* It is as it was already, or the host has removed what the work had removed. */
	if (before != after && now.child == earlier && !before == !earlier &&
	    !(left && left->names) && !was_let_go)
		return 0;

	r = keeps_child ? 1 : holds_what_was_left(reversal, name, &now, left);
	if (r <= 0)
		return r ?: plan_name_with_later_work(reversal, name, now.child);
	if (before && before->name[AFTER] && !earlier && !before->name[AFTER]->was_left_alone)
		return reversal_report(reversal, FINDING_CONFLICT, name);

	wanted.child = now.child;
	return (keeps_child ? 0 : locate_or_make(reversal, before, &wanted.child))
		       ?: plan_cover(reversal, name, &now, &wanted.covered)
		       ?: (keeps_child ? 0 : plan_child(reversal, name, &wanted))
		       ?: assignments_add(&reversal->wanted, &wanted);
}

/* ---- A node that both moments have ---- */

/* A change to a file that the host has removed since comes back too, to conflict with that. */
static int plan_lost_node(struct reversal *reversal, struct past_node *past)
{
	const struct past_name *name = past->name[AFTER];
	const struct node *moved = node_find(reversal->overlay, past->keys[BEFORE].id);
	struct present_name now = { 0 };
	struct node *dir, *node;

	int r = locate_node(reversal, name->dir, &dir);
	if (r == 0 && dir)
		r = locate_name(reversal, dir, name->name, &now);
	if (r < 0)
		return r;
	if (!dir || (moved && moved->names))
		return reversal_report(reversal, FINDING_CONFLICT, name);
	if (reversal_heeds_host(reversal) || !name->was_left_alone || !is_left_alone(&now) ||
	    name != past->name[BEFORE] || (S_ISDIR(past->type) && !reversal_is_from_sync(reversal)))
		return reversal_meet_later_work(reversal, name);
	return locate_or_make(reversal, past, &node)
		       ?: node_plan_return(reversal, past, node, true)
		       ?: assignments_add(&reversal->wanted,
					  &(struct assignment){ dir, node, node, name });
}

static int plan_lasting_node(struct reversal *reversal, struct past_node *past)
{
	const struct past_name *name = past->name[AFTER];
	struct node *node;

	if (!name || !past->name[BEFORE] || past->is_planned)
		return 0;

	int r = past_node_was_changed(reversal, past);
	if (r > 0)
		r = is_chosen(reversal, name);
	if (r <= 0)
		return r;
	if (reversal->only_settled)
		return reversal_report(reversal, FINDING_LEFT_OUT, name);

	r = locate_node(reversal, past, &node);
	if (r < 0 || !node)
		return r ?: plan_lost_node(reversal, past);
	if (!node->names)
		return past_node_was_only_copied(reversal, past)
			       ? 0
			       : reversal_meet_later_work(reversal, name);
	return node_plan_reverse(reversal, past, past, node, name);
}

/* A directory that was in its place, and that a sync let go because the host has it no more. */
static int plan_lost_directory(struct reversal *reversal, const struct past_name *name)
{
	struct past_node *past = name->child[BEFORE];
	struct node *node;

	if (!reversal_is_from_sync(reversal) || !name->was_left_alone || !past ||
	    !S_ISDIR(past->type))
		return 0;

	const int r = locate_node(reversal, past, &node);
	return r < 0 || node ? r : plan_lost_node(reversal, past);
}

static int plan_name(struct reversal *reversal, const struct past_name *name)
{
	if (is_settled(name))
		return plan_settled_name(reversal, name);
	if (name->dropped_copy)
		return reversal_meet_later_work(reversal, name);
	if (name->child[BEFORE] == name->child[AFTER] &&
	    name->covered[BEFORE] == name->covered[AFTER])
		return plan_lost_directory(reversal, name);
	if (reversal->only_settled)
		return reversal_report(reversal, FINDING_LEFT_OUT, name);

	int r = is_chosen(reversal, name);
	return r <= 0 ? r : plan_dropped_name(reversal, name);
}

/* ---- Checking the result (AM3) ---- */

/* Whether a directory's names, or else its origins, lead to the root. */
static bool leads_to_root(const struct overlay *overlay, const struct node *dir, bool by_origin)
{
	for (size_t depth = 0; depth <= overlay->nodes_by_id.count; depth++) {
		const struct entry *above = by_origin ? dir->origin : dir->names;

		if (!above)
			return dir == overlay->root;
		dir = above->dir;
	}
	return false;
}

/* A newer host file counts only in the strict way. Otherwise a commit will meet it. */
static bool holds_later_work(const struct reversal *reversal, const struct assignment *displaced)
{
	const struct directory *directory = displaced->child->directory;
	const struct past_node *left = displaced->name->child[AFTER];
	struct node_row then = { 0 };

	if (reversal->amending->head.later && left && left->origin[BEFORE])
		(void)past_read_row(&reversal->past, left, AFTER, &then);
	for (size_t slot = 0; slot < directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(directory, slot);

		if (!entry_is_visible(entry))
			continue;
		if (entry->recorded && record_matters(entry->child))
			return true;
		if (reversal_heeds_host(reversal) &&
		    (!entry->child || entry->child->seen.version.ctime_ns > then.ctime_ns))
			return true;
	}
	return false;
}

/* `displaced` is an assignment that has been set. */
static bool is_sound(const struct reversal *reversal, const struct assignment *displaced)
{
	const struct overlay *overlay = reversal->overlay;
	const struct entry *entry = entry_find(overlay, displaced->dir, displaced->name->name);
	const struct node *covered =
		entry->covered_id ? node_find(overlay, entry->covered_id) : NULL;
	const struct node *child = entry->child, *old = displaced->child;

	if (child && (!leads_to_root(overlay, entry->dir, false) ||
		      (child->directory && child->record->names != 1)))
		return false;
	if (old && old->directory && old->record->names == 0 &&
	    holds_later_work(reversal, displaced))
		return false;
	if (!covered || covered == displaced->covered)
		return true;
	return leads_to_root(overlay, entry->dir, true) &&
	       (!covered->directory || covered->record->covers == 1);
}

/* ---- The whole ---- */

static void tidy_entries(struct overlay *overlay, const struct assignments *list)
{
	for (size_t i = 0; i < list->count; i++) {
		struct entry *entry =
			entry_find(overlay, list->items[i].dir, list->items[i].name->name);

		if (entry && entry->recorded)
			record_tidy(overlay, entry);
	}
}

/*
 * A directory that has lost its name loses the rows of what was only touched in it, and the names
 * that it showed of the host's: a change to such a file would give it a row that nothing reaches.
 */
static void prune_within(struct overlay *overlay, struct node *dir)
{
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);

		if (!entry || !entry->recorded || !entry->child)
			continue;
		record_prune(overlay, entry->child);

		/* A file may have come to matter under another of its names. */
		entry = entry_in_slot(dir->directory, slot);
		if (entry && entry->recorded && entry->child && !entry->child->directory) {
			notice_attributes(overlay, entry->child);
			record_set_child(overlay, entry, NULL);
		}
	}
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && !entry->recorded && !entry->pinned)
			entry_vanish(overlay, entry);
	}
	dir->directory->listed = false;
}

static void note_move(struct node *node)
{
	if (!node || !node->directory || !node->origin || !node->record)
		return;

	int64_t *moved_ns = &node->record->base.moved_ns;
	const bool is_away = node->names && node->names != node->origin;
	*moved_ns = is_away ? *moved_ns ?: clock_ns(CLOCK_REALTIME) : 0;
}

static int publish_name(struct reversal *reversal, const struct assignment *displaced)
{
	struct overlay *overlay = reversal->overlay;
	struct entry *entry = entry_find(overlay, displaced->dir, displaced->name->name);
	struct node *old = displaced->child, *repository;

	note_move(old);
	note_move(entry->child);
	note_move(displaced->covered);
	displaced->dir->directory->listed = false;
	if (entry->child != old)
		amending_announce(overlay, entry, old);
	if (!reversal_is_from_host(reversal))
		amending_note_exchange(reversal->amending, entry, old, entry->child);
	if (old && old->directory && !old->names)
		prune_within(overlay, old);

	int r = amending_note_repository(reversal->amending, entry, &repository);
	if (r < 0 || repository || !entry->child || entry->child == old || entry->child->directory)
		return r;

	/* A file that is back under its name needs no copy that only the move had made. */
	return node_list_add(&reversal->amending->to_follow, entry->child);
}

static int publish(struct reversal *reversal)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < reversal->plan_count; i++)
		r = node_plan_apply(reversal, &reversal->plans[i]);
	for (size_t i = 0; r == 0 && i < reversal->wanted.count; i++)
		r = publish_name(reversal, &reversal->wanted.items[i]);
	return r;
}

static int report_changes(struct reversal *reversal)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < reversal->wanted.count; i++)
		r = reversal_report(reversal, FINDING_CHANGED, reversal->wanted.items[i].name);
	for (size_t i = 0; r == 0 && i < reversal->plan_count; i++) {
		const struct node_plan *plan = &reversal->plans[i];

		if ((plan->take || plan->disown) && plan->from->name[BEFORE])
			r = reversal_report(reversal, FINDING_CHANGED, plan->from->name[BEFORE]);
	}
	return r;
}

/* Returns 1 if the names stay set. */
static int try_names(struct reversal *reversal)
{
	struct assignments *wanted = &reversal->wanted;

	int r = assignments_exchange(reversal, wanted->items, wanted->count);
	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < wanted->count; i++)
		if (!is_sound(reversal, &wanted->items[i]))
			r = reversal_report(reversal, FINDING_CONFLICT, wanted->items[i].name);
	if (r == 0 && !reversal->is_refused && !reversal->amending->head.only_try)
		return 1;
	return assignments_exchange(reversal, wanted->items, wanted->count) ?: r;
}

static void clear_plans(struct reversal *reversal)
{
	tidy_entries(reversal->overlay, &reversal->wanted);
	tidy_entries(reversal->overlay, &reversal->presumed);
	for (size_t i = 0; i < reversal->plan_count; i++)
		body_close(reversal->plans[i].body);
	reversal->wanted.count = reversal->presumed.count = reversal->plan_count = 0;
}

static void reversal_free(struct reversal *reversal)
{
	clear_plans(reversal);
	free(reversal->plans);
	free(reversal->wanted.items);
	free(reversal->presumed.items);
	past_free(&reversal->past);
}

/* Carries out what has been planned and returns 1, unless it is refused or only tried. */
static int conclude(struct reversal *reversal)
{
	int r = reversal->is_refused ? 0 : try_names(reversal);
	if (r > 0)
		return publish(reversal) ?: 1;

	if (r == 0 && !reversal->is_refused)
		r = report_changes(reversal);
	for (size_t i = reversal->presumed.count; r == 0 && i-- > 0;)
		r = assignments_exchange(reversal, &reversal->presumed.items[i], 1);
	return r;
}

/* One that does not fit is left out alone. */
static int take_back_alone(void *context, const struct past_name *name)
{
	struct reversal *reversal = context;

	reversal->is_refused = false;

	int r = plan_name(reversal, name) ?: conclude(reversal);
	if (r == 0)
		r = reversal_report(reversal, FINDING_LEFT_OUT, name);
	clear_plans(reversal);
	return r < 0 ? r : 0;
}

static int take_back_solitary(void *context, const struct item *item)
{
	struct reversal *reversal = context;

	return past_visit_solitary(&reversal->past, item, take_back_alone, reversal);
}

static int plan_all(struct reversal *reversal)
{
	const struct past *past = &reversal->past;
	struct node *dir;
	int r = 0;

	for (size_t i = 0; r == 0 && i < past->name_count; i++)
		r = plan_name(reversal, past->names[i]);
	for (size_t i = 0; r == 0 && i < past->node_count; i++)
		r = plan_lasting_node(reversal, past->nodes[i]);

	/* Once the names are set, they no longer lead there. */
	for (size_t i = 0; r == 0 && i < past->node_count; i++)
		if (past->nodes[i]->has_solitary)
			r = locate_node(reversal, past->nodes[i], &dir);
	return r;
}

/* Returns 1 if it has changed the layer. */
static int attempt(struct amending *amending, bool only_settled, struct buffer *findings)
{
	scoped(reversal_free) struct reversal reversal = { amending, amending->overlay,
							   .findings = findings,
							   .only_settled = only_settled };

	int r = past_load(&reversal.past, amending) ?: plan_all(&reversal) ?: conclude(&reversal);
	if (r <= 0)
		return r;
	clear_plans(&reversal);
	return items_visit_solitary(amending, take_back_solitary, &reversal) ?: 1;
}

int take_back(struct amending *amending, struct buffer *findings)
{
	int r = load_tree(amending->overlay) ?: attempt(amending, false, findings);
	if (r != 0 || amending->head.way != AMEND_BACK_FROM_HOST)
		return r;

	/* The host has been changed already, so as much as fits must come back. */
	buffer_free(findings);
	r = attempt(amending, true, findings);
	if (r != 0)
		return r;
	buffer_free(findings);
	return message_add_finding(findings, &(struct amend_finding){ FINDING_LEFT_OUT, "/" }) ?: 1;
}
