/*
 * Git locks a ref before it checks the old value, so pinning at the lock makes that check one of
 * the pinned value. It locks the index for every `git status`, so that is judged when it is
 * installed.
 */
#include <string.h>

#include "git/format/host.h"
#include "git/pin/pin.h"
#include "overlay/host/copyup.h"

/* A path that is built from its last name upwards. */
struct path_end {
	char text[GIT_DEPTH_MAX * (NAME_MAX + 1)];
	char *start;
};

static void prepend(struct path_end *path, const char *name)
{
	size_t length = strlen(name);

	path->start[-1] = '/';
	path->start = memcpy(path->start - 1 - length, name, length);
}

static bool is_repository(struct overlay *overlay, struct node *dir)
{
	scoped_buffer path = { 0 };

	tree_widen(overlay);
	if (!node_is_host(dir) || node_host_path(overlay, dir, &path) < 0)
		return false;

	/* Of the directories that own their content, it is the outermost. */
	if (pin_is_set(dir))
		return !dir->origin || !pin_is_set(dir->origin->dir);

	const struct yield yield = tree_yield(overlay);
	bool found = git_host_is_repository(path.data);
	tree_resume(yield);
	return found;
}

void pin_locate(struct node *dir, const char *name, struct pin_place *place)
{
	struct overlay *overlay = place->root.overlay;
	size_t length = strnlen(name, NAME_MAX);
	struct path_end path;

	place->is_lock = git_is_lock(name);
	length -= place->is_lock ? strlen(GIT_LOCK_SUFFIX) : 0;
	path.start = path.text + sizeof(path.text) - length - 1;
	*(char *)mempcpy(path.start, name, length) = '\0';

	for (unsigned depth = 1;; depth++) {
		place->role = git_role_of(path.start);

		scoped_hold(candidate, overlay, git_role_is_state(place->role) ? dir : NULL);
		if (candidate.node && is_repository(overlay, dir)) {
			place->root.node = node_hold(dir);
			return;
		}
		if (!dir->names || depth == GIT_DEPTH_MAX)
			return;
		prepend(&path, dir->names->name);
		dir = dir->names->dir;
	}
}

static int pin_at(const struct pin_place *place)
{
	struct overlay *overlay = place->root.overlay;
	struct node *root = place->root.node;

	if (!root || pin_is_set(root) || place->role == GIT_SHARED_INDEX)
		return 0;

	scoped_atomic_step(overlay);
	return pin_repository(overlay, root) ?: 1;
}

int pin_before_naming(const struct site *site)
{
	scoped_pin_place(place, site->overlay);

	pin_locate(site->dir, site->name, &place);
	if (place.role == GIT_INDEX && (place.is_lock || site->is_target))
		return 0;
	return pin_at(&place);
}

int pin_before_writing(struct overlay *overlay, struct node *node)
{
	scoped_pin_place(place, overlay);

	if (!node_is_host(node) || !base_is_content(node) || !node->names)
		return 0;
	pin_locate(node->names->dir, node->names->name, &place);

	int r = pin_at(&place);
	return r < 0 ? r : 0;
}

void pin_after_making(const struct site *site, const struct node *made)
{
	scoped_pin_place(place, site->overlay);

	if (strcmp(site->name, "index" GIT_LOCK_SUFFIX) != 0)
		return;
	pin_locate(site->dir, site->name, &place);
	if (place.root.node && !pin_is_set(place.root.node))
		pin_note_index_lock(site->overlay, site->dir, made);
}

void pin_release_if_idle(struct overlay *overlay, struct node *root)
{
	if (!pin_is_set(root) || pin_is_kept(overlay, root))
		return;

	struct pin_survey survey = pin_survey(overlay, root);
	if (!survey.changed && !survey.locked)
		pin_release(overlay, root);
}

/* Git removes a lock when it has given up, or found nothing to do. */
void pin_after_removing(const struct site *site)
{
	scoped_pin_place(place, site->overlay);

	if (!git_is_lock(site->name))
		return;
	pin_forget_index_lock(site->overlay, site->child);
	pin_locate(site->dir, site->name, &place);
	if (place.root.node) {
		scoped_atomic_step(site->overlay);
		pin_release_if_idle(site->overlay, place.root.node);
	}
}
