/*
 * A record is the size of its intents in 4 bytes, the intents, and a checksum. It starts a block of
 * its own, so a write that is torn harms no earlier one.
 */
#include "overlay/store/files/intents.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/fault.h"
#include "base/io.h"

#define SIZE_BYTES sizeof(uint32_t)
#define RECORD_ALIGNMENT 4096

/* From here on, writing it all twice costs more than a checkpoint's other syncs. */
#define GATHERED_BYTES_MAX ((size_t)1 << 20)

/* Within the reserve of space.h, which has to hold what a recovery writes. */
#define LOG_BYTES_MAX ((uint64_t)4 << 20)
#define LOG_SHARE 64 /* of a small disk */

static void code_intent(struct codec *codec, struct intent *intent)
{
	switch (codec_field(codec, intent->kind)) {
	case INTENT_CREATE:
		codec_field(codec, intent->body);
		codec_field(codec, intent->revision);
		return;
	case INTENT_BORROW:
		codec_field(codec, intent->body);
		codec_field(codec, intent->source);
		return;
	case INTENT_WRITE:
	case INTENT_TRUNCATE:
	case INTENT_ALLOCATE:
		codec_field(codec, intent->body);
		codec_field(codec, intent->mode);
		codec_field(codec, intent->offset);
		codec_field(codec, intent->size);
		codec_view(codec, &intent->data);
		return;
	case INTENT_NOTE:
		codec_view(codec, &intent->key);
		codec_view(codec, &intent->data);
		return;
	case INTENT_BATCH:
		codec_field(codec, intent->revision);
		codec_field(codec, intent->next_node);
		codec_field(codec, intent->mark);
		codec_field(codec, intent->step);
		codec_field(codec, intent->time_ns);
		codec_view(codec, &intent->data);
		return;
	}
	codec_fail(codec, -EBADMSG);
}

void intents_init(struct intents *intents, struct files *files, struct space *space)
{
	*intents = (struct intents){ files, space, .is_spoiled = true, .round = 1 };
	pthread_mutex_init(&intents->lock, NULL);
}

bool intents_free(struct intents *intents)
{
	if (intents->length == 0 && intents->length_max != 0)
		file_remove(intents->files, INTENTS_FILE);
	buffer_free(&intents->gathered);
	pthread_mutex_destroy(&intents->lock);
	return intents->length == 0;
}

uint32_t intents_gather(struct intents *intents, const struct intent *intent)
{
	if (intents->is_spoiled)
		return 0;

	scoped_lock(&intents->lock);
	struct codec codec = codec_writer(&intents->gathered);
	struct intent coded = *intent;

	if (intents->gathered.size + intent->data.size > GATHERED_BYTES_MAX)
		codec_fail(&codec, -EFBIG);
	else if (intents->gathered.size == 0)
		codec_fixed(&codec, 0, SIZE_BYTES);
	if (codec.result == 0)
		code_intent(&codec, &coded);
	if (codec.result < 0)
		intents->is_spoiled = true;
	return intents->round;
}

void intents_spoil(struct intents *intents)
{
	intents->is_spoiled = true;
}

/* A checkpoint that is under way may be deleting the row. */
bool intents_can_recreate(struct intents *intents, uint32_t round, uint32_t names)
{
	scoped_lock(&intents->lock);

	return round == intents->round || (names > 0 && !intents->is_checkpointing);
}

static uint64_t seed_at(const struct intents *intents, uint64_t offset)
{
	return checksum(&(uint64_t){ htole64(offset) }, sizeof(offset), intents->epoch);
}

static int append(struct intents *intents, struct buffer *record)
{
	const size_t size = record->size;
	const size_t padded = roundup(size + CHECKSUM_BYTES, RECORD_ALIGNMENT);
	scoped_lent_file file = { 0 };

	if (intents->length_max == 0) {
		int r = file_create_durably(intents->files, INTENTS_FILE);
		if (r < 0)
			return r;
		intents->length_max = space_share(intents->space, LOG_BYTES_MAX, LOG_SHARE);
	}
	if (intents->length + padded > intents->length_max || !buffer_extend(record, padded - size))
		return -EFBIG;

	memset(record->data + size, 0, padded - size);
	save_little_endian(record->data, size - SIZE_BYTES, SIZE_BYTES);
	checksum_append(record->data, size, seed_at(intents, intents->length));

	int r = file_acquire(intents->files, INTENTS_FILE, 0, &file);
	if (r < 0 || fault_point("store.log") < 0)
		return r < 0 ? r : negative_errno();
	r = io_write_at(file.fd, record->data, padded, intents->length);
	intents->length += padded;
	return r < 0 ? r : file_sync(intents->files, INTENTS_FILE);
}

static bool take_gathered(struct intents *intents, struct buffer *ret)
{
	scoped_lock(&intents->lock);

	*ret = intents->gathered;
	intents->gathered = (struct buffer){ 0 };
	return !intents->is_spoiled;
}

int intents_sync(struct intents *intents)
{
	scoped_buffer record = { 0 };

	intents->is_wanted = true;
	if (take_gathered(intents, &record) && intents->epoch != 0 &&
	    (record.size == 0 || append(intents, &record) == 0))
		return 0;
	intents_spoil(intents);
	return -EAGAIN;
}

void intents_begin_checkpoint(struct intents *intents)
{
	scoped_lock(&intents->lock);

	buffer_free(&intents->gathered);
	intents->round = intents->round + 1 ?: 1;
	intents->is_checkpointing = true;
	intents->is_spoiled = !intents->is_wanted;
}

void intents_end_checkpoint(struct intents *intents, uint64_t epoch)
{
	scoped_lock(&intents->lock);

	intents->is_checkpointing = false;
	if (epoch != intents->epoch)
		intents->length = 0;
	intents->epoch = epoch;
}

/* ---- Reading ---- */

/* Empty if no record of this epoch starts there. */
static struct bytes record_at(const struct intents *intents, const struct buffer *log,
			      size_t offset)
{
	const uint8_t *start = (const uint8_t *)log->data + offset;
	const size_t left = log->size - offset;

	if (left < SIZE_BYTES + CHECKSUM_BYTES)
		return (struct bytes){ 0 };

	const size_t size = load_little_endian(start, SIZE_BYTES);
	if (size > left - SIZE_BYTES - CHECKSUM_BYTES ||
	    !checksum_follows(start, SIZE_BYTES + size, seed_at(intents, offset)))
		return (struct bytes){ 0 };
	return (struct bytes){ start + SIZE_BYTES, size };
}

static int scan_record(struct bytes record,
		       int (*visit)(const struct intent *intent, void *context), void *context)
{
	struct codec codec = codec_reader(record.data, record.size);

	while (codec.input.size > 0) {
		struct intent intent = { 0 };

		code_intent(&codec, &intent);
		int r = codec.result ?: visit(&intent, context);
		if (r < 0)
			return r;
	}
	return 0;
}

int intents_scan(struct intents *intents, int (*visit)(const struct intent *intent, void *context),
		 void *context)
{
	scoped_lent_file file = { 0 };
	scoped_buffer log = { 0 };
	bool has_ended = false;

	int r = file_acquire(intents->files, INTENTS_FILE, 0, &file);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	r = io_read_all(file.fd, LOG_BYTES_MAX, &log);

	for (size_t offset = 0; r == 0 && offset < log.size;) {
		const struct bytes record = record_at(intents, &log, offset);

		if (record.size == 0)
			has_ended = true;
		else
			r = has_ended ? -EBADMSG : scan_record(record, visit, context);
		offset += roundup(SIZE_BYTES + record.size + CHECKSUM_BYTES, RECORD_ALIGNMENT);
	}
	return r == -EFBIG ? -EBADMSG : r;
}
