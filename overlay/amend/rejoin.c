#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

static int move_cover(struct amending *amending, struct entry *from, struct node *to_dir)
{
	struct overlay *overlay = amending->overlay;
	struct node *covered;
	struct entry *to;

	int r = load_child(overlay, from);
	if (r == 0)
		r = load_covered(overlay, from, &covered);
	if (r == 0)
		r = record_entry(overlay, to_dir, from->name, &to);
	if (r < 0)
		return r;

	const bool was_origin = covered->origin == from;
	r = amending_set_covered(amending, to, covered);
	if (r == 0)
		r = amending_set_covered(amending, from, NULL);
	if (r == 0 && was_origin)
		node_set_origin(overlay, covered, to);
	record_tidy(overlay, from);
	record_tidy(overlay, to);
	return r;
}

bool rejoin_is_pair(const struct node *removed, const struct node *made)
{
	return removed->directory && removed->record->names == 0 && made->directory &&
	       !node_is_host(made);
}

int rejoin_covers(struct amending *amending, const struct item *item, struct node *removed,
		  struct node *made)
{
	int r = load_entries(amending->overlay, removed) ?: load_entries(amending->overlay, made);

	for (size_t slot = 0; r == 0 && slot < removed->directory->slot_count; slot++) {
		struct entry *entry = entry_in_slot(removed->directory, slot);

		if (entry && entry->recorded && entry->covered_id)
			r = move_cover(amending, entry, made);
	}
	return r ?: counterpart_redirect(amending, item->replaced, removed, made, item->then.child);
}

static void take_base(struct overlay *overlay, struct node *made, const struct node *removed)
{
	struct record *record = made->record;

	record->flags = (record->flags | NODE_HOST) & ~(uint32_t)NODE_OWNS_CONTENT;
	record->link_delta -= 2;
	record->base.version = removed->record->base.version;
	made->seen = host_file_from_version(overlay->host, &record->base.version);
	made->verified = made->directory->listed = false;
	if ((record->mode & ALLPERMS) == made->seen.shown_mode)
		record->flags &= ~(uint32_t)NODE_OWNS_MODE;
	if (!record->xattrs)
		record->flags &= ~(uint32_t)NODE_OWNS_XATTRS;
	record_changed(overlay, made);
}

int rejoin_item(struct amending *amending, const struct item *item)
{
	struct node *removed;
	struct entry *entry;

	if (item->action != AMEND_REJOIN)
		return 0;

	int r = amending_entry(amending, item, &entry);
	if (r == 0)
		r = load_covered(amending->overlay, entry, &removed);
	if (r < 0)
		return r;

	struct node *made = entry->child;
	if (!made || !removed || !rejoin_is_pair(removed, made)) {
		record_tidy(amending->overlay, entry);
		return 0;
	}
	r = rejoin_covers(amending, item, removed, made);
	if (r == 0) {
		take_base(amending->overlay, made, removed);
		r = amending_set_covered(amending, entry, made);
	}
	return r < 0 ? r : amending_disturb(amending, made);
}
