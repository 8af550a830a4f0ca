#include "git/base/merge.h"
#include "overlay/host/absorb.h"
#include "overlay/host/copyup.h"
#include "overlay/tree/descriptors.h"
#include "overlay/tree/record.h"

static void take_content(struct overlay *overlay, struct node *own, struct base_merge *merge)
{
	body_close(own->record->body);
	own->record->body = take_ptr(merge->content);
	record_touch_content(overlay, own);
	own->outdated = true;
	notice_content(overlay, own);
}

struct rejoining {
	struct overlay *overlay;
	struct node *made;
};

static int hand_over(struct entry *from, void *context)
{
	const struct rejoining *rejoining = context;
	struct overlay *overlay = rejoining->overlay;
	struct node *base;
	struct entry *to;

	int r = load_covered(overlay, from, &base)
		?: edit_find(overlay, rejoining->made, from->name, &(struct node *){ NULL })
		?: record_entry(overlay, rejoining->made, from->name, &to);
	if (r < 0)
		return r;
	record_set_covered(overlay, from, NULL);
	record_set_covered(overlay, to, base);
	record_tidy(overlay, from);
	record_tidy(overlay, to);
	return 0;
}

static int rejoin(struct overlay *overlay, struct entry *entry, const struct base_merge *merge)
{
	struct node *made = entry->child, *removed;

	int r = load_covered(overlay, entry, &removed)
			?: edit_visit(overlay, removed, hand_over,
				      &(struct rejoining){ overlay, made });
	if (r < 0)
		return r;
	record_set_covered(overlay, entry, NULL);
	edit_join(overlay, entry, made);
	if (made->record->mode != merge->host.version.mode)
		made->record->flags |= NODE_OWNS_MODE;
	return 0;
}

/* Where the two are to stay apart, the session's version replaces a node that only covers. */
static int cover(struct overlay *overlay, struct entry *entry, const struct base_merge *merge)
{
	const struct fingerprint *host = &merge->host.version;
	struct node *node = merge->action == MERGE_APART
				    ? record_make(overlay, host->mode, host->uid, host->gid)
				    : entry->child;

	if (!node)
		return -ENOMEM;
	edit_join(overlay, entry, node);
	if (node != entry->child)
		record_disown(overlay, node, NODE_OWNS_ANYTHING);
	return 0;
}

static void name_directory(struct overlay *overlay, struct entry *entry, struct node *dir)
{
	record_set_child(overlay, entry, dir);
	record_touch_status(overlay, dir);
	notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
}

/* A file is copied, and a directory, which is `base`, is renamed. */
static int put_beside(struct overlay *overlay, const struct base_merge *merge, struct node *base)
{
	const char *name = merge->beside;
	struct entry *entry;

	if (!base || !base->directory)
		return edit_make(overlay, merge->dir, name, merge->host.version.mode, merge->base,
				 EDIT_SESSION, NULL);

	const int r = record_entry(overlay, merge->dir, name, &entry);
	if (r == 0)
		name_directory(overlay, entry, base);
	return r;
}

static void rebase_directory(struct overlay *overlay, struct entry *entry, struct node *dir)
{
	if (dir->record->names == 0)
		name_directory(overlay, entry, dir);
	else if (dir != entry->child)
		dir->record->base.moved_ns = clock_ns(CLOCK_REALTIME);
	dir->directory->listed = false;
	notice_content(overlay, dir);
	absorb_later(overlay, dir);
}

static void rebase(struct overlay *overlay, struct entry *entry, struct node *base,
		   struct base_merge *merge)
{
	struct node *own = entry->child;
	struct record *record = base->record;

	if (own && own != base && !node_is_host(own) &&
	    own->record->mode == record->base.version.mode) {
		own->record->mode = merge->host.version.mode;
		record_changed(overlay, own);
	}
	descriptor_drop(overlay, base);
	base->seen = merge->host;
	base->verified = false;
	record->base.version = merge->host.version;
	record_changed(overlay, base);
	notice_attributes(overlay, own ?: base);
	if (base->directory) {
		rebase_directory(overlay, entry, base);
		return;
	}
	if (!own && node_follows_host(base)) {
		base->outdated = true;
		notice_content(overlay, base);
	}

	/* An unchanged copy stays one. */
	if (!node_follows_host(base) && base_is_content(base) && !merge->has_content) {
		body_close(record->body);
		record->body = body_ref(merge->base);
		base->outdated = true;
		notice_content(overlay, base);
	}
	body_close(record->base.body);
	record->base.body = take_ptr(merge->base);
	record->flags = (record->flags | NODE_BASE_KEPT) & ~(uint32_t)NODE_BASE_UNSEEN;
	if (merge->has_content)
		take_content(overlay, own ?: base, merge);
}

int merge_apply(struct overlay *overlay, struct base_merge *merge)
{
	struct entry *entry = entry_find(overlay, merge->dir, merge->name);
	struct node *base;

	if (merge->action == MERGE_BESIDE)
		return put_beside(overlay, merge, NULL);

	int r = merge->uncovers ? uncover(overlay, entry) : 0;
	if (r < 0 || merge->action == MERGE_FORGET)
		return r ?: edit_forget(overlay, merge->dir, merge->name);
	if (!merge->host.version.mode)
		return 0;

	if (merge->action == MERGE_REJOIN)
		r = rejoin(overlay, entry, merge);
	else if (!entry->covered_id)
		r = cover(overlay, entry, merge);
	r = r ?: load_covered(overlay, entry, &base);
	if (r == 0 && merge->action == MERGE_APART)
		r = put_beside(overlay, merge, base);
	if (r == 0)
		rebase(overlay, entry, base, merge);
	return r;
}
