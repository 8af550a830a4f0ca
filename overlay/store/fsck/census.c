#include "overlay/store/fsck/census.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/buffer.h"
#include "overlay/store/revisions/snapshots.h"
#include "overlay/store/revisions/versions.h"

#define PATH_DEPTH_MAX 256	   /* of what is shown; it also ends a cycle */
#define AUTOMATIC_ROWS_MAX 5000000 /* read for the snapshots of runs, and again for steps */
#define OWNS_ALL (NODE_OWNS_CONTENT | NODE_OWNS_MODE | NODE_OWNS_TIMES | NODE_OWNS_XATTRS)

static uint64_t hash_node(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct census_node, link)->id);
}

static uint64_t hash_name(uint64_t dir, const char *name)
{
	return checksum(name, strlen(name), dir);
}

static uint64_t hash_entry(const struct table_link *link)
{
	const struct census_entry *entry = container_of(link, const struct census_entry, link);

	return hash_name(entry->dir, entry->name);
}

struct census_node *census_node(const struct census *census, uint64_t id)
{
	struct table_link *l = table_chain(&census->node_table, table_hash_number(id));

	while (l && container_of(l, struct census_node, link)->id != id)
		l = l->next;
	return l ? container_of(l, struct census_node, link) : NULL;
}

struct census_entry *census_entry(const struct census *census, uint64_t dir, const char *name)
{
	for (struct table_link *l = table_chain(&census->entry_table, hash_name(dir, name)); l;
	     l = l->next) {
		struct census_entry *entry = container_of(l, struct census_entry, link);

		if (entry->dir == dir && strcmp(entry->name, name) == 0)
			return entry;
	}
	return NULL;
}

struct census_node *census_add_node(struct census *census, uint64_t id)
{
	if (array_reserve(census->nodes, census->node_capacity, census->node_count + 1) < 0)
		return NULL;

	struct census_node *node = calloc(1, sizeof(*node));
	if (!node)
		return NULL;
	node->id = id;
	table_add(&census->node_table, &node->link);
	census->nodes[census->node_count++] = node;
	census->next_id = MAX(census->next_id, id + 1);
	return node;
}

struct census_entry *census_add_entry(struct census *census, uint64_t dir, const char *name)
{
	size_t size = strlen(name) + 1;

	if (array_reserve(census->entries, census->entry_capacity, census->entry_count + 1) < 0)
		return NULL;

	struct census_entry *entry = calloc(1, sizeof(*entry) + size);
	if (!entry)
		return NULL;
	entry->dir = dir;
	entry->revision = census->revision;
	memcpy(entry->name, name, size);
	table_add(&census->entry_table, &entry->link);
	census->entries[census->entry_count++] = entry;
	return entry;
}

static int load_node(struct bytes key, struct bytes value, void *context)
{
	struct node_row row;

	if (decode_node((struct db_row){ key, value }, &row) < 0 || row.id == 0)
		return census_report(context, NULL, "a node's row is malformed", "dropped");

	struct census_node *node = census_add_node(context, row.id);
	if (!node)
		return -ENOMEM;
	node->value = value;
	node->is_host = row.flags & NODE_HOST;
	node->is_dir = S_ISDIR(row.mode) || (node->is_host && S_ISDIR(row.base.mode));
	return 0;
}

static int load_entry(struct bytes key, struct bytes value, void *context)
{
	struct entry_row row;

	if (decode_entry((struct db_row){ key, value }, &row) < 0 || row.dir == 0 ||
	    (row.child == 0 && row.covered == 0))
		return census_report(context, NULL, "an entry's row is malformed", "dropped");

	struct census_entry *entry = census_add_entry(context, row.dir, row.name);
	if (!entry)
		return -ENOMEM;
	entry->child = row.child;
	entry->covered = row.covered;
	entry->revision = row.revision;
	entry->flags = row.flags;
	return 0;
}

int census_load(struct census *census)
{
	if (table_init(&census->node_table, hash_node) < 0 ||
	    table_init(&census->entry_table, hash_entry) < 0)
		return -ENOMEM;

	int r = version_scan(census->txn, census->revision, TABLE_NODES, load_node, census);
	return r < 0 ? r
		     : version_scan(census->txn, census->revision, TABLE_ENTRIES, load_entry,
				    census);
}

void census_free(struct census *census)
{
	for (size_t i = 0; i < census->node_count; i++)
		free(census->nodes[i]);
	for (size_t i = 0; i < census->entry_count; i++)
		free(census->entries[i]);
	free(census->nodes);
	free(census->entries);
	table_free(&census->node_table);
	table_free(&census->entry_table);
}

void census_count(struct census *census)
{
	for (size_t i = 0; i < census->node_count; i++) {
		struct census_node *node = census->nodes[i];

		node->names = node->covers = 0;
		node->name = node->cover = NULL;
	}
	for (size_t i = 0; i < census->entry_count; i++) {
		struct census_entry *entry = census->entries[i];
		struct census_node *child = census_node(census, entry->child);
		struct census_node *covered = census_node(census, entry->covered);

		if (child && child->names++ == 0)
			child->name = entry;
		if (covered && covered->covers++ == 0)
			covered->cover = entry;
	}
}

void census_found_row(const struct census_node *node, struct node_row *ret)
{
	if (decode_node((struct db_row){ .value = node->value }, ret) < 0) {
		*ret = (struct node_row){ .mode = S_IFDIR | 0755, .ino = node->id };
		ret->flags = node->is_host ? NODE_HOST : OWNS_ALL;
		ret->link_delta = node->is_host ? 0 : 2;
		ret->base.mode = ret->mode;
	}
	ret->id = node->id;
}

static void mend_fields(const struct census_node *node, struct node_row *row)
{
	if (!node->is_dir)
		row->link_delta += (int32_t)(node->names - row->names);
	row->names = node->names;
	row->covers = node->covers;

	if (node->lost_base) {
		row->flags &= ~(uint32_t)NODE_BASE_KEPT;
		row->base_body = 0;
	}
	if (node->lost_xattrs) {
		row->flags &= ~(uint32_t)(node->is_host ? NODE_OWNS_XATTRS : 0);
		row->xattrs = row->base_xattrs = 0;
	}
	if (node->origin) {
		row->origin_dir = node->origin->dir;
		(void)snprintf(row->origin_name, sizeof(row->origin_name), "%s",
			       node->origin->name);
	}
	if ((row->flags & NODE_HOST) && !node->is_host) {
		row->mode = row->flags & NODE_OWNS_MODE ? row->mode : row->base.mode;
		row->flags = OWNS_ALL;
		row->link_delta = node->is_dir ? 2 : (int32_t)node->names;
	}
}

void census_mended_row(const struct census *census, const struct census_node *node,
		       struct node_row *ret)
{
	struct encoding value;

	census_found_row(node, ret);
	mend_fields(node, ret);
	encode_node(&value, ret);
	if (bytes_compare(encoding_bytes(&value), node->value) != 0)
		ret->revision = census->revision;
}

/* Where the way to the root is lost, the path starts with "?". */
static int path_of(const struct census *census, const struct census_entry *entry,
		   struct buffer *path)
{
	const char *names[PATH_DEPTH_MAX];
	bool is_rooted = false;
	size_t depth = 0;

	while (entry && !is_rooted && depth < PATH_DEPTH_MAX) {
		const struct census_node *dir = census_node(census, entry->dir);

		names[depth++] = entry->name;
		is_rooted = entry->dir == ROOT_NODE_ID;
		entry = NULL;
		if (dir)
			entry = dir->name ? dir->name : dir->cover;
	}

	int r = buffer_add_string(path, is_rooted ? "" : "?");
	while (r == 0 && depth > 0)
		r = buffer_printf(path, "/%s", names[--depth]);
	return r;
}

int census_report(struct census *census, const struct census_entry *entry, const char *what,
		  const char *remedy)
{
	scoped_buffer path = { 0 };
	int r = entry ? path_of(census, entry, &path) : 0;

	return r < 0 ? r : fsck_report_add(census->report, path.data, what, remedy);
}

static int count_row(maybe_unused struct bytes key, maybe_unused struct bytes value, void *count)
{
	++*(size_t *)count;
	return 0;
}

int census_choose_snapshots(struct txn *txn, struct revision_list *ret)
{
	scoped_snapshot_index index = { 0 };
	size_t rows = 1;

	int r = snapshot_index_load(txn, &index);
	if (r == 0)
		r = table_scan(txn, TABLE_NODES, count_row, &rows);
	if (r == 0)
		r = table_scan(txn, TABLE_ENTRIES, count_row, &rows);

	for (enum snapshot_kind kind = 0; kind < SNAPSHOT_KINDS; kind++) {
		const struct revision_list *list = &index.of_kind[kind];
		const size_t most =
			kind == SNAPSHOT_NAMED ? SIZE_MAX : AUTOMATIC_ROWS_MAX / rows + 1;

		for (size_t i = list->count - MIN(list->count, most); r == 0 && i < list->count;
		     i++)
			if (!revisions_meet(ret, list->items[i], list->items[i] + 1))
				r = revisions_add(ret, list->items[i]);
	}
	return r;
}
