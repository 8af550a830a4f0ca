#include "overlay/store/db/notes.h"

#include <string.h>

#include "base/error.h"
#include "base/io.h"
#include "base/path.h"

#define NEW_FILE_NAME NOTES_FILE_NAME ".new"
#define NOTE_KEY_BYTES_MAX 25
#define NOTE_VALUE_BYTES_MAX 48

/* A copy is an array of these, and the file is a copy followed by its checksum. */
struct note_row {
	uint8_t key_size, value_size;
	uint8_t key[NOTE_KEY_BYTES_MAX], value[NOTE_VALUE_BYTES_MAX];
};

struct note {
	struct table_link link;
	struct note_row row;
};

static struct bytes key_of(const struct note_row *row)
{
	return (struct bytes){ row->key, row->key_size };
}

static struct bytes value_of(const struct note_row *row)
{
	return (struct bytes){ row->value, row->value_size };
}

static uint64_t hash_key(struct bytes key)
{
	return checksum(key.data, key.size, 0);
}

static uint64_t hash_note(const struct table_link *link)
{
	return hash_key(key_of(&container_of(link, const struct note, link)->row));
}

static struct note *find(struct notes *notes, struct bytes key)
{
	for (struct table_link *l = table_chain(&notes->table, hash_key(key)); l; l = l->next) {
		struct note *note = container_of(l, struct note, link);

		if (bytes_compare(key_of(&note->row), key) == 0)
			return note;
	}
	return NULL;
}

int notes_init(struct notes *notes)
{
	pthread_mutex_init(&notes->lock, NULL);
	return table_init(&notes->table, hash_note);
}

static void free_note(struct table_link *link)
{
	free(container_of(link, struct note, link));
}

void notes_free(struct notes *notes)
{
	table_free_all(&notes->table, free_note);
	pthread_mutex_destroy(&notes->lock);
}

size_t notes_count(struct notes *notes)
{
	scoped_lock(&notes->lock);

	return notes->table.count;
}

static bool get_from_memory(struct notes *notes, const struct encoding *key, struct encoding *ret)
{
	scoped_lock(&notes->lock);
	const struct note *note = find(notes, encoding_bytes(key));

	if (note)
		encoding_set(ret, value_of(&note->row));
	return note != NULL;
}

/* A note leaves memory only once it is in the db, so both are looked at in that order. */
int notes_get(struct notes *notes, struct db *_Atomic *db, const struct encoding *key,
	      struct encoding *ret)
{
	scoped_txn txn = { 0 };
	struct bytes value;

	if (get_from_memory(notes, key, ret))
		return ret->size > 0 ? 0 : -ENOENT;

	int r = db_read(*db, &txn);
	if (r == 0)
		r = db_get(&txn, encoding_bytes(key), &value);
	if (r == 0)
		encoding_set(ret, value);
	return r;
}

static int put_row(struct notes *notes, const struct note_row *row)
{
	struct note *note = find(notes, key_of(row));

	if (note) {
		note->row = *row;
		return 0;
	}
	note = malloc(sizeof(*note));
	if (!note)
		return -ENOMEM;
	note->row = *row;
	table_add(&notes->table, &note->link);
	return 0;
}

int notes_put(struct notes *notes, struct bytes key, struct bytes value)
{
	struct note_row row = { (uint8_t)key.size, (uint8_t)value.size };
	scoped_lock(&notes->lock);

	if (key.size > sizeof(row.key) || value.size > sizeof(row.value))
		return -EINVAL;
	memcpy(row.key, key.data, key.size);
	memcpy(row.value, value.data, value.size);
	notes->has_news = true;
	return put_row(notes, &row);
}

int notes_copy(struct notes *notes, struct buffer *copy, bool *ret_has_news)
{
	scoped_lock(&notes->lock);

	for (size_t i = 0; notes->table.count > 0 && i < notes->table.chain_count; i++)
		for (struct table_link *l = notes->table.chains[i]; l; l = l->next)
			if (buffer_add(copy, &container_of(l, struct note, link)->row,
				       sizeof(struct note_row)) < 0)
				return -ENOMEM;
	*ret_has_news = notes->has_news;
	notes->has_news = false;
	return 0;
}

static size_t row_count(const struct buffer *copy)
{
	return copy->size / sizeof(struct note_row);
}

static const struct note_row *row_at(const struct buffer *copy, size_t index)
{
	return (const struct note_row *)copy->data + index;
}

int notes_write(const struct buffer *copy, struct txn *txn)
{
	for (size_t i = 0; i < row_count(copy); i++) {
		const struct note_row *row = row_at(copy, i);
		int r = row->value_size > 0 ? db_put(txn, key_of(row), value_of(row))
					    : db_delete(txn, key_of(row));
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return 0;
}

void notes_forget(struct notes *notes, const struct buffer *copy)
{
	scoped_lock(&notes->lock);

	for (size_t i = 0; i < row_count(copy); i++) {
		struct note *note = find(notes, key_of(row_at(copy, i)));

		if (note && memcmp(&note->row, row_at(copy, i), sizeof(note->row)) == 0) {
			table_remove(&notes->table, &note->link);
			free(note);
		}
	}
}

int notes_save_file(const struct buffer *copy, int dir_fd)
{
	uint8_t sum[CHECKSUM_BYTES];

	scoped_fd fd = path_open(dir_fd, NEW_FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0)
		return fd;

	save_little_endian(sum, checksum(copy->data, copy->size, 0), sizeof(sum));
	int r = io_write(fd, copy->data, copy->size);
	if (r == 0)
		r = io_write(fd, sum, sizeof(sum));
	if (r == 0 && renameat(dir_fd, NEW_FILE_NAME, dir_fd, NOTES_FILE_NAME) < 0)
		r = negative_errno();
	return r;
}

int notes_load_file(struct notes *notes, int dir_fd)
{
	scoped_buffer file = { 0 };
	scoped_lock(&notes->lock);

	scoped_fd fd = path_open(dir_fd, NOTES_FILE_NAME, O_RDONLY, 0);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	int r = io_read_all(fd, 2 * sizeof(struct note_row) * NOTES_IN_FILE_MAX, &file);
	if (r < 0)
		return r == -EFBIG ? 0 : r;
	if (file.size < CHECKSUM_BYTES ||
	    !checksum_follows((const uint8_t *)file.data, file.size - CHECKSUM_BYTES, 0))
		return 0;

	for (size_t i = 0; r == 0 && i < row_count(&file); i++) {
		const struct note_row *row = row_at(&file, i);

		if (row->key_size <= sizeof(row->key) && row->value_size <= sizeof(row->value))
			r = put_row(notes, row);
	}
	return r;
}
