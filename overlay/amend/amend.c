/*
 * An amendment is a run of items, each: the action (1 byte), whether a host version follows
 * (1 byte), the directory's id and that version's fields (8 bytes each, little-endian), and the
 * name with its NUL. An action that rewrites goes on with the path and its NUL, the content's size
 * (8 bytes) and the content.
 *
 * A digest of the last one that was applied is checkpointed together with its effects. That is what
 * makes applying it again do nothing: the rows alone cannot tell a file that was settled from one
 * that the session has since removed.
 */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/amend/amending.h"
#include "overlay/tree/record.h"

#define NUMBER_COUNT 9
#define HEAD_BYTES (2 + NUMBER_COUNT * sizeof(uint64_t))

struct amend_snapshot_name amend_snapshot_name(uint64_t revision)
{
	struct amend_snapshot_name name;

	(void)snprintf(name.text, sizeof(name.text), "kept-%" PRIu64, revision);
	return name;
}

int amendment_add(struct buffer *amendment, enum amend_action action, uint64_t dir,
		  const char *name, const struct fingerprint *host)
{
	const struct fingerprint v = host ? *host : (struct fingerprint){ 0 };
	uint64_t numbers[NUMBER_COUNT] = {
		dir,   v.ino, v.size,  (uint64_t)v.mtime_ns, (uint64_t)v.ctime_ns, v.mode,
		v.uid, v.gid, v.nlink,
	};
	const size_t name_size = strlen(name) + 1;
	char *bytes = buffer_extend(amendment, HEAD_BYTES + name_size);

	if (!bytes)
		return -ENOMEM;
	for (size_t i = 0; i < NUMBER_COUNT; i++)
		numbers[i] = htole64(numbers[i]);
	bytes[0] = (char)action;
	bytes[1] = (char)(host != NULL);
	memcpy(mempcpy(bytes + 2, numbers, sizeof(numbers)), name, name_size);
	return 0;
}

int amendment_add_content(struct buffer *amendment, const char *path, const struct buffer *content)
{
	const uint64_t size = htole64(content->size);

	if (buffer_add(amendment, path, strlen(path) + 1) < 0 ||
	    buffer_add(amendment, &size, sizeof(size)) < 0)
		return -ENOMEM;
	return buffer_add(amendment, content->data ?: "", content->size);
}

static int decode_content(const struct buffer *amendment, size_t *position, struct rewrite *rewrite)
{
	const char *path = amendment->data + *position;
	const size_t left = amendment->size - *position;
	uint64_t size;
	const size_t head = strnlen(path, left) + 1 + sizeof(size);

	if (head > left)
		return -EINVAL;
	memcpy(&size, path + head - sizeof(size), sizeof(size));
	size = le64toh(size);
	if (size > left - head)
		return -EINVAL;
	rewrite->path = path;
	rewrite->content = (struct buffer){ .data = (char *)path + head, .size = size };
	*position += head + size;
	return 0;
}

static int decode_item(const struct buffer *amendment, size_t *position, struct item *item)
{
	const char *bytes = amendment->data + *position;
	const size_t left = amendment->size - *position;
	uint64_t n[NUMBER_COUNT];

	if (left <= HEAD_BYTES || !memchr(bytes + HEAD_BYTES, '\0', left - HEAD_BYTES) ||
	    !path_is_name(bytes + HEAD_BYTES) || bytes[0] < AMEND_SETTLE ||
	    bytes[0] > AMEND_RESTORE_OR_REFUSE)
		return -EINVAL;

	memcpy(n, bytes + 2, sizeof(n));
	for (size_t i = 0; i < NUMBER_COUNT; i++)
		n[i] = le64toh(n[i]);
	*item = (struct item){
		.action = (enum amend_action)bytes[0],
		.has_host = bytes[1],
		.then.dir = n[0],
		.host = { n[1], n[2], (int64_t)n[3], (int64_t)n[4], (uint32_t)n[5], (uint32_t)n[6],
			  (uint32_t)n[7], (uint32_t)n[8] },
	};
	*position += HEAD_BYTES +
		     (size_t)(stpcpy(item->then.name, bytes + HEAD_BYTES) - item->then.name) + 1;
	if (!amend_action_rewrites(item->action))
		return 0;
	return decode_content(amendment, position, &item->rewrite);
}

struct items {
	struct item *items;
	size_t count, capacity;
	uint64_t digest;
	bool left_out;
};

static void items_free(struct items *items)
{
	for (size_t i = 0; i < items->count; i++)
		body_close(items->items[i].rewrite.body);
	free(items->items);
}

/* In a directory that was made again, the base's names are those of the removed one. */
static int find_replaced(struct store *store, uint64_t revision, const struct items *items,
			 struct item *item)
{
	struct entry_row base;
	struct node_row child;

	item->replaced = item->then.covered;
	if (item->replaced || !item->then.child)
		return 0;

	int r = store_get_node(store, revision, item->then.child, &child);
	if (r < 0 || !S_ISDIR(child.mode) || (child.flags & NODE_HOST))
		return r;

	const struct item *parent = item;
	while (parent > items->items && parent->then.child != item->then.dir)
		parent--;
	if (parent->then.child != item->then.dir || !parent->replaced)
		return 0;
	r = store_get_entry(store, revision, parent->replaced, item->then.name, &base);
	item->replaced = r == 0 ? base.covered : 0;
	return r == -ENOENT ? 0 : r;
}

/* An entry that had no row at that revision was no change, and is left out. */
static int read_items(struct store *store, uint64_t revision, const struct buffer *amendment,
		      struct items *items)
{
	items->digest = revision;
	for (size_t position = 0; position < amendment->size;) {
		struct item named;

		int r = decode_item(amendment, &position, &named);
		if (r == 0)
			r = array_reserve(items->items, items->capacity, items->count + 1);
		if (r < 0)
			return r;

		struct item *item = &items->items[items->count];
		*item = named;
		r = store_get_entry(store, revision, named.then.dir, named.then.name, &item->then);
		if (r < 0 && r != -ENOENT)
			return r;
		if (r == 0 && (r = find_replaced(store, revision, items, item)) < 0)
			return r;
		items->count += r == 0;
		items->digest =
			XXH3_64bits_withSeed(named.then.name, strlen(named.then.name),
					     items->digest + (named.then.dir << 8) + named.action);
		if (amend_action_rewrites(named.action))
			items->digest =
				XXH3_64bits_withSeed(named.rewrite.content.data,
						     named.rewrite.content.size, items->digest);
	}
	items->digest |= 1;
	return 0;
}

struct entry *amending_find_entry(struct overlay *overlay, const struct item *item)
{
	struct node *dir;

	if (load_node(overlay, item->then.dir, &dir) < 0 || load_entries(overlay, dir) < 0)
		return NULL;

	struct entry *entry = entry_find(overlay, dir, item->then.name);
	return entry && load_child(overlay, entry) == 0 ? entry : NULL;
}

int amending_entry(struct amending *amending, const struct item *item, struct entry **ret)
{
	struct overlay *overlay = amending->overlay;
	struct node *dir, *covered;

	int r = revive(amending, item->then.dir, &dir);
	if (r == 0)
		r = dir ? load_entries(overlay, dir) : -EBADMSG;
	if (r == 0)
		r = record_entry(overlay, dir, item->then.name, ret);
	if (r == 0)
		r = load_child(overlay, *ret);
	if (r == 0)
		r = load_covered(overlay, *ret, &covered);
	if (r < 0)
		return r;

	/* The host may have a name here that the session's own has been hiding. */
	dir->directory->listed = false;
	dir->verified = false;
	return 0;
}

int amending_set_child(struct amending *amending, struct entry *entry, struct node *child)
{
	struct overlay *overlay = amending->overlay;

	if (entry->child == child)
		return 0;

	int r = entry->child ? node_list_add(&amending->disturbed, entry->child) : 0;
	if (r < 0)
		return r;
	record_set_child(overlay, entry, child);
	record_touch_content(overlay, entry->dir);
	if (!entry->pinned)
		notice_name(overlay, entry->dir, entry->name);
	notice_content(overlay, entry->dir);
	return 0;
}

int amending_set_covered(struct amending *amending, struct entry *entry, struct node *covered)
{
	struct node *old;

	int r = load_covered(amending->overlay, entry, &old);
	if (r == 0 && old && old != covered)
		r = node_list_add(&amending->disturbed, old);
	if (r == 0)
		record_set_covered(amending->overlay, entry, covered);
	return r;
}

static int apply_item(struct amending *amending, const struct item *item)
{
	switch (item->action) {
	case AMEND_SETTLE:
	case AMEND_SETTLE_MERGED:
	case AMEND_REBASE:
		return settle_item(amending, item);
	case AMEND_REVERT:
	case AMEND_REVERT_UNCHANGED:
	case AMEND_REVERT_OR_REFUSE:
		return revert_item(amending, item);
	case AMEND_RESTORE:
	case AMEND_RESTORE_UNDONE:
	case AMEND_RESTORE_OR_REFUSE:
		return restore_item(amending, item);
	case AMEND_REWRITE:
	case AMEND_REWRITE_BACK:
		rewrite_item(amending, item);
		return 0;
	case AMEND_REJOIN:
		return 0; /* done before all others */
	}
	return -EINVAL;
}

static int apply_items(struct overlay *overlay, uint64_t revision, struct items *items)
{
	scoped_atomic_tree(overlay);
	struct amending amending = {
		overlay,
		revision,
		.disturbed = { overlay },
		.to_follow = { overlay },
		.to_reset = { overlay },
	};

	overlay->touched = true;

	scoped_node_list(repositories, overlay);
	int r = overlap_check(&amending, items->items, items->count, AMEND_RESTORE_OR_REFUSE);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = revert_check(&amending, &items->items[i]);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = rewrite_prepare(&amending, &items->items[i]);
	if (r == 0)
		r = repositories_before_amending(&amending, items->items, &items->count,
						 &repositories);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = items->items[i].action == AMEND_REJOIN
			    ? remade_rejoin(&amending, &items->items[i])
			    : 0;
	if (r == 0)
		r = revert_prepare(&amending, items->items, items->count);
	if (r == 0)
		r = restore_prepare(&amending, items->items, &items->count);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = apply_item(&amending, &items->items[i]);
	for (size_t i = 0; r == 0 && i < items->count; i++)
		r = settle_by_path(&amending, &items->items[i]);

	int finished = amending_finish(&amending);
	if (finished == 0)
		finished = repositories_after_amending(&repositories);
	if (r == 0 && finished == 0)
		overlay->amendment_mark = items->digest;
	items->left_out = amending.left_out;

	revive_end(&amending);
	node_list_free(&amending.disturbed);
	node_list_free(&amending.to_follow);
	node_list_free(&amending.to_reset);
	return r < 0 ? r : finished;
}

int overlay_amend(struct overlay *overlay, uint64_t revision, const struct buffer *amendment,
		  struct error *err)
{
	scoped(items_free) struct items items = { 0 };
	struct store *store = overlay->config.store;

	/* So that the mark that is read is that of the last amendment, even if its sync failed. */
	int r = overlay_sync(overlay, err);
	if (r < 0)
		return r;

	r = read_items(store, revision, amendment, &items);
	if (r == 0 && items.digest != store_get_mark(store))
		r = apply_items(overlay, revision, &items);
	if (r == -ETXTBSY) {
		err->hint = "look again with 'scratchfs diff'";
		return error_set(err, r, "the session changed a chosen path just now");
	}
	if (r == -EMLINK) {
		err->hint = "name the directory's new place too";
		return error_set(err, r, "cannot bring back a directory that is still renamed");
	}
	if (r < 0)
		return store_fail(err, r, "update the layer");
	if (items.left_out &&
	    overlay_set_snapshot(overlay, amend_snapshot_name(revision).text, revision, err) < 0)
		return error_result(err);
	return overlay_sync(overlay, err);
}
