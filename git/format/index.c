/*
 * Nothing in an index says which hash it uses, so it is parsed with each in turn. Only the right
 * one finds every path as long as its entry says, and the checksum exactly at the end.
 *
 * A split index is a list of edits to a shared one: a bitmap of the entries to delete, a bitmap of
 * those that its own first entries replace, and the rest of its entries to add.
 */
#include "git/format/index.h"

#include <errno.h>

#include "base/array.h"
#include "git/format/layout.h"

#define STAT_MODE_OFFSET 24
#define SHARED_PREFIX "sharedindex."

/* Reading past the end gives zeros, and sets `failed` for good. */
struct index_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

enum mark {
	MARK_DELETED = 1 << 0,
	MARK_REPLACED = 1 << 1,
};

static const uint8_t *take(struct index_cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->left) {
		cursor->failed = true;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return cursor->at - size;
}

static uint64_t take_number(struct index_cursor *cursor, size_t size)
{
	const uint8_t *bytes = take(cursor, size);
	uint64_t number = 0;

	for (size_t i = 0; bytes && i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}

static struct index_cursor take_part(struct index_cursor *cursor, size_t size)
{
	const uint8_t *start = take(cursor, size);

	return (struct index_cursor){ start, start ? size : 0, !start };
}

/* Seven bits a byte, and each byte after the first adds one, so that no number has two forms. */
static size_t take_varint(struct index_cursor *cursor)
{
	uint64_t byte = take_number(cursor, 1), number = byte & 0x7f;

	while (byte & 0x80 && number < GIT_FILE_BYTES_MAX) {
		byte = take_number(cursor, 1);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return number < GIT_FILE_BYTES_MAX ? number : GIT_FILE_BYTES_MAX;
}

/* Adds a path that starts with `kept` bytes of the one at offset `previous`. Returns its length. */
static ssize_t take_path(struct index_cursor *cursor, struct buffer *paths, size_t previous,
			 size_t kept)
{
	size_t length = strnlen((const char *)cursor->at, cursor->left);
	const uint8_t *rest = take(cursor, length + 1);
	if (!rest)
		return -EBADMSG;
	if (paths->size + kept + length > GIT_FILE_BYTES_MAX)
		return -EFBIG;

	char *path = buffer_extend(paths, kept + length + 1);
	if (!path)
		return -ENOMEM;
	memcpy(path, paths->data + previous, kept);
	memcpy(path + kept, rest, length + 1);
	return (ssize_t)(kept + length);
}

static int parse_entry(struct index_cursor *cursor, unsigned version, struct buffer *paths,
		       struct index *index)
{
	struct index_entry entry = { .stat = cursor->at, .path = paths->size };
	size_t previous = index->count ? index->entries[index->count - 1].path : 0, kept = 0;

	take(cursor, STAT_MODE_OFFSET);
	entry.mode = (uint32_t)take_number(cursor, 4);
	take(cursor, INDEX_STAT_BYTES - STAT_MODE_OFFSET - 4 + index->hash_size);
	uint32_t flags = (uint32_t)take_number(cursor, 2);
	if (flags & INDEX_EXTENDED)
		flags |= (uint32_t)take_number(cursor, 2) << 16;
	entry.flags = flags & ~(INDEX_NAME_MASK | INDEX_EXTENDED);

	if (version == 4) {
		size_t dropped = take_varint(cursor);

		kept = index->count ? paths->size - previous - 1 : 0;
		if (dropped > kept)
			return -EBADMSG;
		kept -= dropped;
	}
	ssize_t length = take_path(cursor, paths, previous, kept);
	if (length < 0)
		return (int)length;
	if ((flags & INDEX_NAME_MASK) != (length < INDEX_NAME_MASK ? length : INDEX_NAME_MASK))
		return -EBADMSG;
	if (version < 4)
		take(cursor, -(size_t)(cursor->at - entry.stat) % 8);

	if (array_reserve(index->entries, index->capacity, index->count + 1) < 0)
		return -ENOMEM;
	index->entries[index->count++] = entry;
	return 0;
}

static int parse_extensions(struct index_cursor *cursor, struct index *index,
			    struct index_cursor *ret_link)
{
	while (cursor->left > 0 && !cursor->failed) {
		const uint8_t *name = take(cursor, 4);
		struct index_cursor content = take_part(cursor, take_number(cursor, 4));

		if (!name)
			break;
		if (memcmp(name, "link", 4) == 0) {
			index->split = true;
			*ret_link = content;
		} else if (memcmp(name, "sdir", 4) == 0) {
			index->sparse = true;
		} else if (name[0] < 'A' || name[0] > 'Z') {
			return -EBADMSG; /* only those in capitals may be skipped */
		}
	}
	return cursor->failed ? -EBADMSG : 0;
}

/* Fills the entries of `index`, whose hash is set, and adds their paths to `paths`. */
static int parse(const struct buffer *file, struct buffer *paths, struct index *index,
		 struct index_cursor *ret_link)
{
	if (file->size < index->hash_size)
		return -EBADMSG;

	struct index_cursor cursor = { (const uint8_t *)file->data, file->size - index->hash_size,
				       false };
	const uint8_t *signature = take(&cursor, 4);
	uint64_t version = take_number(&cursor, 4), count = take_number(&cursor, 4);
	if (!signature || memcmp(signature, INDEX_SIGNATURE, 4) != 0 || version < 2 || version > 4)
		return -EBADMSG;

	index->count = 0;
	index->split = index->sparse = false;
	while (index->count < count) {
		int r = parse_entry(&cursor, (unsigned)version, paths, index);
		if (r < 0)
			return r;
	}
	return parse_extensions(&cursor, index, ret_link);
}

/* Marks 64 entries from `first` by the bits of a word. */
static bool mark_word(uint64_t word, uint64_t first, struct buffer *marks, enum mark mark)
{
	for (uint64_t at = first; word != 0; at++, word >>= 1) {
		if (at >= marks->size)
			return false;
		marks->data[at] = (char)(marks->data[at] | (word & 1 ? mark : 0));
	}
	return true;
}

/* An EWAH bitmap: each header word gives a run of equal words and a count of literal ones. */
static bool take_bitmap(struct index_cursor *cursor, struct buffer *marks, enum mark mark)
{
	take(cursor, 4); /* the count of bits */
	struct index_cursor words = take_part(cursor, take_number(cursor, 4) * 8);
	take(cursor, 4); /* where the last header is */

	for (uint64_t at = 0; words.left > 0;) {
		uint64_t header = take_number(&words, 8), run = header >> 1 & UINT32_MAX;

		if (at > marks->size + 64)
			return false;
		for (uint64_t i = 0; header & 1 && i < run; i++)
			if (!mark_word(UINT64_MAX, at + 64 * i, marks, mark))
				return false;
		at += 64 * run;
		for (uint64_t literals = header >> 33; literals > 0; literals--, at += 64)
			if (!mark_word(take_number(&words, 8), at, marks, mark) || words.failed)
				return false;
	}
	return !cursor->failed;
}

static int compare_entries(const struct index *index, const struct index_entry *a,
			   const struct index_entry *b)
{
	int order = strcmp(index_path(index, a), index_path(index, b));

	return order ? order
		     : (int)(a->flags & INDEX_STAGE_MASK) - (int)(b->flags & INDEX_STAGE_MASK);
}

/* Returns how many of the split index's entries were used as replacements. */
static ssize_t edit_shared(const struct index *index, struct index_cursor *link,
			   struct index *shared)
{
	scoped_buffer marks = { 0 };
	size_t used = 0, kept = 0;

	if (!buffer_extend(&marks, shared->count))
		return -ENOMEM;
	memset(marks.data, 0, marks.size);
	if (link->left > 0 &&
	    !(take_bitmap(link, &marks, MARK_DELETED) && take_bitmap(link, &marks, MARK_REPLACED)))
		return -EBADMSG;

	for (size_t i = 0; i < shared->count; i++) {
		struct index_entry entry = shared->entries[i];

		if (marks.data[i] & MARK_REPLACED) {
			if (used == index->count)
				return -EBADMSG;
			entry = index->entries[used++];
			entry.path = shared->entries[i].path;
		}
		if (!(marks.data[i] & MARK_DELETED))
			shared->entries[kept++] = entry;
	}
	shared->count = kept;
	return (ssize_t)used;
}

/* Makes the entries of `index` its own from `next` on, merged with those of `shared`. */
static int join(struct index *index, size_t next, const struct index *shared)
{
	size_t capacity = index->count + shared->count + 1, count = 0, old = 0;
	struct index_entry *joined = calloc(capacity, sizeof(*joined));

	if (!joined)
		return -ENOMEM;
	while (next < index->count && old < shared->count) {
		int order = compare_entries(index, &index->entries[next], &shared->entries[old]);

		joined[count++] = order <= 0 ? index->entries[next++] : shared->entries[old];
		old += order >= 0;
	}
	while (next < index->count)
		joined[count++] = index->entries[next++];
	while (old < shared->count)
		joined[count++] = shared->entries[old++];

	free(index->entries);
	index->entries = joined;
	index->count = count;
	index->capacity = capacity;
	return 0;
}

static int add_shared(const struct git_reader *reader, struct index_cursor *link,
		      struct index *index)
{
	const uint8_t *hash = take(link, index->hash_size);
	if (!hash)
		return -EBADMSG;
	struct oid oid = oid_from_bytes(hash, index->hash_size);
	if (oid_is_null(&oid))
		return 0;

	char name[sizeof(SHARED_PREFIX) + sizeof(struct oid_text)];
	(void)snprintf(name, sizeof(name), SHARED_PREFIX "%s", oid_format(&oid).text);
	int r = reader->read(reader->context, name, &index->shared_file);
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;

	scoped_index shared = { .hash_size = index->hash_size };
	struct index_cursor nested_link;
	r = parse(&index->shared_file, &index->paths, &shared, &nested_link);
	if (r < 0 || shared.split)
		return r < 0 ? r : -EBADMSG;

	ssize_t used = edit_shared(index, link, &shared);
	return used < 0 ? (int)used : join(index, (size_t)used, &shared);
}

int index_load(const struct git_reader *reader, const char *name, struct index *index)
{
	struct index_cursor link = { 0 };

	int r = reader->read(reader->context, name, &index->file);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	index->hash_size = OID_SHA1_BYTES;
	r = parse(&index->file, &index->paths, index, &link);
	if (r == -EBADMSG) {
		index->hash_size = OID_SHA256_BYTES;
		r = parse(&index->file, &index->paths, index, &link);
	}
	if (r == 0 && index->split)
		r = add_shared(reader, &link, index);

	for (size_t i = 1; r == 0 && i < index->count; i++)
		if (compare_entries(index, &index->entries[i - 1], &index->entries[i]) >= 0)
			r = -EBADMSG;
	return r;
}

void index_free(struct index *index)
{
	free(index->entries);
	buffer_free(&index->paths);
	buffer_free(&index->file);
	buffer_free(&index->shared_file);
	*index = (struct index){ 0 };
}

static int64_t take_time(struct index_cursor *cursor)
{
	const uint64_t seconds = take_number(cursor, 4);

	return (int64_t)(seconds * NS_PER_SECOND + take_number(cursor, 4));
}

struct fingerprint index_version(const struct index_entry *entry)
{
	struct index_cursor cursor = { entry->stat, INDEX_STAT_BYTES };
	struct fingerprint version = { .mode = entry->mode };

	version.ctime_ns = take_time(&cursor);
	version.mtime_ns = take_time(&cursor);
	take(&cursor, 4); /* the device */
	version.ino = take_number(&cursor, 4);
	take(&cursor, 12); /* the mode, the owner and the group */
	version.size = take_number(&cursor, 4);
	return version;
}

size_t index_seek(const struct index *index, const char *path)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(index_path(index, &index->entries[middle]), path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct index_entry *index_find(const struct index *index, const char *path)
{
	const size_t at = index_seek(index, path);

	if (at == index->count || strcmp(index_path(index, &index->entries[at]), path) != 0)
		return NULL;
	return &index->entries[at];
}

bool index_has_directory(const struct index *index, const char *path)
{
	char prefix[PATH_MAX];

	const int length = snprintf(prefix, sizeof(prefix), "%s/", path);
	if (length >= (int)sizeof(prefix))
		return false;

	const size_t at = index_seek(index, prefix);
	return at < index->count &&
	       strncmp(index_path(index, &index->entries[at]), prefix, (size_t)length) == 0;
}

bool index_entry_same(const struct index *a, const struct index_entry *in_a, const struct index *b,
		      const struct index_entry *in_b)
{
	return in_a->mode == in_b->mode && in_a->flags == in_b->flags &&
	       a->hash_size == b->hash_size &&
	       memcmp(in_a->stat + INDEX_STAT_BYTES, in_b->stat + INDEX_STAT_BYTES, a->hash_size) ==
		       0 &&
	       strcmp(index_path(a, in_a), index_path(b, in_b)) == 0;
}

bool index_same(const struct index *a, const struct index *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!index_entry_same(a, &a->entries[i], b, &b->entries[i]))
			return false;
	return true;
}
