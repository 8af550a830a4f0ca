/* The calls of store.h that read rows and keep notes. */
#include <string.h>

#include "overlay/store/layer/internal.h"
#include "overlay/store/revisions/versions.h"

#define ENTRIES_AT_ONCE 64

/* Entries are copied out in pages, so that no transaction is open while a visitor runs. */
struct entry_page {
	size_t count;
	struct entry_row entries[ENTRIES_AT_ONCE];
};

int store_get_node(struct store *store, uint64_t revision, uint64_t id, struct node_row *ret)
{
	scoped_txn txn = { 0 };
	int r = store_read(store, &txn);

	return r < 0 ? r : version_get_node(&txn, revision, id, ret);
}

int store_get_entry(struct store *store, uint64_t revision, uint64_t dir, const char *name,
		    struct entry_row *ret)
{
	scoped_txn txn = { 0 };
	int r = store_read(store, &txn);

	return r < 0 ? r : version_get_entry(&txn, revision, dir, name, ret);
}

static int add_to_page(struct bytes key, struct bytes value, void *context)
{
	struct entry_page *page = context;
	int r = decode_entry((struct db_row){ key, value }, &page->entries[page->count]);

	return r < 0 ? r : ++page->count == ENTRIES_AT_ONCE;
}

/* Replaces a full page with the next, or fills an empty one with the first. */
static int turn_page(struct store *store, uint64_t revision, uint64_t dir, struct entry_page *page)
{
	char after[NAME_MAX + 1] = "";
	scoped_txn txn = { 0 };

	if (page->count > 0)
		memcpy(after, page->entries[page->count - 1].name, sizeof(after));
	page->count = 0;

	int r = store_read(store, &txn);
	if (r == 0)
		r = version_scan_entries(&txn, revision, dir, after, add_to_page, page);
	return r < 0 ? r : 0;
}

int store_list_entries(struct store *store, uint64_t revision, uint64_t dir,
		       int (*visit)(const struct entry_row *entry, void *context), void *context)
{
	scoped_free struct entry_page *page = malloc(sizeof(*page));
	int r;

	if (!page)
		return -ENOMEM;
	page->count = 0;
	do {
		r = turn_page(store, revision, dir, page);
		for (size_t i = 0; r == 0 && i < page->count; i++)
			r = visit(&page->entries[i], context);
	} while (r == 0 && page->count == ENTRIES_AT_ONCE);
	return r;
}

int store_find_inode(struct store *store, uint64_t ino, uint64_t *ret_id)
{
	scoped_txn txn = { 0 };
	struct encoding key;
	struct db_row row;

	key_of_number(&key, TABLE_INODES, ino);
	int r = store_read(store, &txn);
	if (r == 0)
		r = db_seek(&txn, encoding_bytes(&key), key.size, &row);
	if (r < 0)
		return r;
	if (row.key.size != key.size + sizeof(*ret_id))
		return -EBADMSG;
	*ret_id = load_ordered(row.key.data + key.size);
	return 0;
}

static int put_note(struct store *store, const struct encoding *key, const struct encoding *value)
{
	const struct intent note = { INTENT_NOTE, .key = encoding_bytes(key),
				     .data = encoding_bytes(value) };

	int r = notes_put(&store->notes, note.key, note.data);
	if (r == 0)
		intents_gather(&store->intents, &note);
	return r;
}

int store_note_read(struct store *store, const char *host_path, const struct fingerprint *version)
{
	struct encoding key, known, value;

	key_of_read(&key, host_path);
	value.size = known.size = 0;
	if (version)
		encode_fingerprint(&value, version);

	int r = notes_get(&store->notes, &store->db, &key, &known);
	if (r < 0 && r != -ENOENT)
		return r;
	if (bytes_compare(encoding_bytes(&known), encoding_bytes(&value)) == 0)
		return 0;
	return put_note(store, &key, &value);
}

int store_get_read(struct store *store, const char *host_path, struct fingerprint *ret)
{
	struct encoding key, value;

	key_of_read(&key, host_path);
	int r = notes_get(&store->notes, &store->db, &key, &value);
	return r < 0 ? r : decode_fingerprint(encoding_bytes(&value), ret);
}

static int get_number(struct store *store, const struct encoding *key, uint64_t *ret)
{
	struct encoding value;
	int r = notes_get(&store->notes, &store->db, key, &value);

	return r < 0 ? r : decode_number(encoding_bytes(&value), ret);
}

static int put_number(struct store *store, const struct encoding *key, uint64_t number)
{
	struct encoding value = { 0 };

	encoding_add_number(&value, number);
	return put_note(store, key, &value);
}

/* The count goes first: a checkpoint in between then skips a number, and never repeats one. */
static int number_device(struct store *store, const struct encoding *key, uint64_t *ret)
{
	struct encoding count_key;

	key_of_table(&count_key, TABLE_DEVICES);
	*ret = 0;
	int r = get_number(store, &count_key, ret);
	if (r == 0 || r == -ENOENT)
		r = put_number(store, &count_key, *ret + 1);
	return r < 0 ? r : put_number(store, key, *ret);
}

int store_device_number(struct store *store, uint64_t device, uint32_t *ret)
{
	scoped_lock(&store->lock);
	uint64_t number = 0;
	struct encoding key;

	key_of_number(&key, TABLE_DEVICES, device);
	int r = get_number(store, &key, &number);
	if (r == -ENOENT)
		r = number_device(store, &key, &number);
	*ret = (uint32_t)number;
	return r;
}
