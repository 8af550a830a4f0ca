#include "overlay/ops/guarded.h"

#include <string.h>

#include "overlay/host/follow.h"
#include "overlay/tree/record.h"

static void tell(struct overlay *overlay, const struct node *dir, const char *name)
{
	scoped_place place = { 0 };

	if (place_init(overlay, dir, &place) == 0)
		guard_tell_of_lookup(overlay, &place, name);
}

static void describe_copy(struct overlay *overlay, struct node *dir, struct node *copy,
			  struct lookup_result *ret)
{
	copy->lookups++;
	node_describe(overlay, dir, copy, ret);
	ret->validity = VALID_NOW;
}

/* Programs look for many dotfiles that nobody has. Such a miss is no refusal, and is cached. */
static int look_up_withheld(struct overlay *overlay, struct node *dir, const char *name,
			    struct lookup_result *ret)
{
	const uint32_t events = dir->directory->events;

	int r = follow_directory(overlay, dir);
	if (r == 0 && !entry_is_current(dir, entry_find(overlay, dir, name)))
		r = follow_names(overlay, dir, &name, 1, ABSORB_NAME);
	if (r == 0 && entry_find(overlay, dir, name))
		r = present_screened(overlay, dir, name);

	const struct entry *entry = entry_find(overlay, dir, name);
	if (r == 0 && entry && entry->presented && entry->child)
		describe_copy(overlay, dir, entry->child, ret);
	else if (entry)
		tell(overlay, dir, name);
	else if (r == 0 && directory_is_watched(dir) && events == dir->directory->events)
		ret->validity = VALID_UNTIL_NOTICE;
	return r == -EACCES ? 0 : r;
}

static int look_up_screened(struct overlay *overlay, struct node *dir, const char *name,
			    struct lookup_result *ret)
{
	const uint32_t events = dir->directory->events;
	struct node *child;
	scoped_place place = { 0 };

	int r = present_screened(overlay, dir, name) ?: follow_child(overlay, dir, name, &child);
	if (r < 0)
		return r;

	/* The copy of a withheld file may have been withdrawn. */
	struct entry *entry = entry_find(overlay, dir, name);
	r = place_init(overlay, dir, &place);
	if (r < 0 || guard_hides(overlay, &place, name, entry))
		return r;

	const bool is_settled = directory_is_watched(dir) && events == dir->directory->events;
	if (!child) {
		ret->validity = is_settled ? VALID_UNTIL_NOTICE : VALID_NOW;
		return 0;
	}

	entry->screened |= !entry->presented;
	child->lookups++;
	node_describe(overlay, dir, child, ret);
	if (entry->presented || !is_settled)
		ret->validity = VALID_NOW;
	return 0;
}

/* What is hidden is not cached, so each attempt is heard of and the name can be shown again. */
int guarded_lookup(struct overlay *overlay, struct node *dir, const char *name, enum sight sight,
		   struct lookup_result *ret)
{
	*ret = (struct lookup_result){ .validity = VALID_NOW };
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;
	tree_widen(overlay);
	if (sight == SIGHT_SCREENED)
		return look_up_screened(overlay, dir, name, ret);
	if (sight == SIGHT_WITHHELD)
		return look_up_withheld(overlay, dir, name, ret);
	tell(overlay, dir, name);
	return 0;
}

int guarded_child(struct overlay *overlay, struct node *dir, const char *name, struct node **ret)
{
	scoped_place place = { 0 };

	int r = follow_child(overlay, dir, name, ret);
	struct entry *entry = r == 0 && *ret ? entry_find(overlay, dir, name) : NULL;
	if (!entry || entry->recorded)
		return r;

	r = place_init(overlay, dir, &place);
	if (r == 0 && guard_sight(overlay, &place, name, entry) == SIGHT_WITHHELD) {
		entry_vanish(overlay, entry);
		*ret = NULL;
	}
	return r;
}
