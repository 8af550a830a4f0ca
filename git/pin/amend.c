/* What becomes of a pin when a commit, a discard or an undo amends the layer. */
#include "git/format/host.h"
#include "git/pin/pin.h"

/* The pinned repository that is, or holds in its state, a directory; or NULL. */
static struct node *find_root(struct node *dir)
{
	struct node *root = NULL;

	for (unsigned depth = 0; dir && !node_follows_host(dir) && depth <= GIT_DEPTH_MAX;
	     depth++) {
		const struct entry *above = dir->names ?: dir->origin;

		if (node_is_host(dir))
			root = dir;
		dir = above ? above->dir : NULL;
	}
	return root;
}

struct node *pin_root_of(const struct entry *entry)
{
	struct node *root = find_root(entry->dir);

	if (root)
		return root;
	return entry->child && pin_is_set(entry->child) ? entry->child : NULL;
}

/* With no observer nothing is mounted, so a lock is one that was left behind. */
static bool is_in_use(const struct overlay *overlay, const struct pin_survey *survey)
{
	return survey->locked && overlay->observer.name_changed;
}

bool pin_has_moved_on(struct overlay *overlay, struct node *root, uint64_t revision)
{
	struct pin_survey survey = pin_survey(overlay, root);

	return survey.revision > revision || is_in_use(overlay, &survey);
}

/* Restoring pins a repository again, and the directories in it that stay live need their rows. */
int pin_before_restoring(struct overlay *overlay, struct node *dir)
{
	scoped_buffer path = { 0 };

	if (find_root(dir) || node_host_path(overlay, dir, &path) < 0 ||
	    !git_host_is_repository(path.data))
		return 0;
	return pin_all_but_state(overlay, dir) ?: 1;
}

int pin_after_amending(struct overlay *overlay, struct node *root)
{
	if (!node_is_host(root) || !root->origin || (root->record && root->record->names == 0))
		return 0;

	struct pin_survey survey = pin_survey(overlay, root);
	if (survey.changed ||
	    (pin_is_set(root) && (pin_is_kept(overlay, root) || is_in_use(overlay, &survey))))
		return pin_repository(overlay, root);
	pin_release(overlay, root);
	return 0;
}
