#include "overlay/store/layer/bodies.h"

#include <fcntl.h>
#include <utlist.h>

#include "overlay/store/layer/small.h"

static uint64_t hash_body(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct body, link)->id);
}

int bodies_init(struct bodies *bodies, int dir_fd, enum store_access access)
{
	files_init(&bodies->files, dir_fd, access == STORE_WRITE ? O_RDWR : O_RDONLY);
	bodies->packs = (struct packs){ .files = &bodies->files, .space = bodies->space };
	bodies->large_home = (struct large_home){ &bodies->files, bodies->space, { bodies->db } };
	pthread_mutex_init(&bodies->content_lock, NULL);
	pthread_mutex_init(&bodies->table_lock, NULL);
	return sums_init(&bodies->large_home.sums) ?: table_init(&bodies->table, hash_body);
}

bool bodies_free(struct bodies *bodies)
{
	bool settled = !bodies->queue && !bodies->replaced;
	struct large *large, *next_large;

	small_drop_drafts(bodies);
	for (struct body *body = bodies->queue, *next; body; body = next) {
		next = body->next_queued;
		body_close(body);
	}
	LL_FOREACH_SAFE(bodies->replaced, large, next_large)
		large_close(large);
	bodies_remove_unused(bodies);

	table_free(&bodies->table);
	sums_free(&bodies->large_home.sums);
	files_free(&bodies->files);
	pthread_mutex_destroy(&bodies->content_lock);
	pthread_mutex_destroy(&bodies->table_lock);
	return settled && !bodies->files.lost_writes && !bodies->files.has_orphans;
}

/* Takes over `large`. */
static int add_handle(struct bodies *bodies, const struct body_row *row, struct large *large,
		      struct body **ret)
{
	struct body *body = malloc(sizeof(*body));
	if (!body) {
		large_close(large);
		return -ENOMEM;
	}

	*body = (struct body){
		.bodies = bodies,
		.id = row->id,
		.revision = row->revision,
		.size = row->size,
		.place = row->place,
		.large = large,
		.references = 1,
		.names = row->names,
		.tracked = row->names > 0,
	};

	scoped_lock(&bodies->table_lock);
	table_add(&bodies->table, &body->link);
	*ret = body;
	return 0;
}

int bodies_create(struct bodies *bodies, uint64_t id, uint64_t revision, struct body **ret)
{
	const struct intent intent = { INTENT_CREATE, id, .revision = revision };

	int r = add_handle(bodies, &(struct body_row){ id, revision }, NULL, ret);
	if (r == 0)
		(*ret)->round = intents_gather(bodies->intents, &intent);
	return r;
}

struct body *bodies_find(struct bodies *bodies, uint64_t id)
{
	scoped_lock(&bodies->table_lock);

	for (struct table_link *l = table_chain(&bodies->table, table_hash_number(id)); l;
	     l = l->next) {
		struct body *body = container_of(l, struct body, link);

		if (body->id == id) {
			body->references++;
			return body;
		}
	}
	return NULL;
}

int bodies_get_row(struct bodies *bodies, uint64_t id, struct body_row *ret)
{
	scoped_txn txn = { 0 };

	int r = db_read(*bodies->db, &txn);
	if (r == 0)
		r = body_row_get(&txn, id, ret);
	return r == -ENOENT ? -EBADMSG : r;
}

static int take_if_large(const struct body_row *row, void *ret)
{
	*(struct body_row *)ret = *row;
	return row->file != 0;
}

int bodies_next_large(struct bodies *bodies, struct body_row *row)
{
	scoped_txn txn = { 0 };

	int r = db_read(*bodies->db, &txn);
	if (r == 0)
		r = body_rows_scan(&txn, row->id + 1, take_if_large, row);
	if (r == 0)
		return -ENOENT;
	return r < 0 ? r : 0;
}

/*
 * A checkpoint commits a row and then, under content_lock, brings the handle into line. So either
 * this reads the new row, or the checkpoint finds the new handle.
 */
static int load(struct bodies *bodies, uint64_t id, struct body **ret)
{
	scoped_lock(&bodies->content_lock);
	struct large *large = NULL;
	scoped_txn txn = { 0 };
	struct body_row row;

	*ret = bodies_find(bodies, id);
	if (*ret)
		return 0;

	int r = db_read(*bodies->db, &txn);
	if (r == 0)
		r = body_row_get(&txn, id, &row);
	if (r == 0 && row.file != 0)
		r = large_open(&bodies->large_home, &txn, &row, &large);
	db_end(&txn); /* no lock of the bodies' is taken within one */
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;
	return add_handle(bodies, &row, large, ret);
}

int bodies_open(struct bodies *bodies, uint64_t id, struct body **ret)
{
	*ret = id != 0 ? bodies_find(bodies, id) : NULL;
	return id == 0 || *ret ? 0 : load(bodies, id, ret);
}

int bodies_for_each(struct bodies *bodies, int (*visit)(const struct body *body, void *context),
		    void *context)
{
	int r = 0;

	pthread_mutex_lock(&bodies->content_lock);
	pthread_mutex_lock(&bodies->table_lock);
	for (size_t i = 0; r == 0 && i < bodies->table.chain_count; i++)
		for (struct table_link *l = bodies->table.chains[i]; r == 0 && l; l = l->next)
			r = visit(container_of(l, struct body, link), context);
	pthread_mutex_unlock(&bodies->table_lock);
	pthread_mutex_unlock(&bodies->content_lock);
	return r;
}

struct body *body_ref(struct body *body)
{
	if (body) {
		scoped_lock(&body->bodies->table_lock);
		body->references++;
	}
	return body;
}

static void list_for_removal(struct bodies *bodies, struct large **list, struct large *large)
{
	LL_PREPEND(*list, large);
	bodies->unused_bytes += large->blocks * SECTOR_BYTES;
}

void body_close(struct body *body)
{
	if (!body)
		return;

	struct bodies *bodies = body->bodies;
	scoped_lock(&bodies->table_lock);
	if (--body->references > 0)
		return;

	table_remove(&bodies->table, &body->link);
	if (body->tracked)
		large_close(body->large);
	else if (body->large)
		list_for_removal(bodies, &bodies->unused, body->large);
	else
		body_leave_place(body);
	free(body);
}

void body_note_change(struct body *body)
{
	struct bodies *bodies = body->bodies;
	scoped_lock(&bodies->table_lock);

	if (!body->tracked || body->queued)
		return;
	body->queued = true;
	body->references++;
	LL_PREPEND2(bodies->queue, body, next_queued);
}

bool body_is_in_log(const struct body *body)
{
	scoped_lock(&body->bodies->table_lock);

	return intents_can_recreate(body->bodies->intents, body->round, body->names);
}

void body_leave_place(struct body *body)
{
	if (body->place.pack != 0)
		body->bodies->packs.garbage_bytes += packed_bytes(body->size);
	body->place = (struct pack_place){ 0 };
}

void body_set_large(struct body *body, struct large *large)
{
	struct bodies *bodies = body->bodies;
	scoped_lock(&bodies->table_lock);

	if (body->large)
		list_for_removal(bodies, body->tracked ? &bodies->replaced : &bodies->unused,
				 body->large);
	body->large = large;
	body->size = large ? large->size : 0;
}

void bodies_remove_files(struct bodies *bodies, struct large *list)
{
	struct large *large, *next;
	uint64_t bytes = 0;

	LL_FOREACH_SAFE(list, large, next) {
		bytes += large->blocks * SECTOR_BYTES;
		if (large->is_stored || large->family != large->number)
			bodies->has_garbage = true;
		large_discard(large);
	}

	scoped_lock(&bodies->table_lock);
	bodies->unused_bytes -= bytes;
}

void bodies_remove_unused(struct bodies *bodies)
{
	pthread_mutex_lock(&bodies->table_lock);
	struct large *list = take_ptr(bodies->unused);
	pthread_mutex_unlock(&bodies->table_lock);

	bodies_remove_files(bodies, list);
}
