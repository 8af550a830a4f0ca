#include "overlay/amend/past.h"

#include <string.h>

#include "base/array.h"
#include "base/string_list.h"

static uint64_t hash_key(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct past_key, link)->id);
}

static struct past_node *find_node(const struct past *past, uint64_t id)
{
	for (struct table_link *l = table_chain(&past->by_id, table_hash_number(id)); l;
	     l = l->next)
		if (container_of(l, struct past_key, link)->id == id)
			return container_of(l, struct past_key, link)->node;
	return NULL;
}

static void set_id(struct past *past, struct past_node *node, enum moment moment, uint64_t id)
{
	if (node->keys[moment].id)
		table_remove(&past->by_id, &node->keys[moment].link);
	node->keys[moment] = (struct past_key){ .id = id, .node = node };
	if (id)
		table_add(&past->by_id, &node->keys[moment].link);
}

static int read_row(const struct past *past, enum moment moment, uint64_t id, struct node_row *ret)
{
	return store_get_node(past->amending->overlay->config.store, past->revisions[moment], id,
			      ret);
}

/* Fills a zeroed entry if there is such a row. Directory 0 has none. */
static int read_entry(const struct past *past, enum moment moment, uint64_t dir, const char *name,
		      struct entry_row *ret)
{
	int r = dir ? store_get_entry(past->amending->overlay->config.store,
				      past->revisions[moment], dir, name, ret)
		    : 0;

	if (r == -ENOENT)
		*ret = (struct entry_row){ 0 };
	return r == -ENOENT ? 0 : r;
}

/*
 * Gives a host node the id that it had at a moment when its own had no row: the file may have lost
 * its row in between, and got another. Its directory is known by then, unless it is hard-linked.
 */
static int find_other_id(struct past *past, struct past_node *node, enum moment moment,
			 const struct node_row *row)
{
	const struct past_node *dir =
		row->flags & NODE_HOST ? find_node(past, row->origin_dir) : NULL;
	struct entry_row entry = { 0 };
	struct node_row other;

	int r = dir ? read_entry(past, moment, dir->keys[moment].id, row->origin_name, &entry) : 0;
	if (r < 0 || !entry.covered || find_node(past, entry.covered))
		return r;
	r = read_row(past, !moment, entry.covered, &other);
	if (r != -ENOENT)
		return r;
	r = read_row(past, moment, entry.covered, &other);
	if (r == 0 && (other.mode & S_IFMT) == node->type)
		set_id(past, node, moment, entry.covered);
	return r;
}

static int add_node(struct past *past, enum moment moment, const struct node_row *row,
		    struct past_node **ret)
{
	struct node_row other;

	if (array_reserve(past->nodes, past->node_capacity, past->node_count + 1) < 0 ||
	    !(*ret = calloc(1, sizeof(**ret))))
		return -ENOMEM;
	past->nodes[past->node_count++] = *ret;
	(*ret)->type = row->mode & S_IFMT;
	set_id(past, *ret, moment, row->id);

	int r = past->revisions[BEFORE] == past->revisions[AFTER]
			? 0
			: read_row(past, !moment, row->id, &other);
	if (r == 0)
		set_id(past, *ret, !moment, row->id);
	else if (r == -ENOENT)
		r = find_other_id(past, *ret, !moment, row);
	(*ret)->base_id = (*ret)->keys[BEFORE].id;
	return r;
}

/* Adds a node that is not known yet, after the directories that its origin lies in. */
static int get_node(struct past *past, enum moment moment, uint64_t id, struct past_node **ret)
{
	scoped_free uint64_t *below = NULL;
	size_t depth = 0, capacity = 0;
	struct node_row row;

	*ret = NULL;
	while (id && !(*ret = find_node(past, id))) {
		int r = read_row(past, moment, id, &row);
		if (r < 0 || depth == ORIGIN_DEPTH_MAX)
			return r == 0 || r == -ENOENT ? -EBADMSG : r;

		if (row.origin_dir && (row.flags & NODE_HOST) && !find_node(past, row.origin_dir)) {
			if (array_reserve(below, capacity, depth + 1) < 0)
				return -ENOMEM;
			below[depth++] = id;
			id = row.origin_dir;
			continue;
		}
		r = add_node(past, moment, &row, ret);
		if (r < 0 || depth == 0)
			return r;
		id = below[--depth];
	}
	return 0;
}

/* ---- From items ---- */

static int compare_items(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	if (x->then.dir != y->then.dir)
		return x->then.dir < y->then.dir ? -1 : 1;
	if (x->then.dir == 0)
		return x->action != y->action ? (int)x->action - (int)y->action
					      : strcmp(x->path, y->path);
	return strcmp(x->then.name, y->then.name);
}

static const struct item *find_item(const struct past *past, const struct entry_row *entry)
{
	const struct item key = { .then = { .dir = entry->dir, .name = entry->name } };

	if (!entry->dir)
		return NULL;
	if (past->solitary || past->amending->item_count == 0)
		return past->solitary;
	return bsearch(&key, past->amending->items, past->amending->item_count, sizeof(key),
		       compare_items);
}

/* A directory that was removed and made again became one with the host's, and stays so. */
static int rejoin(const struct past *past, struct past_name *name)
{
	struct past_node *made = name->child[BEFORE], *removed = name->covered[BEFORE];
	struct node_row made_row, removed_row;

	if (!made || !removed || !S_ISDIR(made->type) || !S_ISDIR(removed->type))
		return 0;

	int r = read_row(past, BEFORE, made->keys[BEFORE].id, &made_row)
			?: read_row(past, BEFORE, removed->keys[BEFORE].id, &removed_row);
	if (r < 0 || (made_row.flags & NODE_HOST) || removed_row.names > 0)
		return r;
	made->base_id = removed_row.id;
	removed->is_walked = true;
	name->covered[BEFORE] = name->covered[AFTER] = made;
	return 0;
}

static int apply_item(struct past *past, struct past_name *name)
{
	const struct item *item = name->item;
	struct past_node *child = name->child[BEFORE], *covered = name->covered[BEFORE];
	const bool dir_went = name->dir != past->nodes[0] && !name->dir->name[AFTER];

	name->child[AFTER] = child;
	name->covered[AFTER] = covered;
	if (!item) {
		if (dir_went && !name->dir->origin[BEFORE] && !covered)
			name->child[AFTER] = NULL;
		return 0;
	}
	if (amend_action_drops(item->action)) {
		name->child[AFTER] = covered;
		name->was_left_alone = true;
		if (covered)
			set_id(past, covered, AFTER, 0);
		return 0;
	}
	if (child)
		child->item = item;
	if (amend_action_settles(item->action))
		name->covered[AFTER] = child;
	return item->action == AMEND_REWRITE ? 0 : rejoin(past, name);
}

/* In a rejoined directory, the made one's entry has the child and the removed one's the cover. */
static int read_amended(struct past *past, struct past_name *name)
{
	const struct past_node *dir = name->dir;
	struct entry_row own = { 0 }, base = { 0 };

	int r = read_entry(past, BEFORE, dir->keys[BEFORE].id, name->name, &own);
	if (r == 0 && dir->base_id != dir->keys[BEFORE].id)
		r = read_entry(past, BEFORE, dir->base_id, name->name, &base);
	if (r < 0 || (own.flags & ENTRY_PRESENTED)) {
		const struct item *item = r < 0 ? NULL : find_item(past, &own);

		name->dropped_copy = item && amend_action_drops(item->action);
		return r;
	}

	name->item = find_item(past, &own) ?: find_item(past, &base);
	name->cover_item = find_item(past, &base) ?: name->item;
	return get_node(past, BEFORE, own.covered ?: base.covered, &name->covered[BEFORE])
		       ?: get_node(past, BEFORE, own.child, &name->child[BEFORE])
		       ?: apply_item(past, name);
}

/* ---- From two revisions ---- */

/*
 * With no row, a name held the host's file: unless its directory was not there or showed none of
 * those, or that file had become the session's own. 1, 0 or an errno.
 */
static int held_hosts_file(const struct past *past, const struct past_name *name,
			   enum moment moment)
{
	const struct past_node *dir = name->dir, *file = name->covered[!moment];
	struct node_row row;

	if (!file || (dir != past->nodes[0] && !dir->origin[moment] && !dir->keys[moment].id))
		return 0;

	int r = past_read_row(past, dir, moment, &row);
	if (r < 0 || (row.flags & (NODE_HOST | NODE_OWNS_CONTENT)) != NODE_HOST)
		return r;
	if (!file->keys[moment].id)
		return 1;
	return past_read_row(past, file, moment, &row) ?: (row.flags & NODE_HOST) != 0;
}

static int read_both(struct past *past, struct past_name *name)
{
	struct entry_row rows[2] = { 0 };

	for (enum moment m = BEFORE; m <= AFTER; m++) {
		int r = read_entry(past, m, name->dir->keys[m].id, name->name, &rows[m]);
		if (r < 0 || (rows[m].flags & ENTRY_PRESENTED))
			return r;
	}
	for (enum moment m = BEFORE; m <= AFTER; m++) {
		int r = get_node(past, m, rows[m].covered, &name->covered[m])
				?: get_node(past, m, rows[m].child, &name->child[m]);
		if (r < 0)
			return r;
	}

	for (enum moment m = BEFORE; m <= AFTER; m++) {
		const int r = rows[m].dir ? 0 : held_hosts_file(past, name, m);

		if (r < 0)
			return r;
		if (r > 0)
			name->child[m] = name->covered[m] = name->covered[!m];
	}
	name->was_left_alone = !rows[AFTER].dir;
	return 0;
}

/* ---- The walk ---- */

static int add_name(struct past *past, struct past_node *dir, const char *text)
{
	struct past_name *name;

	if (array_reserve(past->names, past->name_capacity, past->name_count + 1) < 0 ||
	    !(name = calloc(1, sizeof(*name) + strlen(text) + 1)))
		return -ENOMEM;
	past->names[past->name_count++] = name;
	name->dir = dir;
	strcpy(name->name, text);

	int r = past->amending->head.later ? read_both(past, name) : read_amended(past, name);
	for (enum moment m = BEFORE; m <= AFTER; m++) {
		struct past_node *child = name->child[m], *covered = name->covered[m];

		if (child && (!child->name[m] || child == covered))
			child->name[m] = name;
		if (covered && (!covered->origin[m] || child == covered))
			covered->origin[m] = name;
	}
	return r;
}

struct gathering {
	const struct past *past;
	struct past_node *dir;
	struct string_list *names;
};

static int gather_name(const struct entry_row *entry, void *context)
{
	const struct gathering *gathering = context;

	if (!items_is_solitary(gathering->past->amending, entry->child, entry->covered))
		return string_list_add(gathering->names, entry->name) ? 0 : -ENOMEM;
	gathering->dir->has_solitary = true;
	return 0;
}

static int gather_names(struct gathering *gathering, enum moment moment, uint64_t id)
{
	const struct past *past = gathering->past;

	return id ? store_list_entries(past->amending->overlay->config.store,
				       past->revisions[moment], id, gather_name, gathering)
		  : 0;
}

static int walk_directory(struct past *past, struct past_node *dir)
{
	const uint64_t id = dir ? dir->keys[BEFORE].id : 0;
	scoped_string_list names = { 0 };
	struct gathering gathering = { past, dir, &names };

	if (!dir || !S_ISDIR(dir->type) || dir->is_walked)
		return 0;
	dir->is_walked = true;

	int r = gather_names(&gathering, BEFORE, id);
	if (r == 0 && past->amending->head.later)
		r = gather_names(&gathering, AFTER, dir->keys[AFTER].id);
	else if (r == 0 && dir->base_id != id)
		r = gather_names(&gathering, BEFORE, dir->base_id);
	if (r < 0)
		return r;

	string_list_sort_unique(&names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		r = add_name(past, dir, names.items[i]);
	return r;
}

int past_load(struct past *past, struct amending *amending)
{
	const struct amend_head *head = &amending->head;
	struct past_node *root;
	struct node_row row;

	*past = (struct past){ amending, { head->revision, head->later ?: head->revision } };
	if (amending->item_count > 1)
		qsort(amending->items, amending->item_count, sizeof(struct item), compare_items);
	if (table_init(&past->by_id, hash_key) < 0)
		return -ENOMEM;

	enum moment moment = BEFORE;
	int r = read_row(past, moment, ROOT_NODE_ID, &row);
	if (r == -ENOENT)
		r = read_row(past, moment = AFTER, ROOT_NODE_ID, &row);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	r = add_node(past, moment, &row, &root) ?: walk_directory(past, root);
	for (size_t i = 0; r == 0 && i < past->name_count; i++)
		for (enum moment m = BEFORE; r == 0 && m <= AFTER; m++)
			r = walk_directory(past, past->names[i]->child[m])
				    ?: walk_directory(past, past->names[i]->covered[m]);
	return r;
}

static void shorten(struct past *past, size_t node_count, size_t name_count)
{
	while (past->node_count > node_count) {
		struct past_node *node = past->nodes[--past->node_count];

		set_id(past, node, BEFORE, 0);
		set_id(past, node, AFTER, 0);
		free(node);
	}
	while (past->name_count > name_count)
		free(past->names[--past->name_count]);
}

int past_visit_solitary(struct past *past, const struct item *item,
			int (*visit)(void *context, const struct past_name *name), void *context)
{
	const size_t node_count = past->node_count, name_count = past->name_count;
	struct past_node *dir = find_node(past, item->then.dir);

	if (!dir || !dir->has_solitary)
		return 0;
	past->solitary = item;

	int r = add_name(past, dir, item->then.name) ?: visit(context, past->names[name_count]);
	past->solitary = NULL;
	shorten(past, node_count, name_count);
	return r;
}

void past_free(struct past *past)
{
	shorten(past, 0, 0);
	free(past->nodes);
	free(past->names);
	table_free(&past->by_id);
}

/* ---- Questions ---- */

static const struct past_name *name_above(const struct past_name *name, enum moment moment)
{
	const struct past_node *dir = name->dir;

	return dir->name[moment] ?: dir->name[!moment] ?: dir->origin[moment] ?: dir->origin[!moment];
}

int past_path(const struct past_name *name, enum moment moment, struct buffer *path)
{
	size_t size = 0, depth = 0;

	for (const struct past_name *at = name; at; at = name_above(at, moment)) {
		if (++depth == ORIGIN_DEPTH_MAX)
			return -EBADMSG;
		size += 1 + strlen(at->name);
	}
	if (!buffer_extend(path, size))
		return -ENOMEM;
	for (const struct past_name *at = name; at; at = name_above(at, moment)) {
		const size_t length = strlen(at->name);

		size -= 1 + length;
		path->data[size] = '/';
		memcpy(path->data + size + 1, at->name, length);
	}
	return 0;
}

int past_read_row(const struct past *past, const struct past_node *node, enum moment moment,
		  struct node_row *ret)
{
	const bool has_row = node->keys[moment].id;
	const enum moment known = has_row ? moment : !moment;

	int r = read_row(past, known, node->keys[known].id, ret);
	if (r < 0 || has_row)
		return r == -ENOENT ? -EBADMSG : r;
	ret->flags &= NODE_HOST | NODE_BASE_KEPT;
	ret->body = ret->xattrs = 0;
	ret->moved_ns = 0;
	return 0;
}

/* A base that one moment did not keep, the other may have. */
static int find_base_body(const struct past *past, const struct past_node *node, enum moment moment,
			  const struct node_row *row, struct past_state *state)
{
	struct node_row other;

	if (!(row->flags & NODE_BASE_KEPT)) {
		int r = past_read_row(past, node, !moment, &other);
		if (r < 0 || !fingerprint_same_content(&other.base, &row->base))
			return r;
		row = &other;
	}
	state->has_body = row->flags & NODE_BASE_KEPT;
	state->body = row->base_body;
	return 0;
}

int past_read_state(const struct past *past, const struct past_node *node, enum moment moment,
		    struct past_state *ret)
{
	struct node_row row;

	int r = past_read_row(past, node, moment, &row);
	if (r < 0)
		return r;

	const bool owns_owner = row.flags & NODE_OWNS_OWNER;
	*ret = (struct past_state){
		.flags = row.flags,
		.mode = row.flags & NODE_OWNS_MODE ? row.mode : row.base.mode,
		.uid = owns_owner ? row.uid : row.base.uid,
		.gid = owns_owner ? row.gid : row.base.gid,
		.xattrs = row.flags & NODE_OWNS_XATTRS ? row.xattrs : row.base_xattrs,
		.base = row.base,
	};
	if (!(row.flags & NODE_OWNS_CONTENT))
		return find_base_body(past, node, moment, &row, ret);
	ret->has_body = true;
	ret->body = row.body;
	ret->is_edited = !(row.flags & NODE_BASE_KEPT) || row.body != row.base_body;
	return 0;
}
