/* An amendment lists entries one by one, and a repository's state must change as a whole. */
#include "overlay/amend/amending.h"
#include "overlay/host/git_hooks.h"

static int prepare_for_restoring(struct amending *amending, const struct item *item,
				 struct node_list *repositories)
{
	const uint32_t copied = NODE_HOST | NODE_OWNS_CONTENT;
	struct node_row then;
	struct node *dir;

	if (!amend_action_restores(item->action) || !item->then.child)
		return 0;
	int r = amending_read_node(amending, item->then.child, &then);
	if (r < 0 || !S_ISDIR(then.mode) || (then.flags & copied) != copied)
		return r;

	r = revive(amending, then.id, &dir) ?: overlay_git.before_restoring(amending->overlay, dir);
	return r > 0 ? node_list_add(repositories, dir) : r;
}

/* Where the session has gone on with git since the revision, it keeps all of its own state. */
int repositories_before_amending(struct amending *amending, struct item *items, size_t *count,
				 struct node_list *repositories)
{
	struct overlay *overlay = amending->overlay;
	const struct node *surveyed = NULL;
	bool has_moved_on = false;
	size_t kept = 0;

	for (size_t i = 0; i < *count; i++) {
		int r = prepare_for_restoring(amending, &items[i], repositories);
		if (r < 0)
			return r;

		const struct entry *entry = amending_find_entry(overlay, &items[i]);
		struct node *root = entry ? overlay_git.repository_of(entry) : NULL;
		if (root && root != surveyed) {
			surveyed = root;
			has_moved_on = overlay_git.has_moved_on(overlay, root, amending->revision);
			if (node_list_add(repositories, root) < 0)
				return -ENOMEM;
		}
		if (!root || !has_moved_on || items[i].action != AMEND_REVERT_UNCHANGED)
			items[kept++] = items[i];
	}
	*count = kept;
	return 0;
}

int repositories_after_amending(const struct node_list *repositories)
{
	for (size_t i = 0; i < repositories->count; i++) {
		int r = overlay_git.after_amending(repositories->overlay, repositories->nodes[i]);
		if (r < 0)
			return r;
	}
	return 0;
}
