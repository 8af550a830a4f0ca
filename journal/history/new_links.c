#include "journal/history/new_links.h"

#include "base/array.h"

struct new_link_count {
	uint64_t ino;
	int64_t names; /* those that it got, less those that it left */
};

static int compare_inodes(const void *a, const void *b)
{
	const struct new_link_count *x = a, *y = b;

	return (x->ino > y->ino) - (x->ino < y->ino);
}

static void sum_up(struct new_links *links)
{
	size_t last = 0;

	if (links->count == 0)
		return;
	qsort(links->items, links->count, sizeof(*links->items), compare_inodes);
	for (size_t i = 1; i < links->count; i++)
		if (links->items[i].ino == links->items[last].ino)
			links->items[last].names += links->items[i].names;
		else
			links->items[++last] = links->items[i];
	links->count = last + 1;
}

int new_links_count(struct new_links *links, const struct script *script)
{
	for (size_t i = 0; i < script->op_count; i++) {
		const struct op *op = &script->ops[i];

		if (op->kind != OP_SWAP || !(op->flags & OP_MOVED))
			continue;
		if (array_reserve(links->items, links->capacity, links->count + 1) < 0)
			return -ENOMEM;
		links->items[links->count++] = op->in.mode
						       ? (struct new_link_count){ op->in.ino, 1 }
						       : (struct new_link_count){ op->out.ino, -1 };
	}
	sum_up(links);
	return 0;
}

bool new_links_may_go(const struct new_links *links, const struct fingerprint *arrived,
		      const struct fingerprint *found)
{
	const struct new_link_count key = { arrived->ino };
	const struct new_link_count *added =
		links->count > 0
			? bsearch(&key, links->items, links->count, sizeof(key), compare_inodes)
			: NULL;

	return !added || added->names <= 0 ||
	       (found->ino == arrived->ino && found->nlink > added->names);
}
