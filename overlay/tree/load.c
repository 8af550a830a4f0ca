#include "base/array.h"
#include "overlay/tree/tree.h"

static int as_io_error(int r)
{
	return r == -ENOMEM || r >= 0 ? r : -EIO;
}

void record_destroy(struct record *record)
{
	if (!record)
		return;
	body_close(record->body);
	body_close(record->xattrs);
	body_close(record->base.body);
	body_close(record->base.xattrs);
	free(record);
}

int record_from_row(struct store *store, const struct node_row *row, struct record **ret)
{
	struct record *record = malloc(sizeof(*record));

	if (!record)
		return -ENOMEM;
	*record = (struct record){
		.revision = row->revision,
		.flags = row->flags,
		.names = row->names,
		.covers = row->covers,
		.mode = row->mode,
		.uid = row->uid,
		.gid = row->gid,
		.link_delta = row->link_delta,
		.atime_ns = row->atime_ns,
		.mtime_ns = row->mtime_ns,
		.ctime_ns = row->ctime_ns,
		.base = { .version = row->base, .moved_ns = row->moved_ns },
	};

	int r = body_open(store, row->body, &record->body);
	if (r == 0)
		r = body_open(store, row->xattrs, &record->xattrs);
	if (r == 0)
		r = body_open(store, row->base_body, &record->base.body);
	if (r == 0)
		r = body_open(store, row->base_xattrs, &record->base.xattrs);
	if (r < 0) {
		record_destroy(record);
		return as_io_error(r);
	}
	*ret = record;
	return 0;
}

static int read_row(struct overlay *overlay, uint64_t id, struct node_row *ret)
{
	struct store *store = overlay->config.store;

	return store_get_node(store, store_revision(store), id, ret);
}

static int node_from_row(struct overlay *overlay, const struct node_row *row, struct node **ret)
{
	struct record *record;

	int r = record_from_row(overlay->config.store, row, &record);
	if (r < 0)
		return r;

	struct node *node = node_new(overlay, row->id, row->ino, row->mode);
	if (!node) {
		record_destroy(record);
		return -ENOMEM;
	}
	node->record = record;
	node->stored = true;
	node->seen = host_file_from_version(overlay->host, &row->base);
	*ret = node;
	return 0;
}

int load_root(struct overlay *overlay)
{
	struct node_row row;

	int r = read_row(overlay, ROOT_NODE_ID, &row);
	if (r == 0) {
		r = S_ISDIR(row.mode) ? node_from_row(overlay, &row, &overlay->root) : -EBADMSG;
	} else if (r == -ENOENT) {
		overlay->root = node_new(overlay, ROOT_NODE_ID, 0, S_IFDIR);
		r = overlay->root ? 0 : -ENOMEM;
	}
	if (r == 0)
		overlay->root->lookups = 1;
	return r;
}

/* The directory of the row's origin is loaded already. */
static int load_under_origin(struct overlay *overlay, const struct node_row *row, struct node **ret)
{
	struct entry *origin = NULL;

	if (row->flags & NODE_HOST) {
		struct node *dir = node_find(overlay, row->origin_dir);
		if (!dir || !dir->directory)
			return -EIO;

		int r = load_entries(overlay, dir);
		if (r < 0)
			return r;
		origin = entry_find(overlay, dir, row->origin_name);
		if (!origin || origin->covered_id != row->id)
			return -EIO;
	}

	int r = node_from_row(overlay, row, ret);
	if (r < 0)
		return r;
	node_set_origin(overlay, *ret, origin);
	if (origin && origin->child_id == row->id)
		entry_link(overlay, origin, *ret);
	return 0;
}

/* Climbs the chain of origins to a node that is loaded, then loads on the way back down. */
int load_node(struct overlay *overlay, uint64_t id, struct node **ret)
{
	scoped_free uint64_t *below = NULL;
	size_t depth = 0, capacity = 0;
	struct node_row row;

	while (!(*ret = node_find(overlay, id))) {
		int r = read_row(overlay, id, &row);
		if (r < 0)
			return as_io_error(r);

		if (!(row.flags & NODE_HOST) || node_find(overlay, row.origin_dir)) {
			r = load_under_origin(overlay, &row, ret);
			if (r < 0 || depth == 0)
				return r;
			id = below[--depth];
			continue;
		}
		if (depth == ORIGIN_DEPTH_MAX)
			return -EIO;
		if (array_reserve(below, capacity, depth + 1) < 0)
			return -ENOMEM;
		below[depth++] = id;
		id = row.origin_dir;
	}
	return 0;
}

static int load_entry(const struct entry_row *row, void *context)
{
	const struct hold *dir = context;

	if (entry_find(dir->overlay, dir->node, row->name))
		return 0; /* from an earlier attempt that failed later on */

	struct entry *entry = entry_new(dir->overlay, dir->node, row->name);
	if (!entry)
		return -ENOMEM;
	entry->child_id = row->child;
	entry->covered_id = row->covered;
	entry->revision = row->revision;
	entry->presented = row->flags & ENTRY_PRESENTED;
	entry->screened = row->flags & ENTRY_SCREENED;
	entry->recorded = entry->stored = true;
	dir->node->directory->recorded_count++;
	return 0;
}

int load_entries(struct overlay *overlay, struct node *dir)
{
	struct store *store = overlay->config.store;
	struct hold context = { overlay, dir };

	if (!dir->directory)
		return -ENOTDIR;
	if (!dir->directory->loaded && dir->stored) {
		int r = store_list_entries(store, store_revision(store), dir->id, load_entry,
					   &context);
		if (r < 0)
			return as_io_error(r);
	}
	dir->directory->loaded = true;
	return 0;
}

int load_child(struct overlay *overlay, struct entry *entry)
{
	struct node *child;

	if (entry->child || !entry->recorded || entry->child_id == 0)
		return 0;

	int r = load_node(overlay, entry->child_id, &child);
	if (r < 0)
		return r;
	if (!child->record || (child->directory && child->names && child->names != entry))
		return -EIO;
	if (!entry->child)
		entry_link(overlay, entry, child);
	return 0;
}

int load_covered(struct overlay *overlay, struct entry *entry, struct node **ret)
{
	*ret = entry->recorded ? NULL : entry->child;
	if (!entry->recorded || entry->covered_id == 0)
		return 0;

	int r = load_node(overlay, entry->covered_id, ret);
	return r == 0 && !(*ret)->record ? -EIO : r;
}

static int load_directory(struct node *dir, struct node_list *dirs)
{
	struct overlay *overlay = dirs->overlay;

	int r = load_entries(overlay, dir);
	for (size_t slot = 0; r == 0 && slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);
		struct node *covered;

		if (!entry || !entry->recorded)
			continue;
		r = load_child(overlay, entry) ?: load_covered(overlay, entry, &covered);
		if (r == 0 && covered && covered->directory)
			r = node_list_add(dirs, covered);
		if (r == 0 && entry->child && entry->child->directory && !entry->child->origin)
			r = node_list_add(dirs, entry->child);
	}
	return r;
}

int load_tree(struct overlay *overlay)
{
	scoped_node_list(dirs, overlay);

	int r = node_list_add(&dirs, overlay->root);
	for (size_t i = 0; r == 0 && i < dirs.count; i++)
		r = i > overlay->nodes_by_id.count ? -EIO : load_directory(dirs.nodes[i], &dirs);
	return r;
}
