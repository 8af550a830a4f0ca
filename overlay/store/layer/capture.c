#include "overlay/store/layer/capture.h"

#include <sys/param.h>
#include <utlist.h>

#include "base/array.h"
#include "overlay/store/layer/internal.h"
#include "overlay/store/layer/small.h"

static int compare_captured(const void *a, const void *b)
{
	uint64_t x = ((const struct captured *)a)->row.id, y = ((const struct captured *)b)->row.id;

	return (x > y) - (x < y);
}

/* Takes over a reference. From here on, a change queues the body for the next checkpoint. */
static void add(struct capture *capture, struct body *body)
{
	body->tracked = true;
	capture->items[capture->count++] = (struct captured){
		.body = body,
		.large = body->large,
		.row = { .id = body->id,
			 .revision = body->revision,
			 .size = body->size,
			 .place = body->place },
	};
}

static int take_bodies(struct capture *capture, const struct batch *batches)
{
	struct bodies *bodies = capture->bodies;
	scoped_lock(&bodies->table_lock);
	struct body *body;
	size_t count;

	LL_COUNT2(bodies->queue, body, count, next_queued);
	for (const struct batch *batch = batches; batch; batch = batch->next)
		count += batch->body_count;
	if (array_reserve(capture->items, capture->capacity, count) < 0)
		return -ENOMEM;

	for (const struct batch *batch = batches; batch; batch = batch->next)
		for (size_t i = 0; i < batch->body_count; i++) {
			body = batch->bodies[i];
			if (!body->tracked && !body->queued) {
				body->references++;
				add(capture, body);
			}
		}
	for (body = take_ptr(bodies->queue); body; body = body->next_queued) {
		body->queued = false;
		add(capture, body);
	}
	capture->replaced = take_ptr(bodies->replaced);
	return 0;
}

int capture_begin(struct capture *capture, struct bodies *bodies, const struct batch *batches)
{
	capture->bodies = bodies;

	pthread_mutex_lock(&bodies->content_lock);
	int r = small_pack_drafts(bodies);
	if (r == 0)
		r = take_bodies(capture, batches);
	capture->packs = packs_take_unsynced(&bodies->packs);
	pthread_mutex_unlock(&bodies->content_lock);

	if (capture->count > 0)
		qsort(capture->items, capture->count, sizeof(*capture->items), compare_captured);
	for (size_t i = 0; r == 0 && i < capture->count; i++) {
		struct captured *item = &capture->items[i];

		r = item->large ? large_capture(item->large, &item->row, &item->chunks) : 0;
	}
	return r;
}

/* A body with no sums at all is a damaged one of format 1, whose file may be missing. */
int capture_sync(struct capture *capture)
{
	struct files *files = &capture->bodies->files;
	int r = packs_sync(&capture->bodies->packs, capture->packs);

	for (size_t i = 0; r == 0 && i < capture->count; i++)
		if (capture->items[i].large && capture->items[i].row.unsummed != UINT64_MAX)
			r = file_sync(files,
				      (struct file_id){ FILE_LARGE, capture->items[i].row.file });
	return r < 0 ? r : files_sync_names(files);
}

/* `captured` is NULL if only the count of names changes. */
static int write_row(struct capture *capture, struct txn *txn, uint64_t id,
		     const struct captured *captured, int64_t change, struct layer_header *header)
{
	struct body_row old = { 0 };

	if (!captured && change == 0)
		return 0;

	int r = body_row_get(txn, id, &old);
	if (r == -ENOENT)
		r = captured ? 0 : -EBADMSG;
	if (r == 0 && old.names + change < 0)
		r = -EBADMSG;
	if (r == 0)
		r = array_reserve(capture->written, capture->written_capacity,
				  capture->written_count + 1);
	if (r < 0)
		return r;

	struct body_row row = captured ? captured->row : old;
	row.names = (uint32_t)(old.names + change);
	header_count_body(header, &old, -1);
	header_count_body(header, &row, +1);
	capture->written[capture->written_count++] = row;

	r = large_rows_write(txn, &old, &row, captured ? captured->chunks : NULL, header);
	capture->leaves_garbage |= r > 0;
	return r < 0 ? r : body_row_put(txn, &row);
}

int capture_write(struct capture *capture, struct txn *txn, struct body_mentions *mentions,
		  struct layer_header *header)
{
	size_t c = 0, m = 0;
	int r = 0;

	mentions_merge(mentions);
	capture->written_count = 0;
	while (r == 0 && (c < capture->count || m < mentions->count)) {
		const struct captured *captured = c < capture->count ? &capture->items[c] : NULL;
		const struct body_mention *mention =
			m < mentions->count ? &mentions->items[m] : NULL;
		uint64_t id = MIN(captured ? captured->row.id : UINT64_MAX,
				  mention ? mention->body : UINT64_MAX);
		bool is_captured = captured && captured->row.id == id;
		bool is_mentioned = mention && mention->body == id;

		r = write_row(capture, txn, id, is_captured ? captured : NULL,
			      is_mentioned ? mention->change : 0, header);
		c += is_captured;
		m += is_mentioned;
	}
	return r;
}

/* Says whether there was a handle, which then has charge of the body's bytes. */
static bool update_handle(struct bodies *bodies, const struct body_row *row)
{
	pthread_mutex_lock(&bodies->content_lock);
	scoped_body *body = bodies_find(bodies, row->id);
	pthread_mutex_unlock(&bodies->content_lock);
	if (!body)
		return false;

	scoped_lock(&bodies->table_lock);
	body->names = row->names;
	body->tracked = row->names > 0;
	return true;
}

void capture_settle(struct capture *capture)
{
	struct bodies *bodies = capture->bodies;

	for (size_t i = 0; i < capture->count; i++)
		if (capture->items[i].large)
			large_settle(capture->items[i].large, &capture->items[i].row);
	for (size_t i = 0; i < capture->written_count; i++) {
		const struct body_row *row = &capture->written[i];

		if (!update_handle(bodies, row) && row->names == 0 && row->place.pack != 0)
			bodies->packs.garbage_bytes += packed_bytes(row->size);
	}
	if (capture->leaves_garbage)
		bodies->has_garbage = true;
	bodies_remove_files(bodies, take_ptr(capture->replaced));
	capture->settled = true;
}

static void hand_back(struct capture *capture)
{
	struct bodies *bodies = capture->bodies;

	for (size_t i = 0; i < capture->count; i++)
		body_note_change(capture->items[i].body);

	pthread_mutex_lock(&bodies->content_lock);
	packs_return_unsynced(&bodies->packs, capture->packs);
	pthread_mutex_unlock(&bodies->content_lock);

	scoped_lock(&bodies->table_lock);
	LL_CONCAT(bodies->replaced, capture->replaced);
}

void capture_free(struct capture *capture)
{
	if (capture->bodies && !capture->settled)
		hand_back(capture);
	for (size_t i = 0; i < capture->count; i++) {
		large_capture_free(capture->items[i].chunks);
		body_close(capture->items[i].body);
	}
	free(capture->items);
	free(capture->written);
}
