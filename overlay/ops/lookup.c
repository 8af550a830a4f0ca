/* Finding names, one at a time or a directory at a time. */
#include <string.h>
#include <sys/param.h>

#include "overlay/host/follow.h"
#include "overlay/ops/guarded.h"
#include "overlay/ops/ops.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/sqlite_reads.h"

/*
 * Positions in a listing. After the dots it runs down the slots, and a position names the slot
 * above the next. New names take new slots at the top, or ones that were freed, so a program that
 * makes a file for each that it reads still reaches the end.
 */
enum {
	POSITION_START,
	POSITION_AFTER_DOT,
	POSITION_AFTER_DOTS,
	POSITION_SLOTS
};

#define INO_UNKNOWN 0xffffffff /* readdir() skips a name whose number is 0 */

#define RESTLESS_NS (10 * NS_PER_SECOND)
#define RESTLESS_TRIES 8

/* Whether all that a lookup would find under the name is loaded, and in the directory's shard. */
static bool is_settled_in_shard(const struct overlay *overlay, const struct node *dir,
				const char *name)
{
	const struct entry *entry = entry_find(overlay, dir, name);

	if (sqlite_reads_cover(overlay, dir, name))
		return false;
	return !entry_is_visible(entry) || (entry->child && tree_covers(entry->child));
}

/*
 * No request tells of an open(). A file that the host has just written is likely to be replaced
 * again before its first read, so it is opened at once. That keeps only a mount in use busy.
 */
static bool is_restless(const struct overlay *overlay, const struct node *node)
{
	return S_ISREG(node_type(node)) && node_follows_host(node) &&
	       node->seen.device == overlay->workspace_device &&
	       node->seen.version.ctime_ns > clock_ns(CLOCK_REALTIME_COARSE) - RESTLESS_NS;
}

static bool is_replaced_already(struct overlay *overlay, struct node *node)
{
	scoped_loan(loan, overlay);

	return descriptor_borrow(overlay, node, DESCRIPTOR_READ, &loan) == -ESTALE;
}

/* Gives 1 if `may_repeat`, and the answer is outdated already. */
static int look_up(struct overlay *overlay, struct node *dir, const char *name, bool may_repeat,
		   struct lookup_result *ret)
{
	scoped_shard(overlay, dir);
	scoped_place place = { 0 };
	struct node *child;

	if (!is_settled_in_shard(overlay, dir, name))
		tree_widen(overlay);

	const bool is_uncached = sqlite_reads_cover(overlay, dir, name);
	sqlite_reads_end_at(overlay, dir, name);

	int r = load_entries(overlay, dir);
	struct entry *entry = r < 0 ? NULL : entry_find(overlay, dir, name);
	if (entry)
		r = load_child(overlay, entry);
	if (r == 0)
		r = place_init(overlay, dir, &place);
	if (r < 0)
		return r;

	const enum sight sight = guard_sight(overlay, &place, name, entry);
	if (sight != SIGHT_CLEAR)
		return guarded_lookup(overlay, dir, name, sight, ret);

	*ret = (struct lookup_result){ .validity = VALID_NOW };
	const uint32_t events = dir->directory->events;
	r = follow_child(overlay, dir, name, &child);
	if (r == 0 && child) {
		child->lookups++;
		node_describe(overlay, dir, child, ret);
	} else if (directory_is_watched(dir) && events == dir->directory->events) {
		ret->validity = VALID_UNTIL_NOTICE;
	}
	if (is_uncached)
		ret->validity = VALID_NOW;
	if (r < 0 || !child || !is_restless(overlay, child) ||
	    !is_replaced_already(overlay, child) || !may_repeat)
		return r;

	tree_widen(overlay);
	node_forget(overlay, child, 1);
	r = follow_names(overlay, dir, &name, 1, ABSORB_NODE);
	follow_rescans(overlay);
	return r < 0 ? r : 1;
}

int overlay_lookup(struct overlay *overlay, struct node *dir, const char *name,
		   struct lookup_result *ret)
{
	int r = 1;

	for (int tries = 1; r > 0; tries++)
		r = look_up(overlay, dir, name, tries < RESTLESS_TRIES, ret);
	return r;
}

static bool add_dots(const struct node *dir, uint64_t position, const struct lister *lister)
{
	const struct node *parent = dir->names ? dir->names->dir : dir;
	const struct lookup_result dot = { .st = { .st_ino = dir->ino, .st_mode = S_IFDIR } };
	const struct lookup_result dots = { .st = { .st_ino = parent->ino, .st_mode = S_IFDIR } };

	return (position > POSITION_START ||
		lister->add(lister->context, ".", &dot, POSITION_AFTER_DOT)) &&
	       (position > POSITION_AFTER_DOT ||
		lister->add(lister->context, "..", &dots, POSITION_AFTER_DOTS));
}

struct directory_listing {
	struct overlay *overlay;
	struct node *dir;
	const struct lister *lister;
	struct place place;
	size_t top;  /* the slots below this are still to come */
	size_t room; /* for this many more names at most */
};

static struct entry *listed_entry(struct directory_listing *listing, size_t slot)
{
	struct entry *entry = entry_in_slot(listing->dir->directory, slot);

	if (!entry_is_visible(entry))
		return NULL;

	/* A damaged one is listed, and fails when it is used. */
	(void)load_child(listing->overlay, entry);

	const enum sight sight = guard_sight(listing->overlay, &listing->place, entry->name, entry);
	entry->screened = sight == SIGHT_SCREENED;
	return sight >= SIGHT_WITHHELD ? NULL : entry;
}

/* A run of slots, with which of them are to be listed. */
struct slot_window {
	size_t slots[FOLLOW_BATCH_MAX];
	uint32_t hashes[FOLLOW_BATCH_MAX];
	size_t count;
};

/* Takes the next names, and looks at the host for those that need it. */
static void open_window(struct directory_listing *listing, struct slot_window *window)
{
	char copies[FOLLOW_BATCH_MAX][NAME_MAX + 1];
	const char *stale[FOLLOW_BATCH_MAX];
	size_t stale_count = 0;

	for (window->count = 0;
	     listing->top > 0 && window->count < MIN(listing->room, FOLLOW_BATCH_MAX);) {
		const struct entry *entry = listed_entry(listing, --listing->top);

		if (!entry)
			continue;
		window->hashes[window->count] = entry->hash;
		window->slots[window->count++] = listing->top;
		if (!entry_is_current(listing->dir, entry)) {
			stale[stale_count] = strcpy(copies[stale_count], entry->name);
			stale_count++;
		}
	}
	if (stale_count > 0)
		(void)follow_names(listing->overlay, listing->dir, stale, stale_count, ABSORB_NODE);
	follow_rescans(listing->overlay);
}

/* A name that could not be looked at is listed alone, as in a directory that cannot be searched. */
static bool add_entry(struct directory_listing *listing, const struct entry *entry)
{
	struct lookup_result found = { .st.st_ino = INO_UNKNOWN };
	struct node *child = entry->child;

	if (child)
		node_describe(listing->overlay, listing->dir, child, &found);
	if (child && entry->screened) {
		/* Only a lookup can tell what it is to hold. */
		child->outdated = found.outdated;
		found.node = child = NULL;
	}
	if (!listing->lister->add(listing->lister->context, entry->name, &found,
				  POSITION_SLOTS + (uint64_t)entry->slot)) {
		if (child)
			child->outdated = found.outdated;
		return false;
	}
	if (child)
		child->lookups++;
	listing->room--;
	return true;
}

static void add_entries(struct directory_listing *listing)
{
	struct slot_window window;

	while (listing->top > 0 && listing->room > 0) {
		open_window(listing, &window);
		for (size_t i = 0; i < window.count; i++) {
			const struct entry *entry =
				entry_in_slot(listing->dir->directory, window.slots[i]);

			/* During the look, its slot may have gone to another name. */
			if (entry_is_visible(entry) && entry->hash != window.hashes[i])
				entry = listed_entry(listing, window.slots[i]);
			if (entry_is_visible(entry) && !add_entry(listing, entry))
				return;
		}
	}
}

int overlay_list(struct overlay *overlay, struct node *dir, uint64_t position,
		 const struct lister *lister)
{
	scoped_tree(overlay);
	struct directory_listing listing = { overlay, dir, lister,
					     .room = MAX(lister->names_max, 1) };

	int r = follow_directory(overlay, dir);
	if (r == 0 && (position < POSITION_SLOTS || !dir->directory->listed))
		r = follow_listing(overlay, dir);
	if (r == 0)
		r = place_init(overlay, dir, &listing.place);
	if (r == 0 && add_dots(dir, position, lister)) {
		listing.top = dir->directory->slot_count;
		if (position >= POSITION_SLOTS)
			listing.top = MIN(listing.top, position - POSITION_SLOTS);
		add_entries(&listing);
	}
	place_free(&listing.place);
	return r;
}

void overlay_forget(struct overlay *overlay, struct node *node, uint64_t references)
{
	scoped_tree(overlay);

	if (node != overlay->root)
		node_forget(overlay, node, references);
}
