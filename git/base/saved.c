#include "base/path.h"
#include "git/base/internal.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"

static int find_bases(struct overlay *overlay, struct node **ret)
{
	return edit_find(overlay, overlay->root, BASE_PARENT, ret)
		       ?: edit_find(overlay, *ret, BASE_DIRECTORY, ret);
}

static int find_directory(struct git_base *base, struct node **ret)
{
	return find_bases(base->overlay, ret)
		       ?: edit_find(base->overlay, *ret, base_name_of(base->tree).text, ret);
}

static int make_bases(struct overlay *overlay, struct node **ret)
{
	struct node *parent;

	int r = find_bases(overlay, ret);
	if (r < 0 || *ret)
		return r;
	r = follow_child(overlay, overlay->root, BASE_PARENT, &parent);
	if (r < 0 || !parent || !parent->directory)
		return r ?: -ENOENT;

	r = edit_make(overlay, parent, BASE_DIRECTORY, S_IFDIR | 0700, NULL, EDIT_SESSION, ret);
	if (r == 0)
		entry_find(overlay, parent, BASE_DIRECTORY)->presented = true;
	return r;
}

static int make_directory(struct git_base *base, struct node **ret)
{
	struct node *bases;

	int r = find_directory(base, ret);
	if (r < 0 || *ret)
		return r;
	return make_bases(base->overlay, &bases)
		       ?: edit_make(base->overlay, bases, base_name_of(base->tree).text,
				    S_IFDIR | 0700, NULL, EDIT_SESSION, ret);
}

static int write_file(struct git_base *base, const char *name, struct body *body)
{
	struct node *dir;

	return make_directory(base, &dir)
		       ?: edit_make(base->overlay, dir, name, S_IFREG | 0600, body, EDIT_SESSION,
				    NULL);
}

static int load_files(struct git_base *base, struct node *dir)
{
	struct node *index, *copies, *sparse;

	int r = edit_find(base->overlay, dir, "index", &index)
			?: edit_find(base->overlay, dir, "files", &copies) ?: edit_find(base->overlay, dir, "sparse", &sparse);
	if (r < 0)
		return r;
	base->files.is_sparse = sparse;
	return index && copies ? base_files_open(base, index->record->body, copies) : -ENODATA;
}

int saved_load(struct git_base *base)
{
	struct node *dir, *record;
	scoped_buffer bytes = { 0 };

	base_files_close(base);
	base->has_record = base->knows_nested = false;

	int r = find_directory(base, &dir) ?: edit_find(base->overlay, dir, "record", &record);
	base->record = (struct base_record){ 0 };
	if (r < 0 || !record)
		return r;
	r = body_read_all(record->record->body, 2 * sizeof(base->record), &bytes)
		    ?: base_record_decode(&bytes, &base->record);
	if (r == 0 && base->record.holds)
		r = load_files(base, dir);
	base->has_record = r == 0;

	/* A repair has dropped the hold's files. The pin is still set, so they are taken anew. */
	return r == -ENODATA ? 0 : r;
}

/* It is small, and a session that is out of space must still be able to end its hold. */
int saved_set_record(struct git_base *base, const struct base_record *record)
{
	struct store *store = base->overlay->config.store;
	struct base_record named = *record;
	scoped_buffer bytes = { 0 };
	scoped_body *body = NULL;

	(void)snprintf(named.tree, sizeof(named.tree), "%s", base->tree);
	store_waive_limits(store);
	int r = base_record_encode(&named, &bytes)
			?: body_from_bytes(store, bytes.data, bytes.size, &body);
	store_restore_limits(store);

	r = r ?: write_file(base, "record", body);
	if (r < 0)
		return r;
	base->record = named;
	base->has_record = true;
	return 0;
}

int saved_start_hold(struct git_base *base, struct body *index, struct node **ret_copies)
{
	struct node *dir;

	int r = write_file(base, "index", index) ?: find_directory(base, &dir);
	return r
		       ?: edit_make(base->overlay, dir, "files", S_IFDIR | 0700, NULL, EDIT_SESSION,
				    ret_copies);
}

int saved_mark_sparse(struct git_base *base)
{
	return write_file(base, "sparse", NULL);
}

int saved_drop_hold(struct git_base *base)
{
	static const char *const names[] = { "index", "files", "sparse", "discards" };
	struct node *dir;

	int r = find_directory(base, &dir);
	for (size_t i = 0; r == 0 && dir && i < ARRAY_SIZE(names); i++)
		r = edit_forget(base->overlay, dir, names[i]);
	return r;
}

int saved_add_discards(struct git_base *base)
{
	struct overlay *overlay = base->overlay;
	scoped_buffer paths = base->discards;
	scoped_body *body = NULL;
	struct node *dir, *old;

	base->discards = (struct buffer){ 0 };
	if (paths.size == 0)
		return 0;
	int r = find_directory(base, &dir) ?: edit_find(overlay, dir, "discards", &old);
	if (r == 0 && old)
		r = body_read_all(old->record->body, GIT_FILE_BYTES_MAX, &paths);
	r = r ?: body_from_bytes(overlay->config.store, paths.data, paths.size, &body);
	return r ?: write_file(base, "discards", body);
}

static int gather_name(const struct entry_row *entry, void *names)
{
	return string_list_add(names, entry->name) ? 0 : -ENOMEM;
}

static int restore_directory(struct overlay *overlay, uint64_t revision, uint64_t id,
			     struct node *dir);

static int restore_name(struct overlay *overlay, uint64_t revision, uint64_t dir_id,
			struct node *dir, const char *name)
{
	struct store *store = overlay->config.store;
	scoped_body *body = NULL;
	struct entry_row entry;
	struct node_row row;
	struct node *node;

	int r = store_get_entry(store, revision, dir_id, name, &entry)
		?: store_get_node(store, revision, entry.child, &row)
		?: body_open(store, row.body, &body)
		?: edit_make(overlay, dir, name, row.mode, body, EDIT_SESSION, &node);
	if (r < 0)
		return r;
	node->record->atime_ns = row.atime_ns;
	node->record->mtime_ns = row.mtime_ns;
	return node->directory ? restore_directory(overlay, revision, row.id, node) : 0;
}

static int restore_directory(struct overlay *overlay, uint64_t revision, uint64_t id,
			     struct node *dir)
{
	scoped_string_list names = { 0 };

	int r = store_list_entries(overlay->config.store, revision, id, gather_name, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		r = restore_name(overlay, revision, id, dir, names.items[i]);
	return r;
}

int saved_restore(struct git_base *base, uint64_t revision)
{
	struct node *dir;
	uint64_t id;

	int r = base_directory_find(base->overlay->config.store, revision, base->tree, &id)
			?: make_directory(base, &dir);
	if (r < 0)
		return r;
	base_files_close(base);
	r = saved_drop_hold(base) ?: restore_directory(base->overlay, revision, id, dir);
	return saved_load(base) ?: r;
}

/* ---- The repository ---- */

struct restoring {
	struct overlay *overlay;
	uint64_t revision;
	struct buffer path; /* in the repository */
};

static int restore_state(struct restoring *restoring, uint64_t id, struct node *dir);

static int restore_side(struct restoring *restoring, uint64_t id, struct node *dir,
			const char *name, enum edit_side side)
{
	struct overlay *overlay = restoring->overlay;
	scoped_body *body = NULL;
	struct node_row row;
	struct node *node;

	int r = store_get_node(overlay->config.store, restoring->revision, id, &row)
			?: body_open(overlay->config.store,
				     side == EDIT_BASE ? row.base_body : row.body, &body);
	if (r < 0)
		return r;

	const mode_t mode = row.flags & NODE_OWNS_MODE ? row.mode : row.base.mode;
	r = edit_make(overlay, dir, name, mode, body, side, &node);
	if (r == 0 && side == EDIT_BASE && row.body == row.base_body)
		node->record->base.version = row.base;
	return r == 0 && node->directory ? restore_state(restoring, id, node) : r;
}

static int restore_state_entry(struct restoring *restoring, uint64_t id, struct node *dir,
			       const char *name)
{
	struct overlay *overlay = restoring->overlay;
	const enum git_role role = git_role_of(restoring->path.data);
	struct entry_row entry = { 0 };
	struct node_row child = { 0 };
	struct node *now;

	if (!replica_takes(role) && role != GIT_WORKTREE)
		return 0;
	int r = store_get_entry(overlay->config.store, restoring->revision, id, name, &entry);
	if (r == 0 && entry.child)
		r = store_get_node(overlay->config.store, restoring->revision, entry.child, &child);
	r = (r == -ENOENT ? 0 : r) ?: edit_find(overlay, dir, name, &now);
	if (r < 0)
		return r;
	if (S_ISDIR(child.mode) && now && now->directory &&
	    (entry.child == entry.covered) == entry_is_in_place(entry_find(overlay, dir, name)))
		return restore_state(restoring, entry.child, now);
	if (role == GIT_WORKTREE)
		return 0;

	r = edit_forget(overlay, dir, name);
	if (r == 0 && entry.covered)
		r = restore_side(restoring, entry.covered, dir, name, EDIT_BASE);
	if (r < 0 || (entry.child == entry.covered && child.body == child.base_body))
		return r;
	r = edit_put(overlay, dir, name, -1, EDIT_SESSION);
	return r == 0 && entry.child ? restore_side(restoring, entry.child, dir, name, EDIT_SESSION)
				     : r;
}

static int gather_present(struct entry *entry, void *names)
{
	return string_list_add(names, entry->name) ? 0 : -ENOMEM;
}

static int restore_state(struct restoring *restoring, uint64_t id, struct node *dir)
{
	const size_t length = restoring->path.size;
	scoped_string_list names = { 0 };

	int r = store_list_entries(restoring->overlay->config.store, restoring->revision, id,
				   gather_name, &names)
			?: edit_visit(restoring->overlay, dir, gather_present, &names);
	string_list_sort_unique(&names);
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		r = path_append(&restoring->path, names.items[i])
			    ?: restore_state_entry(restoring, id, dir, names.items[i]);
		buffer_truncate(&restoring->path, length);
	}
	return r;
}

int saved_restore_state(struct git_base *base, struct node *root, uint64_t revision)
{
	struct restoring restoring = { base->overlay, revision };
	struct entry_row entry = { .child = ROOT_NODE_ID };
	scoped_buffer path = { 0 };
	char *rest = NULL;

	int r = node_host_path(base->overlay, root, &path);
	for (char *name = r == 0 ? strtok_r(path.data, "/", &rest) : NULL; r == 0 && name;
	     name = strtok_r(NULL, "/", &rest))
		r = store_get_entry(base->overlay->config.store, revision, entry.child, name,
				    &entry);
	r = r ?: pin_repository(base->overlay, root) ?: restore_state(&restoring, entry.child, root);
	buffer_free(&restoring.path);
	return r;
}
