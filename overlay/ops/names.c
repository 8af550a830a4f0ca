#include "overlay/ops/names.h"

#include <string.h>

#include "overlay/host/copyup.h"
#include "overlay/host/event_queue.h"
#include "overlay/host/follow.h"
#include "overlay/ops/attributes.h"
#include "overlay/ops/guarded.h"
#include "overlay/ops/through.h"
#include "overlay/tree/acl.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"
#include "overlay/tree/sqlite_reads.h"
#include "overlay/tree/stat.h"

#define LINKS_MAX 65000 /* as on ext4 */

int site_open(struct site *site)
{
	struct node *child;

	int r = guarded_child(site->overlay, site->dir, site->name, &child);
	if (r < 0)
		return r;
	if (node_links(site->overlay, site->dir) == 0)
		return -ENOENT;

	site->child = node_hold(child);
	site->route = guard_name(site->overlay, site->dir, site->name, child);
	if (site->route < 0)
		return site->route;

	const struct entry *entry = entry_find(site->overlay, site->dir, site->name);
	if (entry && entry->pinned)
		return -EBUSY;
	if (site->route == ROUTE_HOST)
		event_queue_expect_echo(site->overlay, site->dir, site->name);

	r = site->route == ROUTE_LAYER ? overlay_git.before_naming(site) : 0;
	return r > 0 ? site_find_child(site) : r;
}

int site_find_child(struct site *site)
{
	struct node *child;

	int r = guarded_child(site->overlay, site->dir, site->name, &child);
	if (r < 0)
		return r;
	node_release(site->overlay, site->child);
	site->child = node_hold(child);
	return 0;
}

void site_close(struct site *site)
{
	node_release(site->overlay, site->child);
}

int site_check_empty(const struct site *site)
{
	struct node *dir = site->child;
	scoped_place place = { 0 };

	int r = follow_directory(site->overlay, dir);
	if (r == 0)
		r = follow_listing(site->overlay, dir);
	if (r < 0)
		return r == -EACCES ? -ENOTEMPTY : r;
	r = place_init(site->overlay, dir, &place);
	if (r < 0)
		return r;

	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry_is_visible(entry) &&
		    (entry->recorded || !guard_hides(site->overlay, &place, entry->name, NULL)))
			return -ENOTEMPTY;
	}
	return 0;
}

void site_keep_base(const struct site *site)
{
	struct entry *entry = entry_find(site->overlay, site->dir, site->name);
	struct node *covered;

	if (entry && load_covered(site->overlay, entry, &covered) == 0 && covered) {
		scoped_hold(held, site->overlay, covered);
		base_keep(site->overlay, covered);
	}
}

int site_record(const struct site *site, struct entry **ret)
{
	const struct entry *entry = entry_find(site->overlay, site->dir, site->name);

	if (site->child ? !entry || entry->child != site->child : entry_is_visible(entry))
		return -ESTALE;
	return record_entry(site->overlay, site->dir, site->name, ret);
}

void name_assign(struct overlay *overlay, struct entry *entry, struct node *child)
{
	struct node *old = entry->child;

	record_set_child(overlay, entry, child);
	record_touch_content(overlay, entry->dir);
	if (child)
		record_touch_status(overlay, child);
	if (old) {
		record_touch_status(overlay, old);
		if (old->record->names == 0 && !old->directory) {
			base_fix(overlay, old);
			base_note_overwrite(overlay, old, 0);
		}
	}
	record_tidy(overlay, entry);
}

/* With NULL, takes it away. */
static int give_name(const struct site *site, struct node *node)
{
	struct entry *entry;

	int r = site_record(site, &entry);
	if (r < 0)
		return r;
	name_assign(site->overlay, entry, node);
	return 0;
}

/* As site_open(), for a name that must be free. */
static int site_open_free(struct site *site)
{
	int r = site_open(site);

	return site->child && (r == 0 || r == -EBUSY) ? -EEXIST : r;
}

/* What a new node starts with. */
struct seed {
	mode_t mode;
	uid_t uid;
	gid_t gid;
	struct buffer xattrs;
	const char *target;
};

static void seed_free(struct seed *seed)
{
	buffer_free(&seed->xattrs);
}

static int seed_inherit(struct overlay *overlay, struct node *dir, mode_t umask, struct seed *seed)
{
	scoped_buffer dir_xattrs = { 0 };
	struct stat dir_st;

	node_stat(overlay, dir, &dir_st);
	if (dir_st.st_mode & S_ISGID) {
		seed->gid = dir_st.st_gid;
		seed->mode |= S_ISDIR(seed->mode) ? S_ISGID : 0;
	}
	if (S_ISLNK(seed->mode))
		return 0;

	int r = attributes_load_xattrs(overlay, dir, &dir_xattrs);
	return r < 0 ? r : acl_inherit(&dir_xattrs, umask, &seed->mode, &seed->xattrs);
}

static int make_from_seed(struct overlay *overlay, const struct seed *seed, struct node **ret)
{
	struct store *store = overlay->config.store;

	int r = store_check_room(store);
	if (r < 0)
		return r;

	struct node *node = record_make(overlay, seed->mode, seed->uid, seed->gid);
	if (!node)
		return -ENOMEM;
	if (seed->target)
		r = body_from_bytes(store, seed->target, strlen(seed->target), &node->record->body);
	*ret = node;
	return r < 0 ? r : attributes_store_xattrs(overlay, &seed->xattrs, &node->record->xattrs);
}

static int make_in_layer(const struct site *site, const struct seed *seed, struct node **ret)
{
	const struct sqlite_change change = { SQLITE_CHANGE_MAKE };
	scoped_sqlite_step step = S_ISREG(seed->mode) ? sqlite_step_begin(site->overlay, site->dir,
									  site->name, change)
						      : (struct sqlite_step){ 0 };

	if (S_ISREG(seed->mode) || S_ISLNK(seed->mode))
		site_keep_base(site);

	int r = make_from_seed(site->overlay, seed, ret);
	return r < 0 ? r : give_name(site, *ret);
}

int overlay_make(struct overlay *overlay, struct node *dir, const char *name, mode_t mode,
		 const char *target, const struct maker *maker, struct lookup_result *ret)
{
	scoped_shard(overlay, dir);
	scoped_site(site, overlay, dir, name);
	scoped(seed_free) struct seed seed = { mode, maker->uid, maker->gid, .target = target };
	struct node *node;

	if (S_ISCHR(mode) || S_ISBLK(mode))
		return -EPERM;
	if (!name || !dir->record || entry_find(overlay, dir, name))
		tree_widen(overlay);

	/* It could never be linked there, and programs fall back only if the open fails. */
	if (!name && !guard_layers_new_names(overlay, dir))
		return -EOPNOTSUPP;

	int r = name ? site_open_free(&site) : 0;
	if (r < 0)
		return r;
	r = seed_inherit(overlay, dir, maker->umask, &seed);
	if (r < 0)
		return r;

	if (!name)
		r = make_from_seed(overlay, &seed, &node);
	else if (site.route == ROUTE_HOST)
		r = through_make(&site, seed.mode, target, seed.uid, seed.gid, &node);
	else
		r = make_in_layer(&site, &seed, &node);
	if (r < 0)
		return r;

	/* Having never yielded, this has asked nobody, and the policy's answer still stands. */
	if (!tree_is_whole())
		paths_note_layered(overlay, node);
	node->lookups++;
	if (name && site.route == ROUTE_LAYER)
		overlay_git.after_making(&site, node);
	node->write_told = true;
	node->approved = name && S_ISREG(mode);
	node_describe(overlay, dir, node, ret);
	return 0;
}

static int link_in_layer(const struct site *site, struct node *node)
{
	struct overlay *overlay = site->overlay;

	site_keep_base(site);

	int r = store_check_room(overlay->config.store);
	if (r < 0)
		return r;
	r = record_node(overlay, node);
	if (r < 0)
		return r;
	if (node_is_host(node) && !node->origin)
		return -ESTALE;
	r = copy_up_later(overlay, node);
	return r < 0 ? r : give_name(site, node);
}

int overlay_link(struct overlay *overlay, struct node *node, struct node *dir, const char *name,
		 struct lookup_result *ret)
{
	scoped_tree(overlay);
	scoped_site(site, overlay, dir, name);

	if (node->directory)
		return -EPERM;
	if (node_links(overlay, node) >= LINKS_MAX)
		return -EMLINK;

	int r = site_open_free(&site);
	if (r < 0)
		return r;

	/* Linking changes the file's count, so it is a write to the file too. */
	r = guard_node(overlay, node);
	if (r < 0 && r != -EROFS)
		return r;
	if (r != site.route)
		return -EXDEV;

	r = site.route == ROUTE_HOST ? through_link(&site, node) : link_in_layer(&site, node);
	if (r < 0)
		return r;
	node->lookups++;
	node_describe(overlay, dir, node, ret);
	return 0;
}

static int remove_name(const struct site *site)
{
	if (site->route == ROUTE_HOST)
		return through_remove(site);

	const struct sqlite_change change = { SQLITE_CHANGE_REMOVE };
	scoped_sqlite_step step = sqlite_step_begin(site->overlay, site->dir, site->name, change);

	int r = give_name(site, NULL);
	if (r < 0)
		return r;
	overlay_git.after_removing(site);
	return 0;
}

int overlay_unlink(struct overlay *overlay, struct node *dir, const char *name)
{
	scoped_tree(overlay);
	scoped_site(site, overlay, dir, name);

	int r = site_open(&site);
	if (r < 0)
		return r;
	if (!site.child)
		return -ENOENT;
	if (site.child->directory)
		return -EISDIR;
	return site.child->is_mount_point ? -EBUSY : remove_name(&site);
}

int overlay_rmdir(struct overlay *overlay, struct node *dir, const char *name)
{
	scoped_tree(overlay);
	scoped_site(site, overlay, dir, name);

	int r = site_open(&site);
	if (r < 0)
		return r;
	if (!site.child)
		return -ENOENT;
	if (site.child->is_mount_point)
		return -EBUSY;

	r = site_check_empty(&site);
	return r < 0 ? r : remove_name(&site);
}
