/*
 * An amendment changes the session's files with no request, and so with no event. Its events are
 * the difference between two listings of the directories that programs watch, or watch a file in.
 */
#include <string.h>

#include "base/array.h"
#include "overlay/events.h"
#include "overlay/host/event_queue.h"
#include "overlay/host/follow.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/stat.h"

struct watched_name {
	char *name;
	uint64_t node_id;
	mode_t mode;
	int64_t size, mtime_ns;
};

struct watched_listing {
	struct watched_name *names; /* sorted */
	size_t count, capacity;
};

struct watched_names {
	struct node_list dirs;
	struct watched_listing *listings; /* one for each */
};

static void listing_free(struct watched_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->names[i].name);
	free(listing->names);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct watched_name *)a)->name,
		      ((const struct watched_name *)b)->name);
}

static void add_name(struct overlay *overlay, struct place *place, const struct entry *entry,
		     struct watched_listing *listing)
{
	scoped_free char *name = strdup(entry->name);
	struct node *dir = entry->dir, *node;
	struct stat st;

	if (!name || follow_child(overlay, dir, name, &node) < 0 || !node ||
	    guard_hides(overlay, place, name, entry_find(overlay, dir, name)) ||
	    array_reserve(listing->names, listing->capacity, listing->count + 1) < 0)
		return;
	node_stat(overlay, node, &st);
	listing->names[listing->count++] =
		(struct watched_name){ take_ptr(name), node->id, st.st_mode, st.st_size,
				       timespec_to_ns(st.st_mtim) };
}

/* What cannot be listed only costs a watcher its event. */
static void list(struct overlay *overlay, struct node *dir, struct watched_listing *listing)
{
	scoped_place place = { 0 };

	if (node_links(overlay, dir) == 0 || follow_directory(overlay, dir) < 0 ||
	    follow_listing(overlay, dir) < 0 || place_init(overlay, dir, &place) < 0)
		return;
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry_is_visible(entry))
			add_name(overlay, &place, entry, listing);
	}
	if (listing->count > 1)
		qsort(listing->names, listing->count, sizeof(*listing->names), compare_names);
}

static bool holds_watched(const struct node *dir, const struct ino_set *watched)
{
	for (size_t slot = 0; slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry && entry->child && ino_set_has(watched, entry->child->ino))
			return true;
	}
	return false;
}

struct watched_search {
	const struct ino_set *watched;
	struct node_list *dirs;
};

/* The tree stays locked for the listings, so none may wait for a remote filesystem. */
static void add_if_watched(maybe_unused struct overlay *overlay, struct node *node, void *context)
{
	const struct watched_search *search = context;

	if (node->directory && node->mount_kind != MOUNT_REMOTE &&
	    (ino_set_has(search->watched, node->ino) || holds_watched(node, search->watched)))
		(void)node_list_add(search->dirs, node);
}

struct watched_names *overlay_list_watched(struct overlay *overlay, const struct ino_set *watched)
{
	struct watched_names *names = watched->count > 0 ? malloc(sizeof(*names)) : NULL;

	if (!names)
		return NULL;

	scoped_atomic_tree(overlay);
	*names = (struct watched_names){ .dirs = { overlay } };
	nodes_visit(overlay, add_if_watched, &(struct watched_search){ watched, &names->dirs });
	names->listings = calloc(names->dirs.count + 1, sizeof(*names->listings));
	for (size_t i = 0; names->listings && i < names->dirs.count; i++)
		list(overlay, names->dirs.nodes[i], &names->listings[i]);
	return names;
}

/* Either may be NULL. */
static void tell_of_name(struct overlay *overlay, struct node *dir,
			 const struct watched_name *before, const struct watched_name *now)
{
	struct node *old = before ? node_find(overlay, before->node_id) : NULL;
	struct node *lost = old && !old->names ? old : NULL;

	if (before && (!now || lost || (before->mode ^ now->mode) & S_IFMT)) {
		event_queue_add_own(overlay, (struct host_event){ HOST_EVENT_REMOVE,
								  S_ISDIR(before->mode),
								  { dir, lost, before->name } });
		before = NULL;
	}
	if (!now)
		return;

	const bool is_directory = S_ISDIR(now->mode);
	const struct event_name at = { dir, NULL, now->name };
	if (!before)
		event_queue_add_own(overlay,
				    (struct host_event){ HOST_EVENT_MAKE, is_directory, at });
	else if (before->mode != now->mode)
		event_queue_add_own(overlay,
				    (struct host_event){ HOST_EVENT_ATTRIBUTES, is_directory, at });
	if (S_ISREG(now->mode) &&
	    (!before || before->size != now->size || before->mtime_ns != now->mtime_ns)) {
		event_queue_add_own(overlay, (struct host_event){ HOST_EVENT_WRITE, false, at });
		event_queue_add_own(overlay, (struct host_event){ HOST_EVENT_CLOSE, false, at });
	}
}

static void tell_of_directory(struct overlay *overlay, struct node *dir,
			      const struct watched_listing *before)
{
	scoped(listing_free) struct watched_listing now = { 0 };

	list(overlay, dir, &now);
	for (size_t b = 0, n = 0; b < before->count || n < now.count;) {
		const struct watched_name *old = b < before->count ? &before->names[b] : NULL;
		const struct watched_name *new = n < now.count ? &now.names[n] : NULL;
		const int order = old && new ? compare_names(old, new) : 0;

		old = order <= 0 ? old : NULL;
		new = order >= 0 ? new : NULL;
		tell_of_name(overlay, dir, old, new);
		b += old != NULL;
		n += new != NULL;
	}
}

/* A directory's removal ends its watch, so those that are gone are emptied first. */
void overlay_tell_watchers(struct overlay *overlay, struct watched_names *names)
{
	if (!names)
		return;

	scoped_atomic_tree(overlay);
	for (int gone = 1; names->listings && gone >= 0; gone--)
		for (size_t i = 0; i < names->dirs.count; i++)
			if ((node_links(overlay, names->dirs.nodes[i]) == 0) == gone)
				tell_of_directory(overlay, names->dirs.nodes[i],
						  &names->listings[i]);
	event_queue_announce(overlay);

	for (size_t i = 0; names->listings && i < names->dirs.count; i++)
		listing_free(&names->listings[i]);
	free(names->listings);
	node_list_free(&names->dirs);
	free(names);
}
