#include "overlay/store/layer/small.h"

#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define DRAFTS_BYTES_MAX ((uint64_t)2 << 20)
#define APPEND_BYTES ((size_t)96 << 10) /* the least that is worth a system call */

struct body_draft {
	struct body_draft *prev, *next;
	struct body *body;
	uint8_t *data;
	size_t capacity;
};

/* `data` has room for the checksum too. */
static int read_packed(struct body *body, struct pack_place place, uint8_t *data)
{
	int r = packs_read(&body->bodies->packs, place, body->size, data);

	if (r == 0 && !checksum_follows(data, body->size, body->id))
		return -EBADMSG;
	return r;
}

/* Reads a draft if there is one, or else says where the body is packed. */
static bool read_draft(struct body *body, void *data, size_t size, uint64_t offset,
		       struct pack_place *ret_place)
{
	scoped_lock(&body->bodies->content_lock);

	if (body->draft)
		memcpy(data, body->draft->data + offset, size);
	*ret_place = body->place;
	return body->draft != NULL;
}

/* The pack was compacted: by this process, and the handle knows; or another, and the row does. */
static int follow_move(struct body *body, struct pack_place *place)
{
	scoped_lock(&body->bodies->content_lock);

	if (body->place.pack == place->pack) {
		struct body_row row;

		int r = bodies_get_row(body->bodies, body->id, &row);
		if (r < 0)
			return r;
		if (row.place.pack <= place->pack || row.size != body->size)
			return -EBADMSG;
		body->place = row.place;
	}
	*place = body->place;
	return 0;
}

int small_read(struct body *body, void *data, size_t size, uint64_t offset)
{
	struct pack_place place;
	int r;

	if (size == 0 || read_draft(body, data, size, offset, &place))
		return 0;

	scoped_free uint8_t *whole = malloc(packed_bytes(body->size));
	if (!whole)
		return -ENOMEM;
	while ((r = read_packed(body, place, whole)) == -ENOENT) {
		r = follow_move(body, &place);
		if (r < 0)
			return r;
	}
	if (r == 0)
		memcpy(data, whole + offset, size);
	return r;
}

static void drop_draft(struct body_draft *draft)
{
	struct body *body = draft->body;

	DL_DELETE(body->bodies->drafts, draft);
	body->bodies->space->draft_bytes -= sizeof(*draft) + draft->capacity;
	body->draft = NULL;
	free(draft->data);
	free(draft);
	body_close(body);
}

void small_drop_drafts(struct bodies *bodies)
{
	struct body_draft *draft, *next;

	DL_FOREACH_SAFE(bodies->drafts, draft, next)
		drop_draft(draft);
}

/* A file that was made and deleted between two spills never reaches the disk. */
static bool is_needed(const struct body *body)
{
	scoped_lock(&body->bodies->table_lock);

	return body->size > 0 && (body->tracked || body->references > 1);
}

/* Packs the oldest drafts with one write. */
static int pack_some(struct bodies *bodies, struct buffer *chunk)
{
	struct body_draft *draft, *next, *end = NULL;
	struct pack_place place = { 0 };

	buffer_truncate(chunk, 0);
	DL_FOREACH_SAFE(bodies->drafts, draft, next) {
		size_t size = draft->body->size;

		if (chunk->size >= APPEND_BYTES) {
			end = draft;
			break;
		}
		if (!is_needed(draft->body)) {
			drop_draft(draft);
			continue;
		}

		uint8_t *room = buffer_extend(chunk, packed_bytes(size));
		if (!room)
			return -ENOMEM;
		memcpy(room, draft->data, size);
		checksum_append(room, size, draft->body->id);
	}

	int r = chunk->size > 0 ? packs_append(&bodies->packs, chunk->data, chunk->size, &place)
				: 0;
	for (draft = bodies->drafts; r == 0 && draft && draft != end; draft = next) {
		next = draft->next;
		draft->body->place = place;
		place.offset += (uint32_t)packed_bytes(draft->body->size);
		drop_draft(draft);
	}
	return r;
}

int small_pack_drafts(struct bodies *bodies)
{
	scoped_buffer chunk = { 0 };
	int r = 0;

	while (r == 0 && bodies->drafts)
		r = pack_some(bodies, &chunk);
	return r;
}

/* Makes a draft that holds the bytes of the body, and has room for `new_size`. */
static int begin_draft(struct body *body, size_t new_size)
{
	struct bodies *bodies = body->bodies;
	size_t capacity = packed_bytes(MAX(new_size, body->size));

	int r = space_admit(bodies->space, capacity);
	if (r < 0)
		return r;

	scoped_free struct body_draft *draft = malloc(sizeof(*draft));
	scoped_free uint8_t *data = malloc(capacity);
	if (!draft || !data)
		return -ENOMEM;
	r = body->size > 0 ? read_packed(body, body->place, data) : 0;
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;

	*draft = (struct body_draft){ .body = body_ref(body),
				      .data = take_ptr(data),
				      .capacity = capacity };
	body_leave_place(body);
	body->draft = take_ptr(draft);
	DL_APPEND(bodies->drafts, body->draft);
	bodies->space->draft_bytes += sizeof(*draft) + capacity;
	return 0;
}

static int grow_draft(struct body_draft *draft, size_t new_size)
{
	struct space *space = draft->body->bodies->space;
	size_t capacity = MIN(MAX(new_size, 2 * draft->capacity), SMALL_BYTES_MAX);

	if (new_size <= draft->capacity)
		return 0;

	int r = space_admit(space, capacity - draft->capacity);
	if (r < 0)
		return r;

	uint8_t *data = realloc(draft->data, capacity);
	if (!data)
		return -ENOMEM;
	space->draft_bytes += capacity - draft->capacity;
	draft->data = data;
	draft->capacity = capacity;
	return 0;
}

static void let_go_of_bytes(struct body *body)
{
	if (body->draft)
		drop_draft(body->draft);
	body_leave_place(body);
}

int small_change(struct body *body, size_t new_size, struct bytes data, size_t offset)
{
	struct bodies *bodies = body->bodies;
	scoped_lock(&bodies->content_lock);

	if (new_size == 0) {
		let_go_of_bytes(body);
		body->size = 0;
		body_note_change(body);
		return 0;
	}

	int r = bodies->space->draft_bytes > DRAFTS_BYTES_MAX ? small_pack_drafts(bodies) : 0;
	if (r == 0)
		r = body->draft ? grow_draft(body->draft, new_size) : begin_draft(body, new_size);
	if (r < 0)
		return r;

	size_t gap_end = data.size > 0 ? offset : new_size;
	if (gap_end > body->size)
		memset(body->draft->data + body->size, 0, gap_end - body->size);
	if (data.size > 0)
		memcpy(body->draft->data + offset, data.data, data.size);
	body->size = new_size;
	body_note_change(body);
	return 0;
}

int small_promote(struct body *body)
{
	struct bodies *bodies = body->bodies;
	size_t size = body->size;
	struct large *large = NULL;

	scoped_free uint8_t *data = malloc(size + 1);
	int r = data ? small_read(body, data, size, 0) : -ENOMEM;
	if (r == 0)
		r = large_create(&bodies->large_home, bodies->next_file++, &large);
	if (r == 0 && size > 0)
		r = large_write(large, data, size, 0);
	if (r < 0) {
		large_discard(large);
		return r;
	}

	scoped_lock(&bodies->content_lock);
	let_go_of_bytes(body);
	body_set_large(body, large);
	body_note_change(body);
	return 0;
}
