#include "git/base/merge.h"
#include "overlay/host/copyup.h"
#include "overlay/host/follow.h"
#include "overlay/tree/guard.h"
#include "overlay/tree/record.h"
#include "overlay/tree/watches.h"

struct preparing {
	struct overlay *overlay;
	bool is_moved; /* so all that it shows is the session's, and not only what was changed */
};

static int record_visible(struct overlay *overlay, struct node *dir)
{
	scoped_place place = { 0 };

	int r = follow_directory(overlay, dir) ?: follow_listing(overlay, dir) ?: place_init(overlay, dir, &place);
	for (size_t slot = 0; r == 0 && slot < dir->directory->slot_count; slot++) {
		const struct entry *entry = entry_in_slot(dir->directory, slot);
		char name[NAME_MAX + 1];
		struct node *child;

		if (!entry || entry->recorded || guard_hides(overlay, &place, entry->name, NULL))
			continue;
		r = follow_child(overlay, dir, strcpy(name, entry->name), &child);
		if (r == 0 && child)
			r = record_node(overlay, child);
	}
	return r;
}

static int prepare_entry(struct entry *entry, void *context);

static int prepare(struct preparing preparing, struct node *base)
{
	struct overlay *overlay = preparing.overlay;
	const uint32_t names = base->record->names;
	scoped_hold(held, overlay, base);

	if (names > 0 && base->record->covers > 1)
		return -EMLINK;
	preparing.is_moved =
		names > 0 && (preparing.is_moved || names > 1 || base->names != base->origin);
	if (base->directory)
		return (preparing.is_moved ? record_visible(overlay, base) : 0)
			       ?: edit_visit(overlay, base, prepare_entry, &preparing);
	if (!preparing.is_moved && !(names > 0 && node_has(base, NODE_OWNS_MODE)))
		return 0;
	return base->writer ? -EAGAIN : copy_up(overlay, base, KEEP_ALL);
}

static int prepare_entry(struct entry *entry, void *context)
{
	const struct preparing *preparing = context;
	struct node *base;

	const int r = load_covered(preparing->overlay, entry, &base);
	return r == 0 && base ? prepare(*preparing, base) : r;
}

int uncover_prepare(struct overlay *overlay, struct node *base)
{
	return prepare((struct preparing){ overlay }, base);
}

static int uncover_and_tidy(struct entry *entry, void *overlay)
{
	const int r = uncover(overlay, entry);

	if (r == 0)
		record_tidy(overlay, entry);
	return r;
}

static void drop_host_names(struct overlay *overlay, struct directory *directory)
{
	for (size_t slot = 0; slot < directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(directory, slot);

		if (entry && !entry->recorded)
			entry_vanish(overlay, entry);
	}
	watch_remove(overlay, directory);
}

int uncover(struct overlay *overlay, struct entry *entry)
{
	struct node *base;

	int r = load_covered(overlay, entry, &base);
	if (r == 0 && base && base->directory)
		r = edit_visit(overlay, base, uncover_and_tidy, overlay);
	if (r < 0 || !base)
		return r;

	const bool is_lost = !base->directory && node_follows_host(base);
	if (base->directory)
		drop_host_names(overlay, base->directory);
	if (is_lost && entry->child == base) {
		notice_name(overlay, entry->dir, entry->name);
		notice_content(overlay, entry->dir);
		record_set_child(overlay, entry, NULL);
	}
	record_set_covered(overlay, entry, NULL);
	if (!is_lost && base->record->covers == 0)
		record_adopt(overlay, base);
	return 0;
}
