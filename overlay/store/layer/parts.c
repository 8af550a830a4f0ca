#include "overlay/store/layer/parts.h"

#include "overlay/store/layer/rewind.h"

bool store_can_take_parts(struct store *store)
{
	return !store->holds.changed && !store->is_in_parts;
}

int store_begin_parts(struct store *store, uint64_t before, struct error *err)
{
	int r = file_create_durably(&store->bodies.files, PARTS_MARKER);
	if (r < 0)
		return store_fail(err, r, "save the layer");

	store->is_in_parts = true;
	return store_set_snapshot(store, PARTS_SNAPSHOT, before, err);
}

void batch_end_parts(struct batch *batch)
{
	batch->ends_parts = true;
}

int parts_roll_back(struct store *store, struct error *err)
{
	uint64_t before;

	int r = store_get_snapshot(store, PARTS_SNAPSHOT, &before);
	if (r < 0)
		return r == -ENOENT ? 0 : store_fail(err, r, "recover the layer");
	if (rewind_layer(store, before, REWIND_AS_THEY_WERE, err) < 0)
		return error_result(err);
	(void)holds_end_revision(&store->holds); /* STORE3 */
	return store_drop_snapshot(store, PARTS_SNAPSHOT, err);
}
