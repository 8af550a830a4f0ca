/*
 * Mending goes in passes, each of which may rely on those before it: bodies, then the directories
 * that rows refer to, then the base tree, then the session's tree, and last the counts. A sound
 * layer comes through unchanged, so checking is mending and throwing the result away.
 *
 * In doubt it prefers the outcome that a commit cannot turn into a loss on the host.
 */
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "overlay/store/fsck/census.h"

#define FOLLOWS_HOST "the change is dropped"
#define MOVED_TO_RECOVERED "moved to /" FSCK_RECOVERED_DIR

static int report_node(struct census *census, const struct census_node *node, const char *what,
		       const char *remedy)
{
	return census_report(census, node->name ? node->name : node->cover, what, remedy);
}

/* ---- Bodies ---- */

static int check_bodies(struct census *census, struct census_node *node)
{
	struct node_row row;

	census_found_row(node, &row);
	int r = content_check_body(census->content, row.body, &node->is_lost);
	if (r < 0)
		return r;
	r = content_check_body(census->content, row.base_body, &node->lost_base);
	if (r < 0)
		return r;
	r = content_check_body(census->content, row.xattrs, &node->lost_xattrs);
	if (r < 0)
		return r;
	return content_check_body(census->content, row.base_xattrs, &node->lost_xattrs);
}

static int mend_bodies(struct census *census, struct census_node *node)
{
	int r = check_bodies(census, node);
	if (r < 0)
		return r;
	if (node->is_lost)
		return report_node(census, node, "its content is damaged", FOLLOWS_HOST);
	if (node->lost_base)
		r = report_node(census, node, "the copy of its base is damaged",
				"it can no longer be merged");
	if (r < 0 || !node->lost_xattrs)
		return r;
	return report_node(census, node, "its extended attributes are damaged",
			   "the change to them is dropped");
}

/* ---- Directories that rows refer to (R1) ---- */

static int need_directory(struct census *census, uint64_t id, const struct census_entry *where)
{
	if (id == 0 || census_node(census, id))
		return 0;

	struct census_node *dir = census_add_node(census, id);
	if (!dir)
		return -ENOMEM;
	dir->is_dir = dir->is_host = true; /* until no entry turns out to cover it */
	return census_report(census, where, "its directory's row is missing", "it is made anew");
}

static int mend_root(struct census *census)
{
	int r = census->node_count + census->entry_count > 0
			? need_directory(census, ROOT_NODE_ID, NULL)
			: 0;
	struct census_node *root = census_node(census, ROOT_NODE_ID);

	if (r < 0 || !root)
		return r;
	root->is_reached = true;
	if (root->is_dir && root->is_host && !root->is_lost)
		return 0;
	root->value = (struct bytes){ 0 };
	root->is_dir = root->is_host = true;
	root->is_lost = false;
	return census_report(census, NULL, "the root is not a host directory", "it is made anew");
}

static int mend_directory_of_entry(struct census *census, struct census_entry *entry)
{
	int r = need_directory(census, entry->dir, entry);
	const struct census_node *dir = census_node(census, entry->dir);

	if (r < 0 || !dir ||
	    (dir->is_dir && !dir->is_lost && entry->child != ROOT_NODE_ID &&
	     entry->covered != ROOT_NODE_ID))
		return r;
	entry->child = entry->covered = 0;
	return census_report(census, entry, "it cannot be where it is", "the name is dropped");
}

/* ---- The base tree (R2, R3, R4) ---- */

/* A host node's row says enough to bring back the entry of its origin. */
static int mend_origin_entry(struct census *census, struct census_node *node)
{
	struct node_row row;

	census_found_row(node, &row);
	if (!node->is_host || node->is_lost || !path_is_name(row.origin_name) ||
	    row.origin_dir == 0 || census_entry(census, row.origin_dir, row.origin_name))
		return 0;

	struct census_entry *entry = census_add_entry(census, row.origin_dir, row.origin_name);
	if (!entry)
		return -ENOMEM;
	entry->covered = node->id;
	entry->child = row.names > node->names ? node->id : 0;

	int r = census_report(census, entry, "its entry is missing", "it is made anew");
	return r < 0 ? r : need_directory(census, entry->dir, entry);
}

static bool is_based_dir(const struct census *census, uint64_t id)
{
	const struct census_node *dir = census_node(census, id);

	return dir && dir->is_dir && (dir->origin || id == ROOT_NODE_ID);
}

/* Says whether the node has only now been found to have an origin. */
static bool find_origin(struct census *census, struct census_node *node)
{
	struct census_entry *entry = node->cover;
	struct node_row row;

	if (node->origin || !node->is_host || node->is_lost || node->id == ROOT_NODE_ID)
		return false;
	census_found_row(node, &row);
	if (node->value.size > 0)
		entry = census_entry(census, row.origin_dir, row.origin_name);
	if (entry && entry->covered == node->id && is_based_dir(census, entry->dir))
		node->origin = entry;
	return node->origin != NULL;
}

static int mend_origin(struct census *census, struct census_node *node)
{
	struct node_row row;

	if (!node->is_host || node->is_lost || node->origin || node->id == ROOT_NODE_ID)
		return 0;
	census_found_row(node, &row);
	node->is_host = false;
	node->is_lost = !node->is_dir && !(row.flags & NODE_OWNS_CONTENT);
	if (node->value.size == 0)
		return 0;
	return report_node(census, node, "its place on the host is unknown",
			   node->is_lost ? FOLLOWS_HOST : "it counts as added");
}

static int mend_cover(struct census *census, struct census_entry *entry)
{
	const struct census_node *node = census_node(census, entry->covered);

	if (entry->covered == 0 || (node && node->origin && is_based_dir(census, entry->dir) &&
				    (!node->is_dir || node->origin == entry)))
		return 0;

	bool is_told_elsewhere = node ? node->is_lost : entry->child == entry->covered;
	entry->covered = 0;
	if (is_told_elsewhere)
		return 0;
	return census_report(census, entry, "its base is missing",
			     entry->child ? "it counts as added" : FOLLOWS_HOST);
}

/* ---- The session's tree (R1, R4) ---- */

static int mend_child(struct census *census, struct census_entry *entry)
{
	const struct census_node *child = census_node(census, entry->child);
	const struct census_node *covered = census_node(census, entry->covered);

	if (entry->child == 0 ||
	    (child && !child->is_lost && (!child->is_dir || child->name == entry)))
		return 0;

	/* Left as a removal, a replacement that was lost would delete the host's file. */
	entry->child = covered && !covered->is_dir && covered->names == 0 ? covered->id : 0;
	if (child && child->is_lost)
		return 0;
	return census_report(census, entry,
			     child ? "it is a second name for a directory" : "its row is missing",
			     FOLLOWS_HOST);
}

static bool is_reached(const struct census *census, uint64_t id)
{
	const struct census_node *node = census_node(census, id);

	return node && node->is_reached;
}

static void reach(struct census *census)
{
	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < census->entry_count; i++) {
			const struct census_entry *entry = census->entries[i];
			struct census_node *child = census_node(census, entry->child);

			if (child && !child->is_reached && is_reached(census, entry->dir))
				grew = child->is_reached = true;
		}
	}
}

static struct census_entry *need_entry(struct census *census, uint64_t dir, const char *name)
{
	struct census_entry *entry = census_entry(census, dir, name);

	return entry ? entry : census_add_entry(census, dir, name);
}

/* A free name in the directory of recovered files. */
static struct census_entry *recovered_entry(struct census *census, uint64_t id)
{
	struct census_entry *top = need_entry(census, ROOT_NODE_ID, FSCK_RECOVERED_DIR), *entry;
	char name[32];

	if (!top)
		return NULL;

	struct census_node *dir = census_node(census, top->child);
	if (!dir || !dir->is_dir)
		dir = census_add_node(census, census->next_id);
	if (!dir)
		return NULL;
	dir->is_dir = dir->is_reached = true;
	dir->name = top;
	top->child = dir->id;

	do {
		(void)snprintf(name, sizeof(name), "%" PRIu64, id++);
		entry = need_entry(census, dir->id, name);
	} while (entry && entry->child != 0);
	return entry;
}

static int give_name(struct census *census, struct census_node *node)
{
	bool goes_back =
		node->origin && node->origin->child == 0 && is_reached(census, node->origin->dir);

	if (node->name)
		node->name->child = 0;
	node->name = goes_back ? node->origin : recovered_entry(census, node->id);
	if (!node->name)
		return -ENOMEM;
	node->name->child = node->id;
	node->is_reached = true;
	return report_node(census, node, "its name is lost",
			   goes_back ? "it goes back to where it was" : MOVED_TO_RECOVERED);
}

/* A host node with no name was removed, unless its row says that it has one. */
static int mend_nameless(struct census *census, struct census_node *node)
{
	struct node_row row;

	census_found_row(node, &row);
	if (node->is_reached || node->is_lost || node->names > 0 ||
	    (node->origin && row.names == 0))
		return 0;
	return give_name(census, node);
}

/* What is still out of reach is in a cycle, or in a directory that was removed. */
static int mend_unreached(struct census *census, struct census_node *node)
{
	if (node->is_reached || node->is_lost || node->names == 0)
		return 0;

	int r = give_name(census, node);
	if (node->is_dir)
		reach(census);
	return r;
}

/* ---- Counts (R5) ---- */

static int check_counts(struct census *census, struct census_node *node)
{
	struct node_row row;

	census_found_row(node, &row);
	if (row.names == node->names && row.covers == node->covers)
		return 0;
	return report_node(census, node, "its count of names is wrong", "it is corrected");
}

/* ---- The passes ---- */

static int for_nodes(struct census *census, int (*mend)(struct census *, struct census_node *))
{
	int r = 0;

	census_count(census);
	for (size_t i = 0; r == 0 && i < census->node_count; i++)
		r = mend(census, census->nodes[i]);
	return r;
}

static int for_entries(struct census *census, int (*mend)(struct census *, struct census_entry *))
{
	int r = 0;

	census_count(census);
	for (size_t i = 0; r == 0 && i < census->entry_count; i++)
		r = mend(census, census->entries[i]);
	return r;
}

static int mend_base_tree(struct census *census)
{
	int r = for_nodes(census, mend_origin_entry);

	census_count(census);
	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < census->node_count; i++)
			grew |= find_origin(census, census->nodes[i]);
	}
	if (r == 0)
		r = for_nodes(census, mend_origin);
	return r < 0 ? r : for_entries(census, mend_cover);
}

static int mend_session_tree(struct census *census)
{
	int r = for_entries(census, mend_child);

	reach(census);
	if (r == 0)
		r = for_nodes(census, mend_nameless);
	reach(census);
	return r < 0 ? r : for_nodes(census, mend_unreached);
}

int census_mend(struct census *census)
{
	size_t known = census->report->count;

	int r = for_nodes(census, mend_bodies);
	if (r == 0)
		r = mend_root(census);
	if (r == 0)
		r = for_entries(census, mend_directory_of_entry);
	if (r == 0)
		r = mend_base_tree(census);
	if (r == 0)
		r = mend_session_tree(census);

	/* Any other problem upsets the counts too, which is no news. */
	if (r == 0 && census->report->count == known)
		return for_nodes(census, check_counts);
	census_count(census);
	return r;
}
