#include "git/transfer/index_merge.h"

#include <endian.h>
#include <errno.h>
#include <sha1.h>
#include <sha2.h>

#include "base/array.h"

/* An entry, or with a NULL `entry` none, and the index that it belongs to. */
struct pick {
	const struct index *index;
	const struct index_entry *entry;
};

struct picks {
	struct pick *items;
	size_t count, capacity;
};

/* A place in one of the indexes being merged. */
struct reader {
	const struct index *index;
	size_t next;
};

static void picks_free(struct picks *picks)
{
	free(picks->items);
}

static int picks_add(struct picks *picks, struct pick pick)
{
	if (array_reserve(picks->items, picks->capacity, picks->count + 1) < 0)
		return -ENOMEM;
	picks->items[picks->count++] = pick;
	return 0;
}

static const char *pick_path(const struct pick *pick)
{
	return index_path(pick->index, pick->entry);
}

static struct oid checksum(const void *data, size_t size, size_t hash_size)
{
	struct oid sum = { .size = (uint8_t)hash_size };
	SHA1_CTX sha1;
	SHA2_CTX sha256;

	if (hash_size == OID_SHA1_BYTES) {
		SHA1Init(&sha1);
		SHA1Update(&sha1, data, size);
		SHA1Final(sum.bytes, &sha1);
	} else {
		SHA256Init(&sha256);
		SHA256Update(&sha256, data, size);
		SHA256Final(sum.bytes, &sha256);
	}
	return sum;
}

bool index_is_intact(const struct index *index)
{
	if (index->hash_size == 0)
		return true;

	size_t size = index->file.size - index->hash_size;
	struct oid stated =
		oid_from_bytes((const uint8_t *)index->file.data + size, index->hash_size);
	struct oid actual = checksum(index->file.data, size, index->hash_size);
	return oid_is_null(&stated) || oid_equal(&stated, &actual);
}

static int format_entry(const struct pick *pick, struct buffer *file)
{
	const char *path = pick_path(pick);
	size_t length = strlen(path), start = file->size;
	uint32_t flags = pick->entry->flags | (length < INDEX_NAME_MASK ? length : INDEX_NAME_MASK);
	bool extended = flags >> 16 != 0;
	uint16_t words[] = { htobe16((uint16_t)(flags | (extended ? INDEX_EXTENDED : 0))),
			     htobe16((uint16_t)(flags >> 16)) };
	static const char padding[8];

	if (buffer_add(file, pick->entry->stat, INDEX_STAT_BYTES + pick->index->hash_size) < 0 ||
	    buffer_add(file, words, extended ? 4 : 2) < 0 || buffer_add(file, path, length) < 0)
		return -ENOMEM;
	return buffer_add(file, padding, 8 - (file->size - start) % 8);
}

/* With no extensions: they are caches, and git builds them again. */
static int format(const struct picks *picks, size_t hash_size, struct buffer *file)
{
	uint32_t version = 2;

	for (size_t i = 0; i < picks->count; i++)
		if (picks->items[i].entry->flags >> 16)
			version = 3;

	uint32_t header[] = { htobe32(version), htobe32((uint32_t)picks->count) };
	if (buffer_add_string(file, INDEX_SIGNATURE) < 0 ||
	    buffer_add(file, header, sizeof(header)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < picks->count; i++)
		if (format_entry(&picks->items[i], file) < 0)
			return -ENOMEM;

	struct oid sum = checksum(file->data, file->size, hash_size);
	return buffer_add(file, sum.bytes, sum.size);
}

int index_format(const struct index *index, struct buffer *file)
{
	scoped(picks_free) struct picks picks = { 0 };

	for (size_t i = 0; i < index->count; i++)
		if (picks_add(&picks, (struct pick){ index, &index->entries[i] }) < 0)
			return -ENOMEM;
	return format(&picks, index->hash_size, file);
}

static bool can_merge(const struct index *index, size_t hash_size)
{
	for (size_t i = 0; i < index->count; i++)
		if (index->entries[i].flags & INDEX_STAGE_MASK)
			return false;
	return !index->sparse && (index->hash_size == hash_size || index->count == 0);
}

/* The lesser of `path` and the reader's next one. NULL is the greatest. */
static const char *first_path(const struct reader *reader, const char *path)
{
	if (reader->next == reader->index->count)
		return path;

	const char *own = index_path(reader->index, &reader->index->entries[reader->next]);
	return !path || strcmp(own, path) < 0 ? own : path;
}

static struct pick take(struct reader *reader, const char *path)
{
	const char *own = first_path(reader, NULL);

	if (!own || strcmp(own, path) != 0)
		return (struct pick){ reader->index, NULL };
	return (struct pick){ reader->index, &reader->index->entries[reader->next++] };
}

static bool same(struct pick a, struct pick b)
{
	if (!a.entry || !b.entry)
		return a.entry == b.entry;
	return index_entry_same(a.index, a.entry, b.index, b.entry);
}

/* Orders a path against all that could lie beneath it. */
static int compare_as_directory(const void *key, const void *item)
{
	size_t length = strlen(key);
	const char *path = pick_path(item);

	return strncmp(key, path, length) ?: '/' - (unsigned char)path[length];
}

static bool has_file_as_directory(const struct picks *picks)
{
	for (size_t i = 0; i < picks->count; i++)
		if (bsearch(pick_path(&picks->items[i]), picks->items, picks->count,
			    sizeof(*picks->items), compare_as_directory))
			return true;
	return false;
}

int index_merge(const struct index *base, const struct index *host, const struct index *session,
		struct buffer *file)
{
	struct reader in_base = { base, 0 }, in_host = { host, 0 }, in_session = { session, 0 };
	size_t hash_size = host->hash_size;
	scoped(picks_free) struct picks picks = { 0 };
	const char *path;

	if (hash_size == 0 || !can_merge(base, hash_size) || !can_merge(host, hash_size) ||
	    !can_merge(session, hash_size))
		return -EEXIST;

	while ((path = first_path(&in_base, first_path(&in_host, first_path(&in_session, NULL))))) {
		struct pick old = take(&in_base, path), kept = take(&in_host, path),
			    new = take(&in_session, path);

		if (!same(new, old) && !same(new, kept)) {
			if (!same(kept, old))
				return -EEXIST;
			kept = new;
		}
		if (kept.entry && picks_add(&picks, kept) < 0)
			return -ENOMEM;
	}
	return has_file_as_directory(&picks) ? -EEXIST : format(&picks, hash_size, file);
}
