/*
 * The host's refs need all of its objects. So before the session is shown them, it gets back those
 * that `git gc` inside has removed, and those that lie where it has made a directory of its own.
 */
#include "base/path.h"
#include "base/text.h"
#include "git/base/internal.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/record.h"

static int forget_name(struct entry *entry, void *overlay)
{
	return edit_forget(overlay, entry->dir, entry->name);
}

/* A directory that the session made shows none of what the host has put in its own since. */
static int join_directory(struct overlay *overlay, struct entry *entry)
{
	scoped_buffer path = { 0 };
	struct fingerprint host;
	struct node *removed;

	int r = node_host_path(overlay, entry->dir, &path) ?: path_append(&path, entry->name);
	r = r ?: git_host_stat(AT_FDCWD, path.data, &host) ?: load_covered(overlay, entry, &removed);
	if (r < 0 || !S_ISDIR(host.mode))
		return r;
	if (removed && removed->directory)
		r = edit_visit(overlay, removed, forget_name, overlay);
	if (r < 0)
		return r;
	record_set_covered(overlay, entry, NULL);
	edit_join(overlay, entry, entry->child);
	entry->child->record->base.version = host;
	entry->child->seen = host_file_from_version(overlay->host, &host);
	return 0;
}

static int reveal_entry(struct entry *entry, void *overlay)
{
	struct node *dir = entry->dir, *child = entry->child;

	if (!child) {
		dir->directory->listed = false;
		absorb_later(overlay, dir);
		return forget_name(entry, overlay);
	}
	if (!child->directory)
		return 0;

	int r = node_is_host(child) ? 0 : join_directory(overlay, entry);
	return r == 0 && node_is_host(child) ? edit_visit(overlay, child, reveal_entry, overlay)
					     : r;
}

int objects_reveal(struct overlay *overlay, struct node *root)
{
	static const char *const names[] = { "objects", "lfs" };

	int r = load_entries(overlay, root);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(names); i++) {
		struct entry *entry = entry_find(overlay, root, names[i]);

		if (entry && entry->recorded)
			r = load_child(overlay, entry) ?: reveal_entry(entry, overlay);
	}
	follow_rescans(overlay);
	return r;
}

static int copy_if_small(struct overlay *overlay, struct node *node)
{
	if (!S_ISREG(node_type(node)) || node->seen.version.size > BASE_KEPT_BYTES_MAX)
		return -EFBIG;

	scoped_hold(held, overlay, node);
	scoped_content_lock(overlay, node);
	return copy_up(overlay, node, KEEP_ALL);
}

static bool is_object_file(const struct overlay *overlay, const struct node *node)
{
	const struct entry *dir = node->origin ? node->origin->dir->origin : NULL;
	const struct entry *objects = dir ? dir->dir->origin : NULL;
	scoped_buffer path = { 0 };

	return objects && strcmp(objects->name, "objects") == 0 &&
	       node_host_path(overlay, objects->dir, &path) == 0 &&
	       git_host_is_repository(path.data);
}

/*
 * In place of writing an object that is there already, git touches its file, so that it will not be
 * pruned. The host's git sees none of that, and may have no use for the object.
 */
void objects_keep(struct overlay *overlay, struct node *node)
{
	static const char *const companions[] = { ".idx", ".promisor" };
	char stem[NAME_MAX + 1], name[NAME_MAX + sizeof(".promisor")];

	if (!is_object_file(overlay, node))
		return;

	scoped_hold(dir, overlay, node->origin->dir);
	strcpy(stem, node->origin->name);
	if (copy_if_small(overlay, node) < 0 || !ends_with(stem, ".pack"))
		return;
	stem[strlen(stem) - strlen(".pack")] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		struct node *file;

		(void)snprintf(name, sizeof(name), "%s%s", stem, companions[i]);
		if (follow_child(overlay, dir.node, name, &file) == 0 && file)
			(void)copy_if_small(overlay, file);
	}
}
