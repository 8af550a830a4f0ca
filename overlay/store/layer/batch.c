#include <string.h>
#include <utlist.h>

#include "base/array.h"
#include "base/path.h"
#include "overlay/store/layer/internal.h"

static const struct encoding dropped;

int batch_new(struct store *store, struct batch **ret)
{
	if (store->access != STORE_WRITE)
		return -EROFS;

	struct batch *batch = malloc(sizeof(*batch));
	if (!batch)
		return -ENOMEM;
	*batch = (struct batch){ .store = store, .revision = store->holds.revision };
	batch->prev = batch;
	*ret = batch;
	return 0;
}

void batch_free(struct batch *batch)
{
	for (struct batch *next; batch; batch = next) {
		next = batch->next;
		for (size_t i = 0; i < batch->body_count; i++)
			body_close(batch->bodies[i]);
		free(batch->bodies);
		buffer_free(&batch->rows);
		free(batch);
	}
}

void batch_append(struct batch **batch, struct batch *later)
{
	DL_CONCAT(*batch, later);
}

void batch_set_mark(struct batch *batch, uint64_t mark)
{
	batch->mark = mark;
}

int batch_add_row(struct batch *batch, struct bytes stem, struct bytes value)
{
	struct codec codec = codec_writer(&batch->rows);
	const size_t before = batch->rows.size;

	codec_view(&codec, &stem);
	codec_view(&codec, &value);
	if (codec.result < 0) {
		buffer_truncate(&batch->rows, before);
		return codec.result;
	}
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
	struct codec codec = codec_reader(batch->rows.data, batch->rows.size);

	while (codec.input.size > 0) {
		struct bytes stem = { 0 }, value = { 0 };

		codec_view(&codec, &stem);
		codec_view(&codec, &value);
		int r = codec.result ?: visit(stem, value, context);
		if (r != 0)
			return r;
	}
	return 0;
}

int batch_keep_body(struct batch *batch, struct body *body)
{
	if (array_reserve(batch->bodies, batch->body_capacity, batch->body_count + 1) < 0) {
		body_close(body);
		return -ENOMEM;
	}
	batch->bodies[batch->body_count++] = body;
	return 0;
}

static int keep_bodies(struct batch *batch, const struct node_row *node)
{
	const struct node_bodies named = node_row_bodies(node);

	for (size_t i = 0; i < NODE_BODIES; i++) {
		struct body *body;

		int r = body_open(batch->store, named.ids[i], &body);
		if (r == 0 && body)
			r = batch_keep_body(batch, body);
		if (r < 0)
			return r;
	}
	return 0;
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
