#include "overlay/store/db/pages.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/io.h"

#define LMDB_MAGIC 0xBEEFC0DE
#define LMDB_DATA_FORMAT 1
#define META_PAGES 2
#define NO_PAGE SIZE_MAX
#define LMDB_DEPTH_MAX 32 /* of LMDB's cursors */
#define LMDB_PAGE_BYTES_MIN 4096
#define LMDB_PAGE_BYTES_MAX 32768

enum {
	PAGE_BRANCH = 1,
	PAGE_LEAF = 2,
	PAGE_OVERFLOW = 4,
	PAGE_META = 8
};
enum {
	CELL_OVERFLOWS = 1
};

struct lmdb_page {
	size_t number;
	uint16_t unused, flags;
	union {
		struct {
			uint16_t lower, upper; /* of the gap between the offsets and the cells */
		};
		uint32_t span; /* of an overflow page */
	};
};

struct cell_head {
	uint32_t size; /* of the value; in a branch, the low bits of the child's number */
	uint16_t flags, key_size;
};

struct tree {
	uint32_t page_bytes; /* in the free tree only */
	uint16_t flags, depth;
	size_t branches, leaves, overflows, rows, root;
};

struct meta {
	struct lmdb_page page;
	uint32_t magic, format;
	size_t address, map_bytes;
	struct tree free, main;
	size_t last_page, transaction;
};

struct lmdb_cell {
	struct cell_head head;
	struct bytes key, value; /* a value that overflows is the number of its first page */
};

/* The keys that a page may hold: from `low`, and below `high`. Either may be empty. */
struct range {
	struct bytes low, high;
};

struct page_walk {
	int fd;
	size_t page_bytes, page_count;
	uint8_t *claimed; /* a bit for each page that is in a tree or free */
	const struct tree *tree;
	size_t rows;
	row_visitor *visit; /* NULL in the free tree */
	void *context;
};

static int read_exactly(int fd, void *data, size_t size, uint64_t offset)
{
	ssize_t n = io_read_at(fd, data, size, offset);

	if (n < 0)
		return (int)n;
	return (size_t)n == size ? 0 : -EBADMSG;
}

static int read_meta(int fd, uint64_t offset, struct meta *meta)
{
	int r = read_exactly(fd, meta, sizeof(*meta), offset);
	if (r < 0)
		return r;

	size_t page_bytes = meta->free.page_bytes;
	bool sound = meta->page.flags == PAGE_META && meta->magic == LMDB_MAGIC &&
		     meta->format == LMDB_DATA_FORMAT && meta->address == 0 &&
		     page_bytes >= LMDB_PAGE_BYTES_MIN && page_bytes <= LMDB_PAGE_BYTES_MAX &&
		     powerof2(page_bytes) && meta->map_bytes <= PAGES_FILE_BYTES_MAX &&
		     meta->last_page >= META_PAGES - 1 &&
		     meta->last_page < meta->map_bytes / page_bytes && meta->main.flags == 0;
	return sound ? 0 : -EBADMSG;
}

static int read_metas(int fd, struct meta metas[META_PAGES])
{
	int r = read_meta(fd, 0, &metas[0]);

	if (r == 0)
		r = read_meta(fd, metas[0].free.page_bytes, &metas[1]);
	if (r < 0)
		return r;

	bool alike = metas[0].free.page_bytes == metas[1].free.page_bytes &&
		     metas[0].free.flags == metas[1].free.flags;
	return alike ? 0 : -EBADMSG;
}

int pages_check_head(int fd)
{
	struct meta metas[META_PAGES];

	return read_metas(fd, metas);
}

static bool is_claimed(const struct page_walk *walk, size_t number)
{
	return isset(walk->claimed, number);
}

/* A page has one use, which also rules out cycles. */
static int claim(struct page_walk *walk, size_t number)
{
	if (number < META_PAGES || number >= walk->page_count || is_claimed(walk, number))
		return -EBADMSG;
	setbit(walk->claimed, number);
	return 0;
}

static size_t load_word(const uint8_t *data)
{
	size_t word;

	memcpy(&word, data, sizeof(word));
	return word;
}

static size_t cell_count(const struct lmdb_page *page)
{
	return (page->lower - sizeof(*page)) / sizeof(uint16_t);
}

static bool read_cell(const struct page_walk *walk, const struct lmdb_page *page, size_t index,
		      struct lmdb_cell *cell)
{
	size_t offset = ((const uint16_t *)(page + 1))[index];

	if (offset % 2 != 0 || offset + sizeof(cell->head) > walk->page_bytes)
		return false;
	memcpy(&cell->head, (const uint8_t *)page + offset, sizeof(cell->head));
	offset += sizeof(cell->head);

	cell->key = (struct bytes){ (const uint8_t *)page + offset, cell->head.key_size };
	cell->value = (struct bytes){ cell->key.data + cell->key.size, cell->head.size };
	if (page->flags == PAGE_BRANCH)
		cell->value.size = 0;
	else if (cell->head.flags == CELL_OVERFLOWS)
		cell->value.size = sizeof(size_t);
	return cell->key.size <= ENCODING_BYTES_MAX &&
	       (uint64_t)offset + cell->key.size + cell->value.size <= walk->page_bytes;
}

/* The cells must fill the page from `upper` on: LMDB moves them about by that rule. */
static bool cells_are_sound(const struct page_walk *walk, const struct lmdb_page *page)
{
	size_t filled = 0;

	if (page->lower <= sizeof(*page) || page->lower % 2 != 0 || page->lower > page->upper ||
	    page->upper > walk->page_bytes)
		return false;
	for (size_t i = 0; i < cell_count(page); i++) {
		struct lmdb_cell cell;

		if (!read_cell(walk, page, i, &cell) ||
		    cell.key.data < (const uint8_t *)page + page->upper + sizeof(cell.head))
			return false;
		filled += roundup(sizeof(cell.head) + cell.key.size + cell.value.size, 2);
	}
	return filled == walk->page_bytes - page->upper;
}

/* The free tree's keys are transaction numbers in the machine's own order. */
static bool precedes(const struct page_walk *walk, struct bytes a, struct bytes b)
{
	if (a.size == 0 || b.size == 0)
		return true;
	if (walk->visit)
		return bytes_compare(a, b) < 0;
	return a.size == sizeof(size_t) && b.size == sizeof(size_t) &&
	       load_word(a.data) < load_word(b.data);
}

static bool is_in_range(const struct page_walk *walk, struct bytes key, struct range range)
{
	return key.size > 0 &&
	       (bytes_compare(range.low, key) == 0 || precedes(walk, range.low, key)) &&
	       precedes(walk, key, range.high);
}

/* A list is a count and then the pages. */
static int claim_free_list(struct page_walk *walk, struct bytes list)
{
	size_t words = list.size / sizeof(size_t);
	int r = words > 0 && load_word(list.data) < words ? 0 : -EBADMSG;

	for (size_t i = 1; r == 0 && i <= load_word(list.data); i++)
		r = claim(walk, load_word(list.data + i * sizeof(size_t)));
	return r;
}

static int claim_long_free_list(struct page_walk *walk, size_t first, size_t size)
{
	uint64_t offset = (uint64_t)first * walk->page_bytes;
	struct lmdb_page page;

	int r = claim(walk, first);
	if (r == 0)
		r = read_exactly(walk->fd, &page, sizeof(page), offset);
	if (r < 0)
		return r;
	if (page.number != first || page.flags != PAGE_OVERFLOW ||
	    (uint64_t)page.span * walk->page_bytes < (uint64_t)size + sizeof(page))
		return -EBADMSG;
	for (size_t i = 1; r == 0 && i < page.span; i++)
		r = claim(walk, first + i);
	if (r < 0)
		return r;

	scoped_free uint8_t *list = malloc(size + 1);
	if (!list)
		return -ENOMEM;
	r = read_exactly(walk->fd, list, size, offset + sizeof(page));
	return r < 0 ? r : claim_free_list(walk, (struct bytes){ list, size });
}

static int visit_leaf_cell(struct page_walk *walk, const struct lmdb_cell *cell)
{
	walk->rows++;
	if (!walk->visit && cell->head.flags == CELL_OVERFLOWS)
		return claim_long_free_list(walk, load_word(cell->value.data), cell->head.size);
	if (cell->head.flags != 0)
		return -EBADMSG;
	if (!walk->visit)
		return claim_free_list(walk, cell->value);
	return walk->visit(cell->key, cell->value, walk->context);
}

static int walk_page(struct page_walk *walk, size_t number, unsigned depth, struct range range);

static int walk_cell(struct page_walk *walk, const struct lmdb_page *page, size_t index,
		     unsigned depth, struct range range)
{
	struct lmdb_cell cell, next;

	if (!read_cell(walk, page, index, &cell))
		return -EBADMSG;
	if (index + 1 < cell_count(page)) {
		if (!read_cell(walk, page, index + 1, &next) || !is_in_range(walk, next.key, range))
			return -EBADMSG;
		range.high = next.key;
	}
	if (page->flags == PAGE_LEAF)
		return is_in_range(walk, cell.key, range) ? visit_leaf_cell(walk, &cell) : -EBADMSG;

	if (index > 0) /* the first key of a branch means nothing */
		range.low = cell.key;
	return walk_page(walk, (size_t)((uint64_t)cell.head.flags << 32 | cell.head.size),
			 depth + 1, range);
}

static int walk_page(struct page_walk *walk, size_t number, unsigned depth, struct range range)
{
	scoped_free struct lmdb_page *page = malloc(walk->page_bytes);
	if (!page)
		return -ENOMEM;

	int r = claim(walk, number);
	if (r == 0)
		r = read_exactly(walk->fd, page, walk->page_bytes,
				 (uint64_t)number * walk->page_bytes);
	if (r < 0)
		return r;
	if (page->number != number ||
	    page->flags != (depth < walk->tree->depth ? PAGE_BRANCH : PAGE_LEAF) ||
	    !cells_are_sound(walk, page))
		return -EBADMSG;

	for (size_t i = 0; r == 0 && i < cell_count(page); i++)
		r = walk_cell(walk, page, i, depth, range);
	return r;
}

static int walk_tree(struct page_walk *walk, const struct tree *tree, row_visitor *visit)
{
	if (tree->root == NO_PAGE)
		return tree->depth == 0 && tree->rows == 0 ? 0 : -EBADMSG;
	if (tree->depth == 0 || tree->depth > LMDB_DEPTH_MAX)
		return -EBADMSG;

	walk->tree = tree;
	walk->visit = visit;
	walk->rows = 0;
	int r = walk_page(walk, tree->root, 1, (struct range){ 0 });
	return r == 0 && walk->rows != tree->rows ? -EBADMSG : r;
}

int pages_check(int fd, uint64_t transaction, row_visitor *visit, void *context)
{
	struct meta metas[META_PAGES];

	int r = read_metas(fd, metas);
	if (r < 0)
		return r;

	const struct meta *meta = &metas[transaction % META_PAGES];
	uint64_t other = metas[(transaction + 1) % META_PAGES].transaction;

	/* Readers are given the last transaction while the next is still being synced. */
	if (meta->transaction != transaction ||
	    (other != transaction - 1 && other != transaction + 1))
		return -EBADMSG;

	scoped_free uint8_t *claimed = calloc(meta->last_page / NBBY + 1, 1);
	if (!claimed)
		return -ENOMEM;

	struct page_walk walk = { fd, meta->free.page_bytes, meta->last_page + 1, claimed,
				  .context = context };
	r = walk_tree(&walk, &meta->free, NULL);
	return r < 0 ? r : walk_tree(&walk, &meta->main, visit);
}

/* Trusts nothing in the page's head, which may be the damaged part. */
static int salvage_page(struct page_walk *walk, struct lmdb_page *page, row_visitor *visit)
{
	const uint16_t *offsets = (const uint16_t *)(page + 1);
	size_t cells_start = walk->page_bytes;
	bool head_is_sound = page->flags == PAGE_LEAF && cells_are_sound(walk, page);
	int r = 0;

	page->flags = PAGE_LEAF;
	for (size_t i = 0; r == 0 && sizeof(*page) + (i + 1) * sizeof(*offsets) <= cells_start;
	     i++) {
		struct lmdb_cell cell;

		if (head_is_sound && i == cell_count(page))
			break;
		if (read_cell(walk, page, i, &cell))
			r = visit(cell.key, cell.value, walk->context);
	}
	return r;
}

/* Claims the free pages, if they are known for certain. */
static void exclude_free_pages(struct page_walk *walk, const struct meta metas[META_PAGES])
{
	const struct meta *meta = &metas[metas[1].transaction > metas[0].transaction];

	if (walk_tree(walk, &meta->free, NULL) < 0)
		memset(walk->claimed, 0, walk->page_count / NBBY + 1);
}

int pages_salvage(int fd, row_visitor *visit, void *context)
{
	struct meta metas[META_PAGES];
	struct stat st;

	if (fstat(fd, &st) < 0)
		return negative_errno();

	bool has_head = read_metas(fd, metas) == 0;
	size_t page_bytes = has_head ? metas[0].free.page_bytes
				     : MIN((size_t)getpagesize(), LMDB_PAGE_BYTES_MAX);
	size_t page_count = (size_t)st.st_size / page_bytes;
	scoped_free uint8_t *claimed = calloc(page_count / NBBY + 1, 1);
	scoped_free struct lmdb_page *page = malloc(page_bytes);
	if (!claimed || !page)
		return -ENOMEM;

	struct page_walk walk = { fd, page_bytes, page_count, claimed, .context = context };
	if (has_head)
		exclude_free_pages(&walk, metas);

	int r = 0;
	for (size_t number = META_PAGES; r == 0 && number < page_count; number++)
		if (!is_claimed(&walk, number) &&
		    read_exactly(fd, page, page_bytes, (uint64_t)number * page_bytes) == 0)
			r = salvage_page(&walk, page, visit);
	return r;
}
