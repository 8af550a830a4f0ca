/*
 * A record is the size of its intents in 4 bytes, and the intents. It starts a block of its own, so
 * a write that is torn harms no earlier one.
 *
 * A disk writes a sector whole or not at all. So each sector says twice over that it is of this
 * epoch, by name and by its checksum. One that says neither was never written, and one that says
 * only one is damaged, even in the last record.
 */
#include "overlay/store/files/intents.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/fault.h"
#include "base/io.h"

#define SIZE_BYTES sizeof(uint32_t)
#define RECORD_ALIGNMENT 4096
#define PAYLOAD_BYTES 492

/* Little-endian. */
struct sector {
	uint8_t payload[PAYLOAD_BYTES];
	uint32_t record; /* the offset at which that starts */
	uint64_t sum;	 /* of the above */
	uint64_t epoch;
};
static_assert(sizeof(struct sector) == 512, "what a disk writes whole");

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

static uint64_t sum_of(const struct intents *intents, const struct sector *sector, uint64_t offset)
{
	return htole64(checksum(sector, offsetof(struct sector, sum), intents->epoch + offset));
}

/* What a record of this size takes in the log. */
static size_t logged_bytes(size_t size)
{
	return roundup(howmany(size, PAYLOAD_BYTES) * sizeof(struct sector), RECORD_ALIGNMENT);
}

static int write_record(struct intents *intents, const struct buffer *record, int fd)
{
	const size_t bytes = logged_bytes(record->size);
	const uint64_t start = intents->length;
	scoped_free struct sector *sectors = calloc(1, bytes);

	if (!sectors)
		return -ENOMEM;
	for (size_t i = 0, done = 0; done < record->size; i++, done += PAYLOAD_BYTES) {
		memcpy(sectors[i].payload, record->data + done,
		       MIN(PAYLOAD_BYTES, record->size - done));
		sectors[i].record = htole32((uint32_t)start);
		sectors[i].sum = sum_of(intents, &sectors[i], start + i * sizeof(*sectors));
		sectors[i].epoch = htole64(intents->epoch);
	}
	if (fault_point("store.log") < 0)
		return negative_errno();
	intents->length += bytes;
	return io_write_at(fd, sectors, bytes, start);
}

static int append(struct intents *intents, struct buffer *record)
{
	scoped_lent_file file = { 0 };

	if (intents->length_max == 0) {
		int r = file_create_durably(intents->files, INTENTS_FILE);
		if (r < 0)
			return r;
		intents->length_max = space_share(intents->space, LOG_BYTES_MAX, LOG_SHARE);
	}
	if (intents->length + logged_bytes(record->size) > intents->length_max)
		return -EFBIG;

	save_little_endian(record->data, record->size - SIZE_BYTES, SIZE_BYTES);
	return file_acquire(intents->files, INTENTS_FILE, 0, &file)
		       ?: write_record(intents, record, file.fd)
		       ?: file_sync(intents->files, INTENTS_FILE);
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

/* Gives 1 if the sector was written in this epoch, else 0. */
static int read_sector(const struct intents *intents, const struct buffer *log, size_t offset,
		       struct sector *ret)
{
	if (intents->epoch == 0 || offset + sizeof(*ret) > log->size)
		return 0;
	memcpy(ret, log->data + offset, sizeof(*ret));

	const bool is_summed = ret->sum == sum_of(intents, ret, offset);
	return is_summed == (le64toh(ret->epoch) == intents->epoch) ? is_summed : -EBADMSG;
}

/* The offset of the last record of which any part was written, or 0. */
static ssize_t find_last_record(const struct intents *intents, const struct buffer *log)
{
	struct sector sector;
	ssize_t last = 0;

	for (size_t offset = 0; offset < log->size; offset += sizeof(sector)) {
		int r = read_sector(intents, log, offset, &sector);
		if (r < 0)
			return r;
		if (r > 0)
			last = le32toh(sector.record);
	}
	return last;
}

/* Fills an empty buffer. Gives 1, or 0 if a sector is missing. */
static int read_record(const struct intents *intents, const struct buffer *log, size_t offset,
		       struct buffer *record)
{
	struct sector sector;

	for (size_t size = SIZE_BYTES; record->size < size; offset += sizeof(sector)) {
		int r = read_sector(intents, log, offset, &sector);
		if (r <= 0)
			return r;
		if (record->size == 0)
			size += load_little_endian(sector.payload, SIZE_BYTES);
		if (buffer_add(record, sector.payload, MIN(PAYLOAD_BYTES, size - record->size)) < 0)
			return -ENOMEM;
	}
	return 1;
}

static int scan_record(const struct buffer *record,
		       int (*visit)(const struct intent *intent, void *context), void *context)
{
	struct codec codec = codec_reader(record->data + SIZE_BYTES, record->size - SIZE_BYTES);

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

	int r = file_acquire(intents->files, INTENTS_FILE, 0, &file);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	r = io_read_all(file.fd, LOG_BYTES_MAX, &log);
	if (r < 0)
		return r == -EFBIG ? -EBADMSG : r;

	const ssize_t last = find_last_record(intents, &log);
	if (last < 0)
		return (int)last;
	for (size_t offset = 0; offset <= (size_t)last;) {
		scoped_buffer record = { 0 };

		r = read_record(intents, &log, offset, &record);
		if (r == 0)
			return offset == (size_t)last ? 0 : -EBADMSG;
		if (r > 0)
			r = scan_record(&record, visit, context);
		if (r < 0)
			return r;
		offset += logged_bytes(record.size);
	}
	return 0;
}
