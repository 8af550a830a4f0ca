/* An amendment lists entries one by one, and a repository's state must change as a whole. */
#include "git/format/host.h"
#include "git/pin/pin.h"
#include "overlay/amend/amending.h"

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

static struct node *root_of_entry(const struct entry *entry)
{
	if (!entry)
		return NULL;
	return find_root(entry->dir)
		       ?: entry->child && pin_is_set(entry->child) ? entry->child
								   : NULL;
}

/* With no observer nothing is mounted, so a lock is one that was left behind. */
static bool is_in_use(const struct overlay *overlay, const struct pin_survey *survey)
{
	return survey->locked && overlay->observer.name_changed;
}

/* Restoring pins a repository again, and the directories in it that stay live need their rows. */
static int pin_for_restoring(struct amending *amending, const struct item *item,
			     struct node_list *roots)
{
	const uint32_t pinned = NODE_HOST | NODE_OWNS_CONTENT;
	scoped_buffer path = { 0 };
	struct node_row then;
	struct node *dir;

	if (!amend_action_restores(item->action) || !item->then.child)
		return 0;
	int r = amending_read_node(amending, item->then.child, &then);
	if (r < 0 || !S_ISDIR(then.mode) || (then.flags & pinned) != pinned)
		return r;

	r = revive(amending, then.id, &dir);
	if (r < 0 || find_root(dir) || node_host_path(amending->overlay, dir, &path) < 0 ||
	    !git_host_is_repository(path.data))
		return r;
	return node_list_add(roots, dir) ?: pin_all_but_state(amending->overlay, dir);
}

/* Where the session has gone on with git since the revision, it keeps all of its own state. */
int pin_before_amending(struct amending *amending, struct item *items, size_t *count,
			struct node_list *roots)
{
	struct overlay *overlay = amending->overlay;
	const struct node *surveyed = NULL;
	bool has_gone_on = false;
	size_t kept = 0;

	for (size_t i = 0; i < *count; i++) {
		int r = pin_for_restoring(amending, &items[i], roots);
		if (r < 0)
			return r;

		const struct entry *entry = amending_find_entry(overlay, &items[i]);
		struct node *root = root_of_entry(entry);
		if (root && root != surveyed) {
			struct pin_survey survey = pin_survey(overlay, root);

			surveyed = root;
			has_gone_on =
				survey.revision > amending->revision || is_in_use(overlay, &survey);
			if (node_list_add(roots, root) < 0)
				return -ENOMEM;
		}
		if (!root || !has_gone_on || items[i].action != AMEND_REVERT_UNCHANGED)
			items[kept++] = items[i];
	}
	*count = kept;
	return 0;
}

int pin_after_amending(const struct node_list *roots)
{
	struct overlay *overlay = roots->overlay;
	int r = 0;

	for (size_t i = 0; r == 0 && i < roots->count; i++) {
		struct node *root = roots->nodes[i];

		if (!node_is_host(root) || !root->origin ||
		    (root->record && root->record->names == 0))
			continue;

		struct pin_survey survey = pin_survey(overlay, root);
		if (survey.changed || (pin_is_set(root) && is_in_use(overlay, &survey)))
			r = pin_repository(overlay, root);
		else
			pin_release(overlay, root);
	}
	return r;
}
