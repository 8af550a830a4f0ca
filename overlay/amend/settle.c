/* After a commit: what a node held at the committed revision becomes its base. */
#include "base/path.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"

static void set_flag(struct record *record, uint32_t flag, bool on)
{
	record->flags = on ? record->flags | flag : record->flags & ~flag;
}

static int replace_body(struct overlay *overlay, struct body **body, uint64_t id)
{
	body_close(take_ptr(*body));
	return body_open(overlay->config.store, id, body);
}

/* Whatever the session has set since that revision stays its own. */
static int settle_attributes(struct overlay *overlay, struct node *node,
			     const struct node_row *then, const struct item *item)
{
	struct record *record = node->record;
	struct stat now;

	node_stat(overlay, node, &now);
	if (then->flags & NODE_OWNS_MODE) {
		record->mode = now.st_mode;
		set_flag(record, NODE_OWNS_MODE,
			 now.st_mode !=
				 (item->action == AMEND_REBASE ? item->host.mode : then->mode));
	}
	if (then->flags & NODE_OWNS_OWNER) {
		record->uid = now.st_uid;
		record->gid = now.st_gid;
		set_flag(record, NODE_OWNS_OWNER,
			 now.st_uid != then->uid || now.st_gid != then->gid);
	}
	if (!(then->flags & NODE_OWNS_XATTRS) || !node_has(node, NODE_OWNS_XATTRS))
		return 0;
	if (body_id(record->xattrs) != then->xattrs)
		return replace_body(overlay, &record->base.xattrs, then->xattrs);
	record_disown(overlay, node, NODE_OWNS_XATTRS);
	return 0;
}

/* The session knows what it committed, but has not read what a merge made of it. */
static int settle_read_note(struct overlay *overlay, struct node *node, const struct item *item,
			    const char *path)
{
	struct store *store = overlay->config.store;
	struct fingerprint read;

	node->read_noted = false;
	if (item->action == AMEND_SETTLE_MERGED && path_is_within(path, overlay->config.workspace))
		return store_note_read(store, path, &node->record->base.version);
	return store_get_read(store, path, &read) == 0 ? store_note_read(store, path, NULL) : 0;
}

static int settle_content(struct amending *amending, struct node *node, const struct node_row *then,
			  const struct item *item)
{
	struct overlay *overlay = amending->overlay;
	struct record *record = node->record;

	if (!(then->flags & NODE_OWNS_CONTENT))
		return 0;
	set_flag(record, NODE_BASE_UNSEEN, false);
	if (item->action == AMEND_REBASE && !item->content.data)
		return 0;

	body_close(take_ptr(record->base.body));
	int r = item->action == AMEND_REBASE
			? body_from_bytes(overlay->config.store, item->content.data,
					  item->content.size, &record->base.body)
			: body_open(overlay->config.store, then->body, &record->base.body);
	if (r < 0)
		return r;
	set_flag(record, NODE_BASE_KEPT, true);

	/* The host never had this base, so later changes are merged in their turn. */
	if (item->action != AMEND_SETTLE) {
		record->base.version.size = body_size(record->base.body);
		record->base.version.mtime_ns = 0;
	}
	if (record->body != record->base.body &&
	    body_size(record->base.body) > BASE_KEPT_BYTES_MAX) {
		body_close(take_ptr(record->base.body));
		set_flag(record, NODE_BASE_KEPT, false);
	}
	return node_list_add(&amending->to_follow, node);
}

static void settle_directory(struct node *dir, const struct entry *entry)
{
	struct record *record = dir->record;

	record->base.moved_ns =
		entry->child == dir || record->names == 0 ? 0 : clock_ns(CLOCK_REALTIME);
	if (node_follows_host(dir))
		return;
	set_flag(record, NODE_OWNS_CONTENT, false);
	dir->directory->listed = false;
	dir->directory->consulted = dir->lookups > 0;
}

static int settle_node(struct amending *amending, struct entry *entry, struct node *node,
		       const struct item *item)
{
	struct overlay *overlay = amending->overlay;
	struct record *record = node->record;
	struct node_row then;

	int r = amending_read_node(amending, item->then.child, &then);
	if (r == 0)
		r = settle_attributes(overlay, node, &then, item);
	if (r < 0)
		return r;

	if (!node_is_host(node) && node->directory)
		record->link_delta -= 2;
	record->flags |= NODE_HOST;
	record->base.version = item->host;
	node_set_origin(overlay, node, entry);
	descriptor_drop(overlay, node);
	node->seen = host_file_from_version(overlay->host, &item->host);
	node->verified = node->missing = node->no_xattrs = false;
	record_changed(overlay, node);
	notice_attributes(overlay, node);

	if (!node->directory)
		return settle_content(amending, node, &then, item);
	settle_directory(node, entry);
	return 0;
}

/* A removal from a directory that was made again says nothing of a name that the new one has. */
static bool is_superseded(const struct amending *amending, const struct item *item)
{
	const uint64_t successor = counterpart_successor(amending, item->then.dir);
	struct entry_row row;

	return successor &&
	       store_get_entry(amending->overlay->config.store, amending->head.revision, successor,
			       item->then.name, &row) == 0;
}

int settle_item(struct amending *amending, const struct item *item)
{
	struct node *node, *old;
	struct entry *entry;

	if (is_superseded(amending, item))
		return 0;

	int r = counterpart_get(amending, item->then.child, &node);
	if (r == 0 && node && (item->host.mode & S_IFMT) != node_type(node))
		r = -EINVAL;
	if (r == 0)
		r = amending_entry(amending, item, &entry);
	if (r < 0)
		return r;

	/* In a directory whose own making was not committed, the host can hold nothing. */
	r = node_is_host(entry->dir) ? load_covered(amending->overlay, entry, &old) : -EINVAL;
	if (r == 0 && node && old && rejoin_is_pair(old, node) &&
	    old->record->base.version.ino == item->host.ino)
		r = rejoin_covers(amending, item, old, node);
	if (r == 0)
		r = amending_set_covered(amending, entry, node);
	if (r == 0 && node)
		r = settle_node(amending, entry, node, item);
	record_tidy(amending->overlay, entry);
	return r;
}

int settle_by_path(struct amending *amending, const struct item *item)
{
	struct overlay *overlay = amending->overlay;
	scoped_buffer path = { 0 };
	struct node *node;

	if (!amend_action_settles(item->action) || !S_ISREG(item->host.mode) ||
	    is_superseded(amending, item))
		return 0;

	int r = counterpart_get(amending, item->then.child, &node);
	if (r < 0 || !node || node_follows_host(node))
		return r;
	r = node_host_path(overlay, node, &path);
	if (r < 0)
		return r;
	if (item->action == AMEND_REBASE && !item->content.data)
		base_take_from_host(overlay, node, path.data);
	return settle_read_note(overlay, node, item, path.data);
}

int settle_excuse(struct amending *amending, const struct item *item)
{
	struct entry *entry = amending_find_entry(amending->overlay, item);
	struct node *node = NULL;

	int r = entry ? load_covered(amending->overlay, entry, &node) : 0;
	if (r < 0 || !node || !node->record || node->record->base.version.ino != item->host.ino)
		return r;
	if (node->directory || fingerprint_same_content(&node->record->base.version, &item->host)) {
		base_excuse(node, &item->host);
		record_changed(amending->overlay, node);
	}
	return 0;
}
