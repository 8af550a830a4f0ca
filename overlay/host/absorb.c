#include "overlay/host/absorb.h"

#include "overlay/host/event_queue.h"
#include "overlay/host/silent_writes.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/git_hooks.h"
#include "overlay/tree/record.h"
#include "overlay/tree/stat.h"
#include "overlay/tree/watches.h"

void absorb_later(struct overlay *overlay, struct node *dir)
{
	if (dir->directory->to_rescan)
		return;
	dir->directory->to_rescan = true;
	dir->directory->next_to_rescan = overlay->to_rescan;
	overlay->to_rescan = node_hold(dir);
}

static void take_version(struct overlay *overlay, struct node *node, const struct host_file *file)
{
	const struct host_file old = node->seen;

	node->seen = *file;
	if (old.version.mode == 0)
		return;

	bool same_file = host_file_is_same(&old, file);
	if (same_file && fingerprint_equal(&old.version, &file->version) &&
	    old.version.nlink == file->version.nlink)
		return;

	node->no_xattrs = false;
	if (node->origin && node->origin->screened)
		notice_name(overlay, node->origin->dir, node->origin->name);
	if (!same_file)
		descriptor_drop(overlay, node);

	/* A new ctime that nothing else explains may be an edit that put the old mtime back. */
	if (same_file && fingerprint_same_content(&old.version, &file->version) &&
	    (old.version.mode != file->version.mode || old.version.nlink != file->version.nlink)) {
		notice_attributes(overlay, node);
		return;
	}
	node->outdated = true;
	node->read_noted = false;
	notice_content(overlay, node);
}

/* The watch comes first and a second look after it, so that no change falls between the two. */
static void absorb_directory(struct overlay *overlay, struct node *node, const struct probe *probe)
{
	struct directory *directory = node->directory;
	bool replaced = node->missing || !host_file_is_same(&node->seen, &probe->file);
	scoped_probe(second);

	if (replaced)
		watch_remove(overlay, directory);
	if (!directory->watch && probe->dir_fd >= 0 &&
	    watch_add(overlay, directory, probe->dir_fd)) {
		replaced = true;
		if (host_probe(overlay->host, probe->dir_fd, "", PROBE_CACHED, &second) == 0 &&
		    S_ISDIR(second.file.version.mode))
			probe = &second;
	}
	take_version(overlay, node, &probe->file);
	if (replaced && directory->consulted)
		absorb_later(overlay, node);
}

void absorb_node(struct overlay *overlay, struct node *node, const struct probe *probe)
{
	if (node->directory)
		absorb_directory(overlay, node, probe);
	else
		take_version(overlay, node, &probe->file);
	node->mount_kind = probe->mount_kind;
	node->is_mount_point = probe->is_mount_point;
	node->missing = false;
	node->verified = true;
	node->seen_ms = tree_now_ms();
	silent_writes_note_seen(node);
}

static void lose_directory(struct overlay *overlay, struct node *dir)
{
	if (dir->directory->consulted || dir->record)
		absorb_later(overlay, dir);
}

/* For a node that the session depends on: it takes whatever of its type stands at its origin. */
static void absorb_into_kept(struct overlay *overlay, struct node *node, const struct probe *probe)
{
	if ((probe->file.version.mode & S_IFMT) == node_type(node)) {
		absorb_node(overlay, node, probe);
		return;
	}
	if (!node->missing && node->directory) {
		/* Its turn comes last, when the name may be free for what the host has there. */
		if (probe->file.version.mode && node->origin)
			absorb_later(overlay, node->origin->dir);
		watch_remove(overlay, node->directory);
		lose_directory(overlay, node);
	}
	node->missing = node->verified = true;
	node->seen_ms = tree_now_ms();
}

/* Another host name for a file that has a row needs a row too. */
static int name_recorded_twin(struct overlay *overlay, struct entry *entry, struct node *twin)
{
	int r = record_entry(overlay, entry->dir, entry->name, &entry);
	if (r < 0)
		return r;

	record_set_covered(overlay, entry, twin);
	record_set_child(overlay, entry, twin);
	return 0;
}

static int give_node(struct overlay *overlay, struct entry *entry, const struct probe *probe)
{
	struct node *node;
	uint64_t ino;

	int r = ino_for_host(overlay, &probe->file, &ino, &node);
	if (r < 0)
		return r;
	if (node && node->record)
		return name_recorded_twin(overlay, entry, node);

	if (!node)
		node = node_new(overlay, store_new_node_id(overlay->config.store), ino,
				probe->file.version.mode);
	if (!node)
		return -ENOMEM;
	entry_link(overlay, entry, node);
	node_set_origin(overlay, node, entry);
	absorb_node(overlay, node, probe);
	return 0;
}

/* A file that the session only touched gives way to any change on the host. */
static bool stands_for(const struct node *node, const struct host_file *file)
{
	if (node->record && !node->directory && node_has(node, NODE_OWNS_TIMES))
		return fingerprint_equal(&node->seen.version, &file->version);
	return host_file_is_same(&node->seen, file);
}

/* Drops one of a hard-linked file's names from the layer. Another is its origin. */
static void drop_recorded_name(struct overlay *overlay, struct entry *entry)
{
	struct node *dir = entry->dir;

	notice_name(overlay, dir, entry->name);
	notice_content(overlay, dir);
	record_set_child(overlay, entry, NULL);
	record_set_covered(overlay, entry, NULL);
	record_tidy(overlay, entry);
	record_prune(overlay, dir);
}

bool entry_should_be_origin(const struct entry *entry)
{
	const struct node *node = entry->child;

	return node->record && !node->directory && node_follows_host(node) &&
	       node->record->names == 1 && node->origin && node->origin != entry;
}

static struct entry *other_name_in_place(const struct node *node, const struct entry *entry)
{
	for (struct entry *name = node->names; name; name = name->next_name)
		if (name != entry && entry_is_in_place(name))
			return name;
	return NULL;
}

void absorb_doubt_other_names(struct overlay *overlay, const struct node *node,
			      const struct entry *looked_at)
{
	if (!node->names || !node->names->next_name || !node_follows_host(node))
		return;
	for (const struct entry *name = node->names; name; name = name->next_name)
		if (name != looked_at)
			absorb_later(overlay, name->dir);
}

/* No row leads from a file to its other names, one of which must replace an origin that is gone. */
static int load_other_names(struct overlay *overlay, const struct node *node)
{
	uint32_t loaded = 0;

	if (!node->record || node->record->covers < 2 || node->missing)
		return 0;
	for (const struct entry *name = node->names; name; name = name->next_name)
		loaded++;
	return loaded < node->record->names ? load_tree(overlay) : 0;
}

/* Returns 1 if the entry has been dealt with, and 0 if it is gone and the name is free. */
static int absorb_in_place(struct overlay *overlay, struct entry *entry, const struct probe *probe)
{
	struct node *node = entry->child;

	if (entry_should_be_origin(entry)) {
		node_set_origin(overlay, node, entry);
		record_changed(overlay, node);
	}
	if (node->record && !node->verified)
		absorb_doubt_other_names(overlay, node, entry);
	if (stands_for(node, &probe->file)) {
		if (!node->record)
			node_set_origin(overlay, node, entry);
		absorb_node(overlay, node, probe);
		return 1;
	}

	int r = node->directory ? load_entries(overlay, node) : load_other_names(overlay, node);
	if (r < 0)
		return r;

	struct entry *other = node->record && !host_file_is_same(&node->seen, &probe->file)
				      ? other_name_in_place(node, entry)
				      : NULL;
	if (other && node->origin == entry) {
		node_set_origin(overlay, node, other);
		record_changed(overlay, node);
		node->verified = false;
	}
	if (other ||
	    (node->record && node->origin != entry && !node_has(node, NODE_OWNS_ANYTHING))) {
		drop_recorded_name(overlay, entry);
		return 0;
	}

	node->missing = node->missing && (record_matters(node) || entry->pinned);
	record_prune(overlay, node);
	if (node->record || entry->pinned || host_file_is_same(&node->seen, &probe->file)) {
		absorb_into_kept(overlay, node, probe);
		return 1;
	}

	/* A directory keeps its watch, whose last events are still to come. */
	event_queue_note_loss(overlay, entry);
	entry_vanish(overlay, entry);
	if (node->directory)
		lose_directory(overlay, node);
	return 0;
}

/* The name is the session's, but a directory that was renamed away from it still follows it. */
static void absorb_under_cover(struct overlay *overlay, const struct entry *entry,
			       const struct probe *probe)
{
	struct node *covered = entry->covered_id ? node_find(overlay, entry->covered_id) : NULL;

	if (covered && covered->directory && covered->record->names > 0 &&
	    node_follows_host(covered))
		absorb_into_kept(overlay, covered, probe);
}

int absorb_name(struct overlay *overlay, struct node *dir, const char *name,
		const struct probe *probe, enum absorb_need need)
{
	struct entry *entry = entry_find(overlay, dir, name);
	bool exists = probe->file.version.mode != 0;

	if (entry && !entry_is_in_place(entry)) {
		absorb_under_cover(overlay, entry, probe);
		return 0;
	}

	int r = entry ? load_child(overlay, entry) : 0;
	if (entry && entry->child && overlay_git.is_stand_in(entry->child) &&
	    overlay_git.give_way(overlay, entry, probe))
		entry = NULL;
	if (r < 0 || (entry && entry->child && !node_follows_host(entry->child)))
		return r;
	if (entry && entry->child) {
		r = absorb_in_place(overlay, entry, probe);
		if (r != 0)
			return r < 0 ? r : 0;
		entry = NULL;
	}

	if (!exists || !node_follows_host(dir)) {
		if (entry)
			entry_vanish(overlay, entry);
		return 0;
	}
	if (!entry)
		entry = entry_new(overlay, dir, name);
	if (!entry)
		return -ENOMEM;
	return need == ABSORB_NODE ? give_node(overlay, entry, probe) : 0;
}
