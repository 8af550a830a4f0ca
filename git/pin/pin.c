/*
 * The host's git may be at work while a repository is copied, so the order of copying follows the
 * order in which git writes. `git pack-refs` writes packed-refs before it removes loose refs, so
 * those are copied first. An index that is newer than its HEAD only shows staged changes, while an
 * older one reverts them, so the index is copied last.
 */
#include "git/pin/pin.h"

#include <string.h>

#include "base/path.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"

/* `git commit -a` moves the branch before it renames index.lock. A longer wait is an editor. */
#define HOST_LOCK_WAIT_MS 50

#define COPY_ATTEMPTS_MAX 4

/* A walk over a repository's state. */
struct walk {
	struct overlay *overlay;
	struct buffer path; /* of the entry at hand, relative to the repository */
	unsigned depth;
	struct pin_survey survey;
};

static void walk_free(struct walk *walk)
{
	buffer_free(&walk->path);
}
#define scoped_walk(name, overlay) scoped(walk_free) struct walk name = { overlay }

typedef int name_visitor(struct walk *walk, struct node *dir, const char *name, enum git_role role);

static int visit_name(struct walk *walk, struct node *dir, const char *name, name_visitor *visit)
{
	size_t length = walk->path.size;

	if (walk->depth == GIT_DEPTH_MAX)
		return -ENAMETOOLONG;
	if (path_append(&walk->path, name) < 0)
		return -ENOMEM;

	walk->depth++;
	int r = visit(walk, dir, name, git_role_of(walk->path.data));
	walk->depth--;
	buffer_truncate(&walk->path, length);
	return r;
}

/* The visitor may remove entries. */
static int visit_entries(struct walk *walk, struct node *dir, name_visitor *visit)
{
	scoped_hold(held, walk->overlay, dir);
	char name[NAME_MAX + 1];

	int r = load_entries(walk->overlay, dir);
	for (size_t slot = 0; r == 0 && slot < dir->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(dir->directory, slot);

		if (entry)
			r = load_child(walk->overlay, entry)
				    ?: visit_name(walk, dir, strcpy(name, entry->name), visit);
	}
	return r;
}

static struct node *child_in_place(struct walk *walk, struct node *dir, const char *name)
{
	struct entry *entry = entry_find(walk->overlay, dir, name);

	return entry && entry_is_in_place(entry) && load_child(walk->overlay, entry) == 0
		       ? entry->child
		       : NULL;
}

/* ---- Pinning ---- */

static int pin_directory(struct walk *walk, struct node *dir);

static int copy_file(struct overlay *overlay, struct node *file)
{
	scoped_hold(held, overlay, file);
	scoped_content_lock(overlay, file);

	return copy_up(overlay, file, KEEP_ALL);
}

static int pin_child(struct walk *walk, struct node *child, enum git_role role)
{
	if (child->directory)
		return git_role_is_state(role) ? pin_directory(walk, child)
					       : record_node(walk->overlay, child);

	/* What cannot be copied goes on following the host, unless it is a part of the state. */
	int r = copy_file(walk->overlay, child);
	return r == -EACCES && !git_role_is_state(role) ? record_node(walk->overlay, child) : r;
}

static bool is_hidden(struct overlay *overlay, const struct node *dir, const char *name)
{
	scoped_place place = { 0 };

	return place_init(overlay, dir, &place) == 0 &&
	       guard_hides(overlay, &place, name, entry_find(overlay, dir, name));
}

static int pin_name(struct walk *walk, struct node *dir, const char *name, enum git_role role)
{
	int r = -ESTALE;

	if (role == GIT_TRANSIENT || is_hidden(walk->overlay, dir, name))
		return 0;
	for (int attempt = 0; r == -ESTALE && attempt < COPY_ATTEMPTS_MAX; attempt++) {
		r = node_follows_host(dir) ? follow_names(walk->overlay, dir, &name, 1, ABSORB_NODE)
					   : 0;

		struct node *child = r == 0 ? child_in_place(walk, dir, name) : NULL;
		if (child)
			r = pin_child(walk, child, role);
	}
	return r;
}

static int pin_unless_index(struct walk *walk, struct node *dir, const char *name,
			    enum git_role role)
{
	const struct node *child = child_in_place(walk, dir, name);

	if (role == GIT_INDEX || (child && pin_is_set(child) && node_follows_host(dir)))
		return 0;
	return pin_name(walk, dir, name, role);
}

static void await_host_index(const struct overlay *overlay, const struct node *dir)
{
	scoped_buffer path = { 0 };

	if (node_host_path(overlay, dir, &path) < 0 ||
	    path_append(&path, "index" GIT_LOCK_SUFFIX) < 0)
		return;
	for (int ms = 0; ms < HOST_LOCK_WAIT_MS && access(path.data, F_OK) == 0; ms++)
		(void)nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
}

static int pin_if_index(struct walk *walk, struct node *dir, const char *name, enum git_role role)
{
	if (role != GIT_INDEX)
		return 0;
	if (node_follows_host(dir))
		await_host_index(walk->overlay, dir);
	return pin_name(walk, dir, name, role);
}

static int drop_unless_recorded(struct walk *walk, struct node *dir, const char *name,
				maybe_unused enum git_role role)
{
	struct entry *entry = entry_find(walk->overlay, dir, name);

	if (!entry->recorded && !entry->pinned)
		entry_vanish(walk->overlay, entry);
	return 0;
}

static int list_afresh(struct walk *walk, struct node *dir)
{
	int r = follow_directory(walk->overlay, dir);

	if (r == 0 && walk->depth == 0)
		r = visit_name(walk, dir, "refs", pin_name)
			    ?: visit_name(walk, dir, "packed-refs", pin_name);
	dir->directory->listed = false;
	return r ?: follow_listing(walk->overlay, dir);
}

static int pin_directory(struct walk *walk, struct node *dir)
{
	scoped_hold(held, walk->overlay, dir);

	int r = node_follows_host(dir) ? list_afresh(walk, dir)
				       : visit_entries(walk, dir, drop_unless_recorded);
	if (r == 0)
		r = visit_entries(walk, dir, pin_unless_index)
			    ?: visit_name(walk, dir, "index", pin_if_index);
	if (r == 0)
		r = record_node(walk->overlay, dir)
			    ?: visit_entries(walk, dir, drop_unless_recorded);
	if (r < 0)
		return r;

	dir->record->flags |= NODE_OWNS_CONTENT;
	record_changed(walk->overlay, dir);
	notice_attributes(walk->overlay, dir);
	return 0;
}

bool pin_is_kept(const struct overlay *overlay, const struct node *root)
{
	const struct buffer *kept = &overlay->git->kept;

	for (size_t at = 0; at < kept->size; at += sizeof(root->id))
		if (memcmp(kept->data + at, &root->id, sizeof(root->id)) == 0)
			return true;
	return false;
}

int pin_keep(struct overlay *overlay, uint64_t root_id)
{
	return buffer_add(&overlay->git->kept, &root_id, sizeof(root_id));
}

int pin_repository(struct overlay *overlay, struct node *root)
{
	scoped_walk(walk, overlay);
	bool was_set = pin_is_set(root);

	overlay->git->pin_changes += !was_set;
	int r = pin_directory(&walk, root);
	if (r < 0 && !was_set)
		pin_release(overlay, root);
	follow_rescans(overlay);
	return r;
}

static int pin_unless_state(struct walk *walk, struct node *dir, const char *name,
			    enum git_role role)
{
	return git_role_is_state(role) ? 0 : pin_name(walk, dir, name, role);
}

int pin_all_but_state(struct overlay *overlay, struct node *root)
{
	scoped_walk(walk, overlay);

	return follow_directory(overlay, root) ?: follow_listing(overlay, root) ?: visit_entries(&walk, root, pin_unless_state);
}

/* ---- Surveying ---- */

static void note_change(struct pin_survey *survey, uint64_t revision)
{
	survey->changed = true;
	if (revision > survey->revision)
		survey->revision = revision;
}

static int survey_name(struct walk *walk, struct node *dir, const char *name, enum git_role role)
{
	const struct entry *entry = entry_find(walk->overlay, dir, name);
	struct node *child = entry->child;

	if (!entry->recorded)
		return 0;
	walk->survey.locked |= role == GIT_TRANSIENT && child && git_is_lock(name);
	if (!git_role_is_state(role) || role == GIT_SHARED_INDEX)
		return 0;

	if (child && child->directory) {
		if (!entry_is_in_place(entry))
			note_change(&walk->survey, entry->revision);
		return visit_entries(walk, child, survey_name);
	}
	if (!entry_is_in_place(entry) || (child && !base_is_content(child))) {
		note_change(&walk->survey, entry->revision);
		note_change(&walk->survey, child ? child->record->revision : 0);
	}
	return 0;
}

struct pin_survey pin_survey(struct overlay *overlay, struct node *root)
{
	scoped_walk(walk, overlay);

	if (visit_entries(&walk, root, survey_name) < 0)
		note_change(&walk.survey, UINT64_MAX);
	return walk.survey;
}

/* ---- Releasing ---- */

static void release_directory(struct walk *walk, struct node *dir);

static int release_name(struct walk *walk, struct node *dir, const char *name, enum git_role role)
{
	struct node *child = child_in_place(walk, dir, name);

	if (!child || !child->record)
		return 0;
	if (child->directory && git_role_is_state(role)) {
		release_directory(walk, child);
	} else if (node_is_mere_copy(child) && role != GIT_INDEX) {
		record_disown(walk->overlay, child, NODE_OWNS_CONTENT | NODE_OWNS_TIMES);
		notice_content(walk->overlay, child);
	}
	child->verified = false;
	return 0;
}

static int prune_name(struct walk *walk, struct node *dir, const char *name,
		      maybe_unused enum git_role role)
{
	record_prune(walk->overlay, child_in_place(walk, dir, name));
	return 0;
}

/* The kernel has been told that names are absent, so the host is compared with it all again. */
static void release_directory(struct walk *walk, struct node *dir)
{
	if (pin_is_set(dir))
		record_disown(walk->overlay, dir, NODE_OWNS_CONTENT);
	dir->directory->listed = dir->verified = false;
	dir->directory->consulted = true;
	absorb_later(walk->overlay, dir);
	(void)visit_entries(walk, dir, release_name);
	(void)visit_entries(walk, dir, prune_name);
}

void pin_release(struct overlay *overlay, struct node *root)
{
	scoped_walk(walk, overlay);

	overlay->git->pin_changes++;
	release_directory(&walk, root);
	(void)follow_node(overlay, root);
	follow_rescans(overlay);
}
