#include "overlay/store/bodies.h"

#include <fcntl.h>
#include <utlist.h>

#include "overlay/store/small.h"

static uint64_t hash_body(const struct table_link *link)
{
	return table_hash_number(container_of(link, const struct body, link)->id);
}

int bodies_init(struct bodies *bodies, int dir_fd, enum store_access access)
{
	files_init(&bodies->files, dir_fd, access == STORE_WRITE ? O_RDWR : O_RDONLY);
	bodies->packs = (struct packs){ .files = &bodies->files, .space = bodies->space };
	pthread_mutex_init(&bodies->content_lock, NULL);
	pthread_mutex_init(&bodies->table_lock, NULL);
	return table_init(&bodies->table, hash_body);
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
	files_free(&bodies->files);
	pthread_mutex_destroy(&bodies->content_lock);
	pthread_mutex_destroy(&bodies->table_lock);
	return settled && !bodies->files.lost_writes && !bodies->files.has_orphans;
}

static int add_handle(struct bodies *bodies, const struct body_row *row, struct body **ret)
{
	scoped_free struct body *body = malloc(sizeof(*body));
	if (!body)
		return -ENOMEM;

	*body = (struct body){
		.bodies = bodies,
		.id = row->id,
		.revision = row->revision,
		.size = row->size,
		.place = row->place,
		.large = row->file ? large_open(&bodies->files, bodies->space, row) : NULL,
		.references = 1,
		.names = row->names,
		.tracked = row->names > 0,
	};
	if (row->file && !body->large)
		return -ENOMEM;

	scoped_lock(&bodies->table_lock);
	table_add(&bodies->table, &body->link);
	*ret = take_ptr(body);
	return 0;
}

int bodies_create(struct bodies *bodies, struct body **ret)
{
	struct body_row row = { .id = bodies->next_id++, .revision = bodies->holds->revision };

	return add_handle(bodies, &row, ret);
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

/*
 * A checkpoint commits a row and then, under content_lock, brings the handle into line. So either
 * this reads the new row, or the checkpoint finds the new handle.
 */
static int load(struct bodies *bodies, uint64_t id, struct body **ret)
{
	scoped_lock(&bodies->content_lock);
	struct body_row row;

	*ret = bodies_find(bodies, id);
	if (*ret)
		return 0;

	int r = bodies_get_row(bodies, id, &row);
	return r < 0 ? r : add_handle(bodies, &row, ret);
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
	bodies->unused_bytes += large->blocks * BLOCK_BYTES;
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

	if (body->tracked && body->revision != bodies->holds->revision)
		bodies->holds->changed = true;
	if (!body->tracked || body->queued)
		return;
	body->queued = true;
	body->references++;
	LL_PREPEND2(bodies->queue, body, next_queued);
}

void body_leave_place(struct body *body)
{
	if (body->place.pack != 0)
		body->bodies->packs.garbage_bytes += packed_bytes(body->size);
	body->place = (struct place){ 0 };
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
		bytes += large->blocks * BLOCK_BYTES;
		large_remove(large);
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
