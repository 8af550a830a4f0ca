#include "journal/commit/publish/links.h"

#include "base/array.h"
#include "base/tree.h"
#include "journal/commit/publish/copy.h"
#include "journal/commit/publish/publish.h"

#define SPARE "spare" /* a slot's next file, until it is renamed there */
#define COPIES "copies"
#define ALL_FOUND 2

struct linked_slot {
	struct fingerprint version;
	uint32_t stash, slot;
};

struct linked_slots {
	const struct stashes *stashes;
	struct linked_slot *items; /* by inode, once sorted */
	size_t count, capacity;
	size_t unfound;
};

static void linked_slots_free(struct linked_slots *slots)
{
	free(slots->items);
}
#define scoped_linked_slots scoped(linked_slots_free) struct linked_slots

static int add_if_linked(struct linked_slots *slots, struct linked_slot slot)
{
	if (slot.version.mode == 0 || S_ISDIR(slot.version.mode) || slot.version.nlink < 2)
		return 0;
	if (array_reserve(slots->items, slots->capacity, slots->count + 1) < 0)
		return -ENOMEM;
	slots->items[slots->count++] = slot;
	return 0;
}

static int compare_inodes(const void *a, const void *b)
{
	const uint64_t x = ((const struct linked_slot *)a)->version.ino;
	const uint64_t y = ((const struct linked_slot *)b)->version.ino;

	return (x > y) - (x < y);
}

/* How many slots, from `first` on, hold one file. */
static size_t count_alike(const struct linked_slots *slots, size_t first)
{
	size_t end = first;

	while (end < slots->count && compare_inodes(&slots->items[first], &slots->items[end]) == 0)
		end++;
	return end - first;
}

/* The slot is never empty on the way. */
static int link_into_slot(int dir_fd, const char *name, int stash_fd, uint32_t slot)
{
	if ((unlinkat(stash_fd, SPARE, 0) < 0 && errno != ENOENT) ||
	    linkat(dir_fd, name, stash_fd, SPARE, 0) < 0 ||
	    renameat(stash_fd, SPARE, stash_fd, slot_name(slot).text) < 0)
		return negative_errno();
	return 0;
}

/* ---- Detaching ---- */

static int collect_slot(const struct tree_entry *entry, void *slots)
{
	char *end;
	const struct linked_slot slot = { fingerprint_of(&entry->st), 0,
					  (uint32_t)strtoul(entry->name, &end, 10) };
	int r = *end == '\0' ? add_if_linked(slots, slot) : 0;

	return r < 0 ? r : TREE_SKIP;
}

/* Copies each file with names elsewhere, under its first slot's name; keeps only their slots. */
static int copy_shared(struct linked_slots *slots, int stash_fd, int copies_fd)
{
	size_t kept = 0;

	for (size_t first = 0, alike; first < slots->count; first += alike) {
		const struct slot_name name = slot_name(slots->items[first].slot);

		alike = count_alike(slots, first);
		if (slots->items[first].version.nlink <= alike)
			continue;

		int r = copy_entry(stash_fd, name.text, copies_fd, name.text);
		if (r < 0 && r != -EACCES && r != -EPERM && r != -ENOSPC && r != -EDQUOT)
			return r;
		if (r < 0)
			(void)unlinkat(copies_fd, name.text, 0);
		for (size_t i = 0; r == 0 && i < alike; i++)
			slots->items[kept++] = slots->items[first + i];
	}
	slots->count = kept;
	return kept > 0 && syncfs(stash_fd) < 0 ? negative_errno() : 0;
}

static int replace_with_copies(struct linked_slots *slots, int stash_fd)
{
	if (mkdirat(stash_fd, COPIES, S_IRWXU) < 0)
		return errno == ENOSPC || errno == EDQUOT ? 0 : negative_errno();

	scoped_fd copies_fd = path_open(stash_fd, COPIES, O_PATH | O_DIRECTORY, 0);
	int r = copies_fd < 0 ? copies_fd : copy_shared(slots, stash_fd, copies_fd);

	for (size_t i = 0, first = 0; r == 0 && i < slots->count; i++) {
		if (compare_inodes(&slots->items[first], &slots->items[i]) != 0)
			first = i;
		r = link_into_slot(copies_fd, slot_name(slots->items[first].slot).text, stash_fd,
				   slots->items[i].slot);
	}
	if (r == 0)
		r = tree_remove(stash_fd, COPIES);
	return r == 0 && slots->count > 0 && syncfs(stash_fd) < 0 ? negative_errno() : r;
}

static int detach_stash(int stash_fd)
{
	scoped_linked_slots slots = { 0 };

	int r = tree_remove(stash_fd, COPIES);
	if (r == 0)
		r = tree_remove(stash_fd, SPARE);
	if (r == 0)
		r = tree_walk(stash_fd, ".", collect_slot, &slots);
	if (r < 0 || slots.count == 0)
		return r;
	qsort(slots.items, slots.count, sizeof(*slots.items), compare_inodes);
	return replace_with_copies(&slots, stash_fd);
}

int links_detach(const struct stashes *stashes, struct error *err)
{
	for (uint32_t i = 0; i < stashes->count; i++) {
		int r = stashes->items[i].fd >= 0 ? detach_stash(stashes->items[i].fd) : 0;
		if (r < 0)
			return error_set(err, r, "keep a copy of a hard-linked file: %m");
	}
	return 0;
}

/* ---- Rejoining ---- */

static int visit_candidate(const struct tree_entry *entry, void *context)
{
	struct linked_slots *slots = context;
	const struct linked_slot key = { fingerprint_of(&entry->st) };

	if (S_ISDIR(key.version.mode))
		return tree_skip_unreadable(entry);

	struct linked_slot *slot =
		bsearch(&key, slots->items, slots->count, sizeof(key), compare_inodes);
	while (slot && slot > slots->items && compare_inodes(slot - 1, &key) == 0)
		slot--;
	for (; slot && slot < slots->items + slots->count && compare_inodes(slot, &key) == 0;
	     slot++) {
		if (!fingerprint_same_content(&slot->version, &key.version))
			continue;

		int r = link_into_slot(entry->dir_fd, entry->name,
				       slots->stashes->items[slot->stash].fd, slot->slot);
		if (r < 0 && r != -EXDEV && r != -EPERM)
			return r;
		if (r == 0) {
			slot->version.mode = 0;
			slots->unfound--;
		}
	}
	return slots->unfound == 0 ? ALL_FOUND : 0;
}

static int collect_copies(struct linked_slots *slots, const struct script *script)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < script->op_count; i++) {
		const struct op *op = &script->ops[i];
		struct fingerprint held;

		if (op->kind != OP_SWAP || op->in.nlink < 2 || op->stash >= slots->stashes->count)
			continue;
		r = look_at(slots->stashes->items[op->stash].fd, slot_name(op->slot).text, &held);
		if (r == 0 && held.mode != 0 && held.ino != op->in.ino)
			r = add_if_linked(slots,
					  (struct linked_slot){ op->in, op->stash, op->slot });
	}
	slots->unfound = slots->count;
	return r;
}

int links_rejoin(const struct stashes *stashes, const struct script *script, const char *workspace,
		 struct error *err)
{
	scoped_linked_slots slots = { stashes };

	int r = collect_copies(&slots, script);
	if (r == 0 && slots.count > 0) {
		qsort(slots.items, slots.count, sizeof(*slots.items), compare_inodes);
		r = tree_walk(AT_FDCWD, workspace, visit_candidate, &slots);
	}
	return r < 0 ? error_set(err, r, "link files to their other names again: %m") : 0;
}
