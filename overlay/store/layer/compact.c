#include "overlay/store/layer/compact.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

#define GARBAGE_BYTES_MIN ((uint64_t)4 << 20)
#define ROUND_BYTES_MAX ((uint64_t)32 << 20) /* an fsync() may be waiting behind a round */

/* A pack is emptied when one part in this many is garbage, or fewer once a write was refused. */
#define GARBAGE_SHARE 3
#define GARBAGE_SHARE_WHEN_FULL 16

struct pack_use {
	uint32_t pack;
	uint64_t length, used;
	bool chosen;
};

struct body_move {
	uint64_t body, size;
	struct pack_place from, to;
};

struct compaction {
	struct store *store;
	uint32_t first_open; /* packs before this one gain no more users */
	struct pack_use *uses;
	size_t use_count, use_capacity;
	struct body_move *moves;
	size_t move_count, move_capacity;
	int (*visit)(struct compaction *compaction, struct pack_use *use, struct body_move move);
	struct layer_header header;
};

static void compaction_free(struct compaction *compaction)
{
	free(compaction->uses);
	free(compaction->moves);
}

static bool same_place(struct pack_place a, struct pack_place b)
{
	return a.pack == b.pack && a.offset == b.offset;
}

static int compare_packs(const void *a, const void *b)
{
	uint32_t x = ((const struct pack_use *)a)->pack, y = ((const struct pack_use *)b)->pack;

	return (x > y) - (x < y);
}

static int compare_used(const void *a, const void *b)
{
	uint64_t x = ((const struct pack_use *)a)->used, y = ((const struct pack_use *)b)->used;

	return (x > y) - (x < y);
}

static int compare_moves(const void *a, const void *b)
{
	struct pack_place x = ((const struct body_move *)a)->from,
			  y = ((const struct body_move *)b)->from;

	if (x.pack != y.pack)
		return x.pack > y.pack ? 1 : -1;
	return (x.offset > y.offset) - (x.offset < y.offset);
}

static int add_pack(struct file_id id, uint64_t length, void *context)
{
	struct compaction *c = context;

	if (id.kind != FILE_PACK || id.number >= c->first_open)
		return 0;
	if (array_reserve(c->uses, c->use_capacity, c->use_count + 1) < 0)
		return -ENOMEM;
	c->uses[c->use_count++] = (struct pack_use){ (uint32_t)id.number, length };
	return 0;
}

static int visit_place(struct compaction *c, uint64_t body, uint64_t size, struct pack_place place)
{
	struct pack_use *use = bsearch(&(struct pack_use){ place.pack }, c->uses, c->use_count,
				       sizeof(*use), compare_packs);

	return use ? c->visit(c, use, (struct body_move){ body, size, place }) : 0;
}

static int visit_row(const struct body_row *row, void *context)
{
	return visit_place(context, row->id, row->size, row->place);
}

/* A tracked body that is not queued lies where its row says. */
static int visit_handle(const struct body *body, void *context)
{
	if (body->tracked && !body->queued)
		return 0;
	return visit_place(context, body->id, body->size, body->place);
}

static int visit_users(struct compaction *c,
		       int (*visit)(struct compaction *c, struct pack_use *use,
				    struct body_move move))
{
	scoped_txn txn = { 0 };

	qsort(c->uses, c->use_count, sizeof(*c->uses), compare_packs);
	c->visit = visit;
	int r = bodies_for_each(&c->store->bodies, visit_handle, c);
	if (r == 0)
		r = db_read(c->store->db, &txn);
	return r < 0 ? r : body_rows_scan(&txn, 0, visit_row, c);
}

static int count_use(maybe_unused struct compaction *c, struct pack_use *use, struct body_move move)
{
	use->used = MIN(use->used + packed_bytes(move.size), use->length);
	return 0;
}

static int plan_move(struct compaction *c, struct pack_use *use, struct body_move move)
{
	if (!use->chosen)
		return 0;
	if (array_reserve(c->moves, c->move_capacity, c->move_count + 1) < 0)
		return -ENOMEM;
	c->moves[c->move_count++] = move;
	return 0;
}

/* Closes the packs, finds how much of each is used, and corrects the running counts. */
static int survey(struct compaction *c)
{
	struct bodies *bodies = &c->store->bodies;

	pthread_mutex_lock(&bodies->content_lock);
	packs_rotate(&bodies->packs);
	c->first_open = bodies->packs.current;
	uint64_t counted = bodies->space->pack_bytes;
	bodies->packs.garbage_bytes = 0;
	pthread_mutex_unlock(&bodies->content_lock);

	int r = files_list(&bodies->files, add_pack, c);
	if (r == 0 && c->use_count > 0)
		r = visit_users(c, count_use);
	if (r < 0)
		return r;

	uint64_t found = 0;
	for (size_t i = 0; i < c->use_count; i++) {
		found += c->uses[i].length;
		bodies->packs.garbage_bytes += c->uses[i].length - c->uses[i].used;
	}
	bodies->space->pack_bytes += found - counted;
	return 0;
}

/* Says whether it chose any. */
static bool choose_packs(struct compaction *c)
{
	uint64_t share = c->store->space.refused ? GARBAGE_SHARE_WHEN_FULL : GARBAGE_SHARE;
	uint64_t budget = ROUND_BYTES_MAX;
	bool any = false;
	struct statvfs disk;

	if (fstatvfs(c->store->dir_fd, &disk) == 0 && disk.f_blocks > 0)
		budget = MIN(budget, disk.f_bavail * disk.f_frsize / 4 * 3);

	qsort(c->uses, c->use_count, sizeof(*c->uses), compare_used);
	for (struct pack_use *use = c->uses; use < c->uses + c->use_count; use++) {
		use->chosen =
			use->used <= budget && (use->length - use->used) * share >= use->length;
		budget -= use->chosen ? use->used : 0;
		any |= use->chosen;
	}
	return any;
}

static int append(struct bodies *bodies, const void *data, struct body_move *move)
{
	scoped_lock(&bodies->content_lock);

	return packs_append(&bodies->packs, data, packed_bytes(move->size), &move->to);
}

static int copy_bodies(struct compaction *c)
{
	struct bodies *bodies = &c->store->bodies;
	int r = 0;

	scoped_free void *data = malloc(packed_bytes(SMALL_BYTES_MAX));
	if (!data)
		return -ENOMEM;

	if (c->move_count > 0)
		qsort(c->moves, c->move_count, sizeof(*c->moves), compare_moves);
	for (size_t i = 0; r == 0 && i < c->move_count; i++) {
		struct body_move *move = &c->moves[i];

		r = packs_read(&bodies->packs, move->from, move->size, data);
		if (r == 0)
			r = append(bodies, data, move);
	}
	return r;
}

static int move_rows(struct txn *txn, void *context)
{
	struct compaction *c = context;

	for (size_t i = 0; i < c->move_count; i++) {
		const struct body_move *move = &c->moves[i];
		struct body_row row;

		int r = body_row_get(txn, move->body, &row);
		if (r == 0 && same_place(row.place, move->from)) {
			row.place = move->to;
			r = body_row_put(txn, &row);
		}
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return header_put(txn, &c->header);
}

static void move_handle(struct bodies *bodies, const struct body_move *move)
{
	scoped_lock(&bodies->content_lock);
	scoped_body *body = bodies_find(bodies, move->body);

	if (body && same_place(body->place, move->from))
		body->place = move->to;
}

static int move_bodies(struct compaction *c)
{
	struct store *store = c->store;

	int r = copy_bodies(c);
	if (r < 0)
		return r;

	c->header = store_current_header(store);
	for (size_t i = 0; i < c->use_count; i++)
		c->header.pack_bytes -= c->uses[i].chosen ? c->uses[i].length : 0;
	r = packs_sync(&store->bodies.packs, (struct pack_range){ c->first_open, c->header.pack });
	if (r == 0)
		r = files_sync_names(&store->bodies.files);
	if (r == 0 && store->db)
		r = store_commit(store, move_rows, c, &c->header);
	for (size_t i = 0; r == 0 && i < c->move_count; i++)
		move_handle(&store->bodies, &c->moves[i]);
	return r;
}

static void remove_chosen(struct compaction *c)
{
	struct bodies *bodies = &c->store->bodies;

	for (const struct pack_use *use = c->uses; use < c->uses + c->use_count; use++) {
		if (!use->chosen)
			continue;
		file_remove(&bodies->files, (struct file_id){ FILE_PACK, use->pack });
		bodies->space->pack_bytes -= use->length;
		bodies->packs.garbage_bytes -= use->length - use->used;
	}
}

bool compaction_is_due(struct store *store)
{
	uint64_t garbage = store->bodies.packs.garbage_bytes, all = store->space.pack_bytes;

	if (store->space.refused)
		return garbage > 0 && garbage >= all / (GARBAGE_SHARE_WHEN_FULL / 2);
	return garbage >= GARBAGE_BYTES_MIN && garbage >= all / 2;
}

int compact_packs(struct store *store)
{
	scoped(compaction_free) struct compaction c = { .store = store };

	int r = survey(&c);
	if (r < 0 || c.use_count == 0)
		return r;

	if (!choose_packs(&c))
		return 0;
	r = visit_users(&c, plan_move);
	if (r == 0)
		r = move_bodies(&c);
	if (r == 0)
		remove_chosen(&c);
	return r;
}
