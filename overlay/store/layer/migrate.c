#include "overlay/store/layer/migrate.h"

#include "overlay/store/db/layout.h"

/* A file that is missing or short stays without sums, and as damaged as it was. */
static int sum_body(struct store *store, uint64_t id)
{
	scoped_body *body = NULL;

	int r = body_open(store, id, &body);
	if (r < 0)
		return r;

	body->large->unsummed = 0;
	r = large_accept(body->large);
	if (r == -EBADMSG)
		body->large->unsummed = UINT64_MAX;
	body_note_change(body);
	return r == -EBADMSG ? 0 : r;
}

/* Gives 1 if there was any, which is then queued for the next checkpoint. */
static int sum_bodies(struct store *store)
{
	bool any = false;

	for (struct body_row row = { 0 };;) {
		int r = bodies_next_large(&store->bodies, &row);
		if (r < 0)
			return r == -ENOENT ? any : r;
		if (row.family != 0)
			continue;
		r = sum_body(store, row.id);
		if (r < 0)
			return r;
		any = true;
	}
}

/* The format is raised first: from then on an older scratchfs leaves the layer alone. */
int migrate_layer(struct store *store, struct error *err)
{
	struct batch empty = { store, &empty, .revision = store->holds.revision };

	int r = layout_raise_format(store->dir_fd) ?: sum_bodies(store);
	if (r <= 0)
		return r < 0 ? store_fail(err, r, "convert the layer to the new format") : 0;

	store->header.file_bytes = 0; /* the files' new rows count them */
	r = store_checkpoint(store, &empty, err);
	store->space.file_bytes = store->header.file_bytes;
	return r;
}
