/* store_sync(): which batches the log can take. */
#include "overlay/store/layer/internal.h"

static bool has_news(const struct batch *batch)
{
	return !batch->is_logged && (batch->rows.size > 0 || batch->mark != 0 || batch->step != 0);
}

/* INTENT2 */
static void gather_batch(struct store *store, struct batch *batch)
{
	const struct intent intent = {
		.kind = INTENT_BATCH,
		.revision = batch->revision,
		.next_node = store->next_node,
		.mark = batch->mark,
		.step = batch->step,
		.time_ns = batch->step_time_ns,
		.data = { (const uint8_t *)batch->rows.data, batch->rows.size },
	};

	for (size_t i = 0; i < batch->body_count; i++)
		if (!body_is_in_log(batch->bodies[i]))
			intents_spoil(&store->intents);
	intents_gather(&store->intents, &intent);
	batch->is_logged = true;
}

/* No change is durable without the snapshot that precedes it, and only a checkpoint makes room. */
static bool needs_checkpoint(struct store *store)
{
	scoped_lock(&store->holds.lock);

	return store->holds.promise.label[0] != '\0' || store->space.refused ||
	       store->is_in_parts || store->bodies.files.lost_writes;
}

int store_sync(struct store *store, struct batch *batch, struct error *err)
{
	if (store->intents.epoch != 0 && store_prepare(store, err) < 0)
		return error_result(err);
	if (needs_checkpoint(store))
		intents_spoil(&store->intents);

	struct batch *first = batch->prev;
	while (first != batch && !first->prev->is_logged)
		first = first->prev;
	for (; first; first = first->next)
		if (has_news(first))
			gather_batch(store, first);
		else
			first->is_logged = true;
	return intents_sync(&store->intents);
}
