/* The end of an amendment: making the invariants hold again for the nodes that it disturbed. */
#include "base/path.h"
#include "overlay/amend/amending.h"
#include "overlay/host/absorb.h"
#include "overlay/host/follow.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"
#include "overlay/tree/watches.h"

void base_excuse(struct node *node, const struct fingerprint *version)
{
	struct base *base = &node->record->base;

	base->version.ino = version->ino;
	base->version.size = version->size;
	base->version.mtime_ns = version->mtime_ns;
	base->version.ctime_ns = version->ctime_ns;
	base->version.nlink = version->nlink;
	if (base->moved_ns)
		base->moved_ns = clock_ns(CLOCK_REALTIME);
}

/* With no base kept, a later edit on the host conflicts instead of merging. */
void base_take_from_host(struct overlay *overlay, struct node *node, const char *path)
{
	struct record *record = node->record;
	scoped_probe(probe);

	body_close(take_ptr(record->base.body));
	record->flags &= ~(uint32_t)NODE_BASE_KEPT;
	if (node->seen.version.size > BASE_KEPT_BYTES_MAX)
		return;

	scoped_fd fd = host_open_file(overlay->host, path, &node->seen, HOST_OPEN_CONTENT, &probe);
	if (fd >= 0 && fingerprint_same_content(&probe.file.version, &node->seen.version) &&
	    body_from_file(overlay->config.store, fd, probe.file.version.size,
			   &record->base.body) == 0)
		record->flags |= NODE_BASE_KEPT;
}

/* Takes the ctime of the node's origin into its base, if nothing else about it differs. */
static void base_excuse_ctime(struct overlay *overlay, struct node *node)
{
	struct fingerprint *base = &node->record->base.version;
	const struct host_file expected = host_file_from_version(overlay->host, base);
	scoped_buffer path = { 0 };
	scoped_probe(probe);

	if (node_host_path(overlay, node, &path) < 0)
		return;

	scoped_fd fd = host_open_file(overlay->host, path.data, &expected, HOST_OPEN_INODE, &probe);
	struct fingerprint excused = *base;
	excused.ctime_ns = probe.file.version.ctime_ns;
	excused.nlink = probe.file.version.nlink;
	if (fd >= 0 && fingerprint_equal(&excused, &probe.file.version)) {
		*base = excused;
		node->seen.version.nlink = excused.nlink;
		record_changed(overlay, node);
	}
}

static bool lacks_origin(const struct overlay *overlay, const struct node *node)
{
	return node_has(node, NODE_HOST) && !node->origin && node != overlay->root;
}

/* A directory that the host has lost covers nothing, and one with no name holds nothing. */
static int strip_directory(struct amending *amending, struct node *dir)
{
	struct overlay *overlay = amending->overlay;

	int r = load_entries(overlay, dir);
	for (size_t slot = 0; r == 0 && slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && !entry->recorded)
			entry_vanish(overlay, entry);
		else if (entry && (r = load_child(overlay, entry)) == 0 &&
			 (r = amending_set_covered(amending, entry, NULL)) == 0 &&
			 (dir->record->names > 0 ||
			  (r = amending_set_child(amending, entry, NULL)) == 0))
			record_tidy(overlay, entry);
	}
	watch_remove(overlay, dir->directory);
	return r;
}

/* A file whose content was only ever on the host goes with it. */
static int drop_names(struct amending *amending, struct node *node)
{
	while (node->names) {
		struct entry *entry = node->names;

		int r = amending_set_child(amending, entry, NULL);
		if (r < 0)
			return r;
		record_tidy(amending->overlay, entry);
	}
	return 0;
}

static int settle_uncovered(struct amending *amending, struct node *node)
{
	struct overlay *overlay = amending->overlay;
	int r = 0;

	if (!node->record || node == overlay->root || node->record->covers > 0)
		return 0;
	if (node->directory && (node_is_host(node) || node->record->names == 0))
		r = strip_directory(amending, node);
	if (r < 0 || !node_is_host(node))
		return r;

	if (!node->directory && node_follows_host(node))
		return drop_names(amending, node);
	record_adopt(overlay, node);
	return 0;
}

/* No row leads from a hard-linked file to the other entries that cover it, so all are searched. */
static int find_lost_origins(struct overlay *overlay)
{
	scoped_node_list(dirs, overlay);

	int r = node_list_add(&dirs, overlay->root);
	for (size_t i = 0; r == 0 && i < dirs.count; i++) {
		const struct directory *directory = dirs.nodes[i]->directory;

		r = load_entries(overlay, dirs.nodes[i]);
		for (size_t slot = 0; r == 0 && slot < directory->slot_count; slot++) {
			struct entry *entry = entry_in_slot(directory, slot);
			struct node *covered = NULL;

			if (entry && entry->recorded)
				r = load_covered(overlay, entry, &covered);
			if (r == 0 && covered && covered->directory)
				r = node_list_add(&dirs, covered);
			else if (r == 0 && covered && (r = load_child(overlay, entry)) == 0 &&
				 !covered->origin)
				node_set_origin(overlay, covered, entry);
		}
	}
	return r;
}

static int repair_origins(struct amending *amending)
{
	const struct node_list *disturbed = &amending->disturbed;
	bool any_linked = false;
	int r = 0;

	for (size_t i = 0; r == 0 && i < disturbed->count; i++)
		r = settle_uncovered(amending, disturbed->nodes[i]);
	for (size_t i = 0; i < disturbed->count; i++) {
		const struct node *node = disturbed->nodes[i];

		any_linked |= node->record &&
			      (node->record->covers > 1 ||
			       (lacks_origin(amending->overlay, node) && node->record->covers > 0));
	}
	return r == 0 && any_linked ? find_lost_origins(amending->overlay) : r;
}

static bool ends_in_place(const struct node *node)
{
	return node->record && node->origin && entry_is_in_place(node->origin) &&
	       node->record->names == node->record->covers;
}

static void follow_again(struct overlay *overlay, struct node *node, uint32_t flags)
{
	record_disown(overlay, node, flags | NODE_BUILT);
	node->record->base.moved_ns = 0;
	if (node->directory)
		node->directory->listed = false;
	notice_content(overlay, node);
}

static void give_up_unchanged(struct overlay *overlay, struct node *node)
{
	if (ends_in_place(node) && !node->writer && node_has(node, NODE_BASE_KEPT) &&
	    node->record->body == node->record->base.body)
		follow_again(overlay, node, NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
}

static void give_up_copies(struct amending *amending)
{
	for (size_t i = 0; i < amending->to_reset.count; i++) {
		struct node *node = amending->to_reset.nodes[i];

		if (ends_in_place(node))
			follow_again(amending->overlay, node, NODE_OWNS_ANYTHING);
	}
	for (size_t i = 0; i < amending->to_follow.count; i++)
		give_up_unchanged(amending->overlay, amending->to_follow.nodes[i]);
}

void amending_finish_since(struct amending *amending, size_t follow_count)
{
	while (amending->to_follow.count > follow_count) {
		struct node *file = amending->to_follow.nodes[--amending->to_follow.count];

		give_up_unchanged(amending->overlay, file);
		record_prune(amending->overlay, file);
		node_release(amending->overlay, file);
	}
}

/* ---- Times, for builds ---- */

void amending_note_exchange(struct amending *amending, const struct entry *entry,
			    const struct node *old, const struct node *new)
{
	const struct overlay *overlay = amending->overlay;
	scoped_buffer path = { 0 };

	if (amending->outdates_products || old == new || (old && node_has(old, NODE_BUILT)))
		return;
	if (new &&S_ISREG(node_type(new)) &&
	    (old ? S_ISREG(node_type(old)) : new->origin || node_has(new, NODE_BUILT)))
		return;
	amending->outdates_products = node_session_path(overlay, entry->dir, &path) == 0 &&
				      path_is_within(path.data, overlay->config.workspace) &&
				      !overlay_git.repository_of(entry);
}

static void outdate(struct overlay *overlay, struct node *node, maybe_unused void *context)
{
	if (!node_has(node, NODE_BUILT))
		return;
	record_touch_content(overlay, node);
	node->record->mtime_ns = STALE_PRODUCT_NS;
	notice_content(overlay, node);
}

/* After pruning, which would take the new time away with the row. */
static int set_times(struct amending *amending)
{
	struct overlay *overlay = amending->overlay;

	for (size_t i = 0; i < amending->to_touch.count; i++) {
		struct node *node = amending->to_touch.nodes[i];

		if (!node->names || !S_ISREG(node_type(node)))
			continue;

		int r = record_node(overlay, node);
		if (r < 0)
			return r;
		record_touch_content(overlay, node);
		notice_content(overlay, node);
		outdate(overlay, node, NULL);
	}
	if (!amending->outdates_products)
		return 0;

	int r = load_tree(overlay);
	nodes_visit(overlay, outdate, NULL);
	return r;
}

int amending_finish(struct amending *amending)
{
	struct overlay *overlay = amending->overlay;
	const struct node_list *disturbed = &amending->disturbed;

	int r = repair_origins(amending);
	give_up_copies(amending);

	for (size_t i = disturbed->count; i-- > 0;) {
		struct node *node = disturbed->nodes[i];

		/* Adding or removing one of a file's host names changed its ctime. */
		if (node_has(node, NODE_HOST) && !node->directory &&
		    node->record->base.version.nlink > 1)
			base_excuse_ctime(overlay, node);
		if (node->directory)
			(void)load_entries(overlay, node);
		record_prune(overlay, node);
		node->verified = false;
		absorb_doubt_other_names(overlay, node, NULL);
	}
	follow_rescans(overlay);
	for (size_t i = 0; i < disturbed->count; i++)
		if (disturbed->nodes[i]->lookups > 0)
			(void)follow_node(overlay, disturbed->nodes[i]);
	return r ?: set_times(amending);
}
