/*
 * Walks the session's tree and the base tree together. The list is its own queue: each record in
 * turn is completed, and a record is appended for each name that it holds.
 */
#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "journal/changes/loading.h"
#include "policy/secrets/real.h"

struct paired_directory {
	struct change_list *list;
	struct change *parent;
	const char *host_dir;
	uint64_t base_dir, session_dir; /* 0 where that tree has no directory here */
};

static int add_name(const struct paired_directory *listing, const char *name, uint64_t covered,
		    uint64_t child)
{
	struct change record = { .parent = listing->parent };

	if (!path_is_name(name))
		return -EBADMSG;

	int r = loading_keep_path(listing->list, listing->parent->path, name, &record.path);
	if (r < 0)
		return r;
	record.host_path = record.path;
	if (listing->host_dir != listing->parent->path)
		r = loading_keep_path(listing->list, listing->host_dir, name, &record.host_path);
	if (r < 0)
		return r;

	name = strrchr(record.path, '/') + 1;
	record.before = &(struct change_side){ listing->base_dir, name, covered };
	if (child)
		record.after = (struct change_side){ listing->session_dir, name, child };
	return loading_add_record(listing->list, &record, NULL);
}

/* Gives an entry with neither child nor covered node where there is none that counts. */
static int find_entry(const struct paired_directory *listing, uint64_t dir, const char *name,
		      struct entry_row *ret)
{
	const struct change_source *source = &listing->list->source;
	int r = dir ? store_get_entry(source->store, source->revision, dir, name, ret) : -ENOENT;

	if (r < 0 || (ret->flags & ENTRY_PRESENTED))
		ret->child = ret->covered = 0;
	return r == -ENOENT ? 0 : r;
}

/* Whether the session has edited its copy of a file that the policy keeps out. */
static bool is_edited_copy(const struct paired_directory *listing, const struct entry_row *entry)
{
	const struct change_source *source = &listing->list->source;
	struct node_row copy;

	return entry->flags & ENTRY_SCREENED && entry->child &&
	       store_get_node(source->store, source->revision, entry->child, &copy) == 0 &&
	       S_ISREG(copy.mode) && real_copy_is_edited(copy.atime_ns, copy.mtime_ns);
}

static int visit_session_entry(const struct entry_row *entry, void *context)
{
	const struct paired_directory *listing = context;
	struct entry_row base;

	if (entry->flags & ENTRY_PRESENTED)
		return is_edited_copy(listing, entry)
			       ? add_name(listing, entry->name, 0, entry->child)
			       : 0;
	if (listing->base_dir == listing->session_dir)
		return add_name(listing, entry->name, entry->covered, entry->child);
	if (!entry->child)
		return 0;

	int r = find_entry(listing, listing->base_dir, entry->name, &base);
	return r < 0 ? r : add_name(listing, entry->name, base.covered, entry->child);
}

/* The names of a removed directory that did not come back in one made in its place. */
static int visit_base_entry(const struct entry_row *entry, void *context)
{
	const struct paired_directory *listing = context;
	struct entry_row session;

	/* A file of which the session had only a copy goes with its directory, and never alone. */
	const bool goes = entry->flags & ENTRY_SCREENED && !listing->session_dir;
	if ((entry->flags & ENTRY_PRESENTED && !goes) || !entry->covered)
		return 0;

	int r = find_entry(listing, listing->session_dir, entry->name, &session);
	return r < 0 || session.child ? r : add_name(listing, entry->name, entry->covered, 0);
}

static bool directory_left(const struct change *change)
{
	return S_ISDIR(change->before->mode) && change->before->names > 0 &&
	       change->before->node != change->after.node;
}

static bool directory_arrived(const struct change *change)
{
	return S_ISDIR(change->after.mode) && (change->after.flags & NODE_HOST) &&
	       change->before->node != change->after.node;
}

static int add_contents(struct change_list *list, struct change *change)
{
	const struct change_source *source = &list->source;
	struct paired_directory listing = { list, change, change->host_path };
	int r = 0;

	if (S_ISDIR(change->after.mode))
		listing.session_dir = change->after.node;
	if (directory_arrived(change)) {
		listing.base_dir = change->after.node;
		listing.host_dir = change->after.origin;
	} else if (S_ISDIR(change->before->mode) && !directory_left(change)) {
		listing.base_dir = change->before->node;
	}

	if (listing.session_dir)
		r = store_list_entries(source->store, source->revision, listing.session_dir,
				       visit_session_entry, &listing);
	if (r == 0 && listing.base_dir && listing.base_dir != listing.session_dir)
		r = store_list_entries(source->store, source->revision, listing.base_dir,
				       visit_base_entry, &listing);
	return r;
}

/* A directory that moved is compared with itself, not with what shares a name with it. */
static int split_off_deletion(struct change_list *list, struct change *change)
{
	struct change record = *change, *deletion;

	record.after = (struct change_side){ 0 };
	change->before = &loading_no_side;

	int r = loading_add_record(list, &record, &deletion);
	return r < 0 ? r : loading_tie(list, change, deletion);
}

static int complete_record(struct change_list *list, struct change *change)
{
	int r = loading_read_sides(list, change);

	if (r == 0 && change->before->node && change->after.node &&
	    (directory_left(change) || directory_arrived(change)))
		r = split_off_deletion(list, change);
	if (r == 0)
		r = loading_classify(list, change);
	return r < 0 ? r : add_contents(list, change);
}

static int add_root(struct change_list *list)
{
	const struct change_side side = { .name = "", .node = ROOT_NODE_ID };
	struct change root = { .path = "/", .before = &side, .after = side };
	struct node_row row;
	int r = store_get_node(list->source.store, list->source.revision, ROOT_NODE_ID, &row);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	root.host_path = root.path;
	return loading_add_record(list, &root, NULL);
}

int loading_explain(struct error *err, int code, const char *path)
{
	if (code == -E2BIG) {
		error_because(err, "paths_too_long");
		return error_set(err, code, "their paths take more than %zu MiB, at '%.200s'",
				 CHANGES_PATH_BYTES_MAX >> 20, path);
	}
	if (code == -EBADMSG) {
		error_because(err, "changes_damaged");
		return error_set(err, code, "the layer is damaged at '%s'", path);
	}
	return error_set(err, code, "read '%s': %m", path);
}

int loading_pair_trees(struct change_list *list, struct error *err)
{
	int r = add_root(list);

	if (r < 0)
		return loading_explain(err, r, "/");
	for (size_t i = 0; i < list->count; i++) {
		r = complete_record(list, list->records[i]);
		if (r < 0)
			return loading_explain(err, r, list->records[i]->path);
	}
	return 0;
}
