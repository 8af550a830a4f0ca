#include <string.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/store/internal.h"

/* Each row in a batch is this, its stem and its value. */
struct row_head {
	uint16_t stem_size, value_size;
};

static const struct encoding dropped;

int batch_new(struct store *store, struct batch **ret)
{
	if (store->access != STORE_WRITE)
		return -EROFS;

	struct batch *batch = malloc(sizeof(*batch));
	if (!batch)
		return -ENOMEM;
	*batch = (struct batch){ .store = store, .revision = store->holds.revision };
	*ret = batch;
	return 0;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	for (size_t i = 0; i < batch->body_count; i++)
		body_close(batch->bodies[i]);
	free(batch->bodies);
	buffer_free(&batch->rows);
	free(batch);
}

void batch_set_mark(struct batch *batch, uint64_t mark)
{
	batch->mark = mark;
}

int batch_add_row(struct batch *batch, struct bytes stem, struct bytes value)
{
	struct row_head head = { (uint16_t)stem.size, (uint16_t)value.size };

	uint8_t *room = buffer_extend(&batch->rows, sizeof(head) + stem.size + value.size);
	if (!room)
		return -ENOMEM;
	room = mempcpy(room, &head, sizeof(head));
	room = mempcpy(room, stem.data, stem.size);
	memcpy(room, value.data, value.size);

	if (batch->revision == batch->store->holds.revision)
		batch->store->holds.changed = true;
	return 0;
}

static int add_row(struct batch *batch, const struct encoding *stem, const struct encoding *value)
{
	return batch_add_row(batch, encoding_bytes(stem), encoding_bytes(value));
}

int batch_for_each(const struct batch *batch, row_visitor *visit, void *context)
{
	int r = 0;

	for (size_t at = 0; r == 0 && at < batch->rows.size;) {
		const uint8_t *row = (const uint8_t *)batch->rows.data + at;
		struct row_head head;

		memcpy(&head, row, sizeof(head));
		struct bytes stem = { row + sizeof(head), head.stem_size };
		r = visit(stem, (struct bytes){ stem.data + stem.size, head.value_size }, context);
		at += sizeof(head) + head.stem_size + head.value_size;
	}
	return r;
}

static int keep_bodies(struct batch *batch, const struct node_row *node)
{
	struct node_bodies named = node_row_bodies(node);

	int r = array_reserve(batch->bodies, batch->body_capacity, batch->body_count + NODE_BODIES);
	for (size_t i = 0; r == 0 && i < NODE_BODIES; i++) {
		struct body *body;

		r = body_open(batch->store, named.ids[i], &body);
		if (r == 0 && body)
			batch->bodies[batch->body_count++] = body;
	}
	return r;
}

int batch_put_node(struct batch *batch, const struct node_row *node)
{
	struct encoding stem, value;

	int r = keep_bodies(batch, node);
	if (r < 0)
		return r;
	key_of_number(&stem, TABLE_NODES, node->id);
	encode_node(&value, node);
	return add_row(batch, &stem, &value);
}

int batch_drop_node(struct batch *batch, uint64_t id)
{
	struct encoding stem;

	key_of_number(&stem, TABLE_NODES, id);
	return add_row(batch, &stem, &dropped);
}

static int add_entry_row(struct batch *batch, uint64_t dir, const char *name,
			 const struct encoding *value)
{
	struct encoding stem;

	if (!path_is_name(name))
		return -EINVAL;
	key_of_entry(&stem, dir, name);
	return add_row(batch, &stem, value);
}

int batch_put_entry(struct batch *batch, const struct entry_row *entry)
{
	struct encoding value;

	encode_entry(&value, entry);
	return add_entry_row(batch, entry->dir, entry->name, &value);
}

int batch_drop_entry(struct batch *batch, uint64_t dir, const char *name)
{
	return add_entry_row(batch, dir, name, &dropped);
}
