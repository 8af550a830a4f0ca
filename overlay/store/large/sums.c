#include "overlay/store/large/sums.h"

#include <sys/param.h>

#include "base/io.h"

#define FIRST_GROUP ((uint64_t)1 << 62) /* above any chunk */

static const uint8_t zeros[SUMMED_BYTES];

static uint64_t hash_chunk(uint64_t file, uint64_t chunk)
{
	return table_hash_number((file << 32) + chunk);
}

static uint64_t hash_changed(const struct table_link *link)
{
	const struct chunk_sums *sums = &container_of(link, const struct changed_sums, link)->sums;

	return hash_chunk(sums->file, sums->chunk);
}

int sums_init(struct sums *sums)
{
	pthread_mutex_init(&sums->lock, NULL);
	return table_init(&sums->changed, hash_changed);
}

void sums_free(struct sums *sums)
{
	table_free(&sums->changed);
	pthread_mutex_destroy(&sums->lock);
}

static uint32_t sum_of(const void *data, size_t size)
{
	if (memcmp(data, zeros, size) == 0)
		return 0;
	return (uint32_t)checksum(data, size, 0) ?: 1;
}

uint32_t sum_of_block(const void *block)
{
	return sum_of(block, SUMMED_BYTES);
}

/* ---- Rows ---- */

static void key_of_chunk(struct encoding *key, uint64_t file, uint64_t chunk)
{
	key_of_number(key, TABLE_SUMS, file);
	encoding_add_ordered(key, chunk);
}

static int get_row(struct txn *txn, struct chunk_sums *sums)
{
	struct encoding key;
	struct bytes value;

	key_of_chunk(&key, sums->file, sums->chunk);
	int r = db_get(txn, encoding_bytes(&key), &value);
	if (r < 0)
		return r;
	if (value.size != sizeof(sums->blocks))
		return -EBADMSG;
	for (size_t i = 0; i < CHUNK_BLOCKS; i++)
		sums->blocks[i] = (uint32_t)load_little_endian(value.data + i * sizeof(uint32_t),
							       sizeof(uint32_t));
	return 0;
}

static int find_next_row(struct txn *txn, uint64_t file, uint64_t chunk, uint64_t *ret)
{
	struct encoding key;
	struct db_row row;

	*ret = UINT64_MAX;
	key_of_chunk(&key, file, chunk);
	int r = db_seek(txn, encoding_bytes(&key), NUMBERED_KEY_BYTES, &row);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (row.key.size != key.size)
		return -EBADMSG;
	*ret = load_ordered(row.key.data + NUMBERED_KEY_BYTES);
	return 0;
}

static int delete_row(struct txn *txn, uint64_t file, uint64_t chunk)
{
	struct encoding key;

	key_of_chunk(&key, file, chunk);
	int r = db_delete(txn, encoding_bytes(&key));
	return r == -ENOENT ? 0 : r;
}

int sums_put(struct txn *txn, const struct chunk_sums *sums)
{
	uint8_t value[sizeof(sums->blocks)];
	struct encoding key;

	if (!sums->needs_row && memcmp(sums->blocks, zeros, sizeof(sums->blocks)) == 0)
		return delete_row(txn, sums->file, sums->chunk);

	for (size_t i = 0; i < CHUNK_BLOCKS; i++)
		save_little_endian(value + i * sizeof(uint32_t), sums->blocks[i], sizeof(uint32_t));
	key_of_chunk(&key, sums->file, sums->chunk);
	return db_put(txn, encoding_bytes(&key), (struct bytes){ value, sizeof(value) });
}

int sums_delete(struct txn *txn, uint64_t file, uint64_t first, uint64_t end)
{
	for (uint64_t chunk = first;;) {
		int r = find_next_row(txn, file, chunk, &chunk);
		if (r < 0 || chunk >= end)
			return r;
		r = delete_row(txn, file, chunk);
		if (r < 0)
			return r;
	}
}

/* ---- Working them out ---- */

/* Reads whole blocks, as zeros where they are past the file's size. */
static int read_blocks(const struct summed_file *file, uint8_t *data, size_t size, uint64_t offset)
{
	const size_t wanted = offset < file->size ? MIN(size, file->size - offset) : 0;

	ssize_t n = io_read_at(file->fd, data, wanted, offset);
	if (n < 0)
		return (int)n;
	memset(data + wanted, 0, size - wanted);
	return (size_t)n == wanted ? 0 : -EBADMSG;
}

static size_t block_in_chunk(uint64_t offset)
{
	return offset % LARGE_CHUNK_BYTES / SUMMED_BYTES;
}

/* Sums the blocks from `start` to `end` as the file has them. */
static int compute(const struct summed_file *file, uint64_t start, uint64_t end,
		   struct chunk_sums *sums)
{
	start -= start % SUMMED_BYTES;

	const size_t size = roundup(end - start, SUMMED_BYTES);
	scoped_free uint8_t *data = malloc(size);
	int r = data ? read_blocks(file, data, size, start) : -ENOMEM;

	for (size_t at = 0; r == 0 && at < size; at += SUMMED_BYTES)
		sums->blocks[block_in_chunk(start + at)] = sum_of_block(data + at);
	return r;
}

static int compute_chunk(const struct summed_file *file, uint64_t chunk, struct chunk_sums *sums)
{
	return compute(file, chunk * LARGE_CHUNK_BYTES, (chunk + 1) * LARGE_CHUNK_BYTES, sums);
}

/* ---- Reflinks ---- */

/* A group of chunks has one row of their single sums, which is keyed as if it were this chunk. */
static uint64_t group_of(uint64_t chunk)
{
	return FIRST_GROUP + chunk / CHUNK_BLOCKS;
}

static uint32_t single_sum(const struct chunk_sums *sums)
{
	uint32_t stored[CHUNK_BLOCKS];

	for (size_t i = 0; i < CHUNK_BLOCKS; i++)
		stored[i] = htole32(sums->blocks[i]);
	return sum_of(stored, sizeof(stored));
}

int sums_set_due(struct txn *txn, uint64_t file, uint64_t chunk)
{
	struct encoding key;

	key_of_number(&key, TABLE_UNSUMMED, file);
	return number_put(txn, &key, chunk);
}

int sums_end_due(struct txn *txn, uint64_t file)
{
	struct encoding key;

	key_of_number(&key, TABLE_UNSUMMED, file);
	return db_delete(txn, encoding_bytes(&key));
}

int sums_next_due(struct txn *txn, uint64_t *ret_file)
{
	struct encoding key;
	struct db_row row;

	key_of_table(&key, TABLE_UNSUMMED);
	int r = db_seek(txn, encoding_bytes(&key), 1, &row);
	if (r == 0)
		*ret_file = key_number(row.key);
	return r;
}

/* The first chunk whose single sum is yet to be worked out. */
static int find_due(struct txn *txn, uint64_t file, uint64_t *ret)
{
	struct encoding key;

	key_of_number(&key, TABLE_UNSUMMED, file);
	int r = number_get(txn, &key, ret);
	if (r != -ENOENT)
		return r;
	r = file_row_get(txn, &(struct file_row){ file, file });
	*ret = r == 0 ? UINT64_MAX : 0;
	return r == -ENOENT ? 0 : r;
}

/* UINT64_MAX if there are only holes from `chunk` on. */
static int find_data(const struct summed_file *file, uint64_t chunk, uint64_t *ret)
{
	const off_t data = lseek(file->fd, (off_t)(chunk * LARGE_CHUNK_BYTES), SEEK_DATA);

	*ret = data < 0 ? UINT64_MAX : (uint64_t)data / LARGE_CHUNK_BYTES;
	return data < 0 && errno != ENXIO ? negative_errno() : 0;
}

static int sum_group(struct txn *txn, const struct summed_file *file, uint64_t first)
{
	struct chunk_sums group = { file->number, group_of(first) }, sums;

	for (uint64_t i = 0; i < CHUNK_BLOCKS; i++) {
		int r = compute_chunk(file, first + i, &sums);
		if (r < 0)
			return r;
		group.blocks[i] = single_sum(&sums);
	}
	return sums_put(txn, &group);
}

/* A chunk that changes meanwhile gets a row of its own, which comes before its single sum. */
int sums_catch_up(struct txn *txn, const struct summed_file *file, uint64_t bytes)
{
	uint64_t chunk;

	int r = find_due(txn, file->number, &chunk);
	for (uint64_t done = 0; r == 0 && done < bytes; done += CHUNK_BLOCKS * LARGE_CHUNK_BYTES) {
		r = find_data(file, chunk, &chunk);
		if (r < 0 || chunk >= chunks_in(file->size))
			return r < 0 ? r : sums_end_due(txn, file->number);
		chunk -= chunk % CHUNK_BLOCKS;
		r = sum_group(txn, file, chunk);
		chunk += CHUNK_BLOCKS;
	}
	return r < 0 ? r : sums_set_due(txn, file->number, chunk);
}

/* Works out the sums of a chunk with no row, and checks them. -ENODATA if they cannot be yet. */
static int derive(struct txn *txn, const struct summed_file *file, struct chunk_sums *sums)
{
	struct chunk_sums group = { file->number, group_of(sums->chunk) };
	uint64_t due;

	int r = find_due(txn, file->number, &due);
	if (r < 0 || sums->chunk >= due)
		return r < 0 ? r : -ENODATA;
	r = get_row(txn, &group);
	if (r == 0 || r == -ENOENT)
		r = compute_chunk(file, sums->chunk, sums);
	if (r == 0 && single_sum(sums) != group.blocks[sums->chunk % CHUNK_BLOCKS])
		return -EBADMSG;
	return r;
}

/* ---- Reading ---- */

/* Needs the lock. */
static struct changed_sums *find_changed(struct sums *sums, uint64_t file, uint64_t chunk)
{
	for (struct table_link *l = table_chain(&sums->changed, hash_chunk(file, chunk)); l;
	     l = l->next) {
		struct changed_sums *changed = container_of(l, struct changed_sums, link);

		if (changed->sums.file == file && changed->sums.chunk == chunk)
			return changed;
	}
	return NULL;
}

static bool get_changed(struct sums *sums, struct chunk_sums *wanted)
{
	scoped_lock(&sums->lock);
	const struct changed_sums *changed = find_changed(sums, wanted->file, wanted->chunk);

	if (changed)
		*wanted = changed->sums;
	return changed != NULL;
}

/* -ENODATA if it has none yet. Sums leave memory only once they are rows, hence the order. */
static int get(const struct summed_file *file, uint64_t chunk, struct chunk_sums *ret)
{
	struct sums *sums = file->sums;
	scoped_txn own = { 0 };

	*ret = (struct chunk_sums){ file->number, chunk, .needs_row = chunk < file->unsummed };
	if (get_changed(sums, ret))
		return 0;

	int r = sums->txn ? 0 : db_read(*sums->db, &own);
	if (r == 0)
		r = get_row(sums->txn ?: &own, ret);
	if (r != -ENOENT)
		return r;
	return ret->needs_row ? derive(sums->txn ?: &own, file, ret) : 0;
}

/* `sums` is NULL where there are none. */
static int read_checked(const struct summed_file *file, const struct chunk_sums *sums,
			uint8_t *data, size_t size, uint64_t offset)
{
	int r = read_blocks(file, data, size, offset);

	for (size_t at = 0; r == 0 && sums && at < size; at += SUMMED_BYTES)
		if (sum_of_block(data + at) != sums->blocks[block_in_chunk(offset + at)])
			return -EBADMSG;
	return r;
}

int sums_read(const struct summed_file *file, void *data, size_t size, uint64_t offset)
{
	struct chunk_sums found;

	int r = get(file, offset / LARGE_CHUNK_BYTES, &found);
	if (r < 0 && r != -ENODATA)
		return r;

	const struct chunk_sums *sums = r == 0 ? &found : NULL;
	for (size_t done = 0, length; done < size; done += length) {
		const size_t skip = (offset + done) % SUMMED_BYTES;
		uint8_t *to = (uint8_t *)data + done, block[SUMMED_BYTES];

		if (skip == 0 && size - done >= SUMMED_BYTES) {
			length = (size - done) / SUMMED_BYTES * SUMMED_BYTES;
			r = read_checked(file, sums, to, length, offset + done);
		} else {
			length = MIN(size - done, SUMMED_BYTES - skip);
			r = read_checked(file, sums, block, SUMMED_BYTES, offset + done - skip);
			if (r == 0)
				memcpy(to, block + skip, length);
		}
		if (r < 0)
			return r;
	}
	return 0;
}

static int find_next_summed(struct txn *txn, uint64_t file, uint64_t chunk, uint64_t *ret)
{
	uint64_t group;

	int r = find_next_row(txn, file, chunk, ret);
	if (r < 0 || *ret == chunk)
		return r;
	r = find_next_row(txn, file, group_of(chunk), &group);
	if (r == 0 && group != UINT64_MAX)
		*ret = MIN(*ret, MAX(chunk, (group - FIRST_GROUP) * CHUNK_BLOCKS));
	return r;
}

int sums_next_chunk(const struct summed_file *file, uint64_t chunk, uint64_t *ret)
{
	struct sums *sums = file->sums;
	scoped_txn own = { 0 };
	uint64_t data;

	int r = sums->txn ? 0 : db_read(*sums->db, &own);
	if (r == 0)
		r = find_next_summed(sums->txn ?: &own, file->number, chunk, ret);
	if (r < 0 || *ret == chunk || chunk >= chunks_in(file->size))
		return r;
	r = find_data(file, chunk, &data);
	*ret = MIN(*ret, data);
	return r;
}

int sums_check(const struct summed_file *file, uint64_t *chunk, uint64_t end)
{
	scoped_free uint8_t *data = malloc(LARGE_CHUNK_BYTES);

	if (!data)
		return -ENOMEM;
	for (end = MIN(end, chunks_in(file->size)); *chunk < end; ++*chunk) {
		int r = sums_next_chunk(file, *chunk, chunk);
		if (r < 0 || *chunk >= end)
			return r;
		r = sums_read(file, data, LARGE_CHUNK_BYTES, *chunk * LARGE_CHUNK_BYTES);
		if (r < 0)
			return r;
	}
	return 0;
}

/* ---- Changing ---- */

static int get_or_compute(const struct summed_file *file, uint64_t chunk, struct chunk_sums *ret)
{
	int r = get(file, chunk, ret);

	return r == -ENODATA ? compute_chunk(file, chunk, ret) : r;
}

static struct chunk_sums *change_again(const struct summed_file *file, uint64_t chunk)
{
	scoped_lock(&file->sums->lock);
	struct changed_sums *changed = find_changed(file->sums, file->number, chunk);

	if (!changed)
		return NULL;
	changed->is_captured = false;
	return &changed->sums;
}

int sums_change(const struct summed_file *file, uint64_t chunk, struct changed_sums **changed,
		struct chunk_sums **ret)
{
	*ret = change_again(file, chunk);
	if (*ret)
		return 0;

	scoped_free struct changed_sums *added = calloc(1, sizeof(*added));
	int r = added ? get_or_compute(file, chunk, &added->sums) : -ENOMEM;
	if (r < 0)
		return r;

	scoped_lock(&file->sums->lock);
	table_add(&file->sums->changed, &added->link);
	added->next = *changed;
	*ret = &added->sums;
	*changed = take_ptr(added);
	return 0;
}

int sums_copy(const struct summed_file *from, const struct summed_file *to, uint64_t chunk,
	      struct changed_sums **changed)
{
	struct chunk_sums theirs, *ours;

	int r = get_or_compute(from, chunk, &theirs);
	if (r == 0)
		r = sums_change(to, chunk, changed, &ours);
	if (r == 0)
		memcpy(ours->blocks, theirs.blocks, sizeof(theirs.blocks));
	return r;
}

int sums_accept(const struct summed_file *file, uint64_t start, uint64_t end,
		struct changed_sums **changed)
{
	const uint64_t chunk = start / LARGE_CHUNK_BYTES;
	struct summed_file unchecked = *file;
	struct chunk_sums *sums;

	unchecked.unsummed = 0;
	int r = sums_change(&unchecked, chunk, changed, &sums);
	if (r < 0)
		return r;
	sums->needs_row = chunk < file->unsummed;
	return compute(file, start, end, sums);
}

void sums_forget_captured(struct sums *sums, struct changed_sums **changed)
{
	scoped_lock(&sums->lock);

	while (*changed) {
		struct changed_sums *first = *changed;

		if (!first->is_captured) {
			changed = &first->next;
			continue;
		}
		*changed = first->next;
		table_remove(&sums->changed, &first->link);
		free(first);
	}
}

void sums_forget_all(struct sums *sums, struct changed_sums **changed)
{
	for (struct changed_sums *each = *changed; each; each = each->next)
		each->is_captured = true;
	sums_forget_captured(sums, changed);
}
