#include "overlay/store/db/schema.h"

#include <string.h>

#include "base/path.h"

/* clang-format off */
static const struct column header_columns[] = {
	{ COLUMN(layer_header, revision) }, { COLUMN(layer_header, sweep_from) },
	{ COLUMN(layer_header, next_node) }, { COLUMN(layer_header, next_body) },
	{ COLUMN(layer_header, next_file) },
	{ COLUMN(layer_header, pack_bytes) }, { COLUMN(layer_header, packed_bytes) },
	{ COLUMN(layer_header, file_bytes) }, { COLUMN(layer_header, pack) },
	{ 0 },
};

static const struct column node_columns[] = {
	{ COLUMN(node_row, revision) }, { COLUMN(node_row, flags) },
	{ COLUMN(node_row, names) }, { COLUMN(node_row, covers) },
	{ COLUMN(node_row, mode) }, { COLUMN(node_row, uid) }, { COLUMN(node_row, gid) },
	{ COLUMN(node_row, link_delta) }, { COLUMN(node_row, ino) },
	{ COLUMN(node_row, atime_ns) }, { COLUMN(node_row, mtime_ns) }, { COLUMN(node_row, ctime_ns) },
	{ COLUMN(node_row, body) }, { COLUMN(node_row, xattrs) },
	{ 0 },
};

/* A host node goes on with its base's fingerprint, these, and the name of its origin. */
static const struct column host_columns[] = {
	{ COLUMN(node_row, base_body) }, { COLUMN(node_row, base_xattrs) },
	{ COLUMN(node_row, moved_ns) }, { COLUMN(node_row, origin_dir) },
	{ 0 },
};

static const struct column fingerprint_columns[] = {
	{ COLUMN(fingerprint, ino) }, { COLUMN(fingerprint, size) },
	{ COLUMN(fingerprint, mtime_ns) }, { COLUMN(fingerprint, ctime_ns) },
	{ COLUMN(fingerprint, mode) }, { COLUMN(fingerprint, uid) }, { COLUMN(fingerprint, gid) },
	{ COLUMN(fingerprint, nlink) },
	{ 0 },
};

static const struct column entry_columns[] = {
	{ COLUMN(entry_row, revision) }, { COLUMN(entry_row, child) }, { COLUMN(entry_row, covered) },
	{ COLUMN(entry_row, flags) },
	{ 0 },
};

static const struct column body_columns[] = {
	{ COLUMN(body_row, revision) }, { COLUMN(body_row, size) },
	{ COLUMN(body_row, file) }, { COLUMN(body_row, blocks) },
	{ COLUMN(body_row, place.pack) }, { COLUMN(body_row, place.offset) },
	{ COLUMN(body_row, names) },
	{ 0 },
};

/* A large body goes on with these. */
static const struct column large_columns[] = {
	{ COLUMN(body_row, family) }, { COLUMN(body_row, borrowed_blocks) },
	{ COLUMN(body_row, unsummed) },
	{ 0 },
};

static const struct column file_columns[] = {
	{ COLUMN(file_row, owner) }, { COLUMN(file_row, size) }, { COLUMN(file_row, blocks) },
	{ 0 },
};
/* clang-format on */

struct layer_header empty_header(void)
{
	return (struct layer_header){
		.revision = FIRST_REVISION,
		.next_node = ROOT_NODE_ID + 1,
		.next_body = 1,
		.next_file = 1,
		.pack = 1,
	};
}

void header_count_body(struct layer_header *header, const struct body_row *body, int sign)
{
	if (body->names > 0 && body->place.pack != 0)
		header->packed_bytes += (uint64_t)sign * packed_bytes(body->size);
}

struct node_bodies node_row_bodies(const struct node_row *node)
{
	if (!(node->flags & NODE_HOST))
		return (struct node_bodies){ { node->body, node->xattrs } };
	return (struct node_bodies){ { node->body, node->xattrs, node->base_body,
				       node->base_xattrs } };
}

bool node_row_is_indexed(const struct node_row *node)
{
	return (node->flags & NODE_HOST) && !S_ISDIR(node->mode) && !S_ISDIR(node->base.mode);
}

void key_of_table(struct encoding *key, enum table_tag table)
{
	key->data[0] = (uint8_t)table;
	key->size = 1;
}

void key_of_number(struct encoding *key, enum table_tag table, uint64_t number)
{
	key_of_table(key, table);
	encoding_add_ordered(key, number);
}

/* With its NUL, no name is the start of another. */
void key_of_entry(struct encoding *key, uint64_t dir, const char *name)
{
	key_of_number(key, TABLE_ENTRIES, dir);
	encoding_add(key, name, strlen(name) + 1);
}

void key_of_inode(struct encoding *key, const struct node_row *node)
{
	key_of_number(key, TABLE_INODES, node->ino);
	encoding_add_ordered(key, node->id);
}

void key_of_snapshot(struct encoding *key, const char *name)
{
	key_of_table(key, TABLE_SNAPSHOTS);
	encoding_add(key, name, strlen(name));
}

/* The directory comes first, so that files that are read together share pages. */
void key_of_read(struct encoding *key, const char *host_path)
{
	const char *slash = strrchr(host_path, '/');

	key_of_number(key, TABLE_READS,
		      checksum(host_path, slash ? (size_t)(slash - host_path) : 0, 0));
	encoding_add_digest(key, host_path, strlen(host_path));
}

uint64_t key_number(struct bytes key)
{
	return key.size < NUMBERED_KEY_BYTES ? 0 : load_ordered(key.data + 1);
}

void key_add_revision(struct encoding *key, uint64_t revision)
{
	encoding_add_ordered(key, ~revision);
}

bool key_is_versioned(struct bytes key)
{
	const size_t least = NUMBERED_KEY_BYTES + sizeof(uint64_t);

	if (key.size < least)
		return false;
	if (key.data[0] == TABLE_NODES)
		return key.size == least;
	return key.data[0] == TABLE_ENTRIES && key.size <= least + NAME_MAX + 1;
}

uint64_t key_revision(struct bytes key)
{
	return ~load_ordered(key.data + key.size - sizeof(uint64_t));
}

struct bytes key_stem(struct bytes key)
{
	return (struct bytes){ key.data, key.size - sizeof(uint64_t) };
}

void encode_node(struct encoding *value, const struct node_row *node)
{
	value->size = 0;
	encoding_add_columns(value, node, node_columns);
	if (!(node->flags & NODE_HOST))
		return;
	encoding_add_columns(value, &node->base, fingerprint_columns);
	encoding_add_columns(value, node, host_columns);
	encoding_add(value, node->origin_name, strnlen(node->origin_name, NAME_MAX));
}

void encode_entry(struct encoding *value, const struct entry_row *entry)
{
	value->size = 0;
	encoding_add_columns(value, entry, entry_columns);
}

void encode_fingerprint(struct encoding *value, const struct fingerprint *version)
{
	value->size = 0;
	encoding_add_columns(value, version, fingerprint_columns);
}

static int decode_columns(struct bytes value, void *object, const struct column *columns)
{
	return bytes_take_columns(&value, object, columns) && value.size == 0 ? 0 : -EBADMSG;
}

int decode_node(struct db_row row, struct node_row *ret)
{
	struct bytes rest = row.value;

	*ret = (struct node_row){ .id = key_number(row.key) };
	if (!bytes_take_columns(&rest, ret, node_columns))
		return -EBADMSG;
	if (!(ret->flags & NODE_HOST))
		return rest.size == 0 ? 0 : -EBADMSG;
	if (!bytes_take_columns(&rest, &ret->base, fingerprint_columns) ||
	    !bytes_take_columns(&rest, ret, host_columns) || rest.size > NAME_MAX)
		return -EBADMSG;
	memcpy(ret->origin_name, rest.data, rest.size);
	return 0;
}

int decode_entry(struct db_row row, struct entry_row *ret)
{
	if (!key_is_versioned(row.key))
		return -EBADMSG;

	size_t name_bytes = key_stem(row.key).size - NUMBERED_KEY_BYTES;
	*ret = (struct entry_row){ .dir = key_number(row.key) };
	memcpy(ret->name, row.key.data + NUMBERED_KEY_BYTES, name_bytes);
	if (strnlen(ret->name, name_bytes) + 1 != name_bytes || !path_is_name(ret->name))
		return -EBADMSG;
	return decode_columns(row.value, ret, entry_columns);
}

static int decode_body(struct db_row row, struct body_row *ret)
{
	*ret = (struct body_row){ .id = key_number(row.key) };

	if (!bytes_take_columns(&row.value, ret, body_columns) ||
	    (ret->file == 0 && ret->size > (ret->place.pack ? SMALL_BYTES_MAX : 0)))
		return -EBADMSG;
	return row.value.size > 0 ? decode_columns(row.value, ret, large_columns) : 0;
}

int decode_fingerprint(struct bytes value, struct fingerprint *ret)
{
	return decode_columns(value, ret, fingerprint_columns);
}

int decode_number(struct bytes value, uint64_t *ret)
{
	if (value.size != sizeof(*ret))
		return -EBADMSG;
	*ret = load_number(value.data);
	return 0;
}

int table_scan(struct txn *txn, enum table_tag table, row_visitor *visit, void *context)
{
	struct encoding key;

	key_of_table(&key, table);
	return db_scan(txn, encoding_bytes(&key), key.size, visit, context);
}

static int copy_row(struct bytes key, struct bytes value, void *txn)
{
	return db_put(txn, key, value);
}

int table_copy(struct txn *from, enum table_tag table, struct txn *to)
{
	return table_scan(from, table, copy_row, to);
}

int header_get(struct txn *txn, struct layer_header *ret)
{
	struct encoding key;
	struct bytes value;

	key_of_table(&key, TABLE_HEADER);
	int r = db_get(txn, encoding_bytes(&key), &value);
	return r < 0 ? r : decode_columns(value, ret, header_columns);
}

static int put_columns(struct txn *txn, const struct encoding *key, const void *object,
		       const struct column *columns)
{
	struct encoding value;

	value.size = 0;
	encoding_add_columns(&value, object, columns);
	return db_put(txn, encoding_bytes(key), encoding_bytes(&value));
}

int header_put(struct txn *txn, const struct layer_header *header)
{
	struct encoding key;

	key_of_table(&key, TABLE_HEADER);
	return put_columns(txn, &key, header, header_columns);
}

int number_get(struct txn *txn, const struct encoding *key, uint64_t *ret)
{
	struct bytes value;
	int r = db_get(txn, encoding_bytes(key), &value);

	return r < 0 ? r : decode_number(value, ret);
}

int number_put(struct txn *txn, const struct encoding *key, uint64_t number)
{
	uint8_t value[sizeof(number)];

	save_little_endian(value, number, sizeof(value));
	return db_put(txn, encoding_bytes(key), (struct bytes){ value, sizeof(value) });
}

int body_row_get(struct txn *txn, uint64_t id, struct body_row *ret)
{
	struct encoding key;

	key_of_number(&key, TABLE_BODIES, id);
	struct db_row row = { .key = encoding_bytes(&key) };
	int r = db_get(txn, row.key, &row.value);
	return r < 0 ? r : decode_body(row, ret);
}

int body_row_put(struct txn *txn, const struct body_row *body)
{
	struct encoding key, value = { 0 };

	key_of_number(&key, TABLE_BODIES, body->id);
	if (body->names == 0) {
		int r = db_delete(txn, encoding_bytes(&key));

		return r == -ENOENT ? 0 : r;
	}
	encoding_add_columns(&value, body, body_columns);
	if (body->family != 0)
		encoding_add_columns(&value, body, large_columns);
	return db_put(txn, encoding_bytes(&key), encoding_bytes(&value));
}

struct body_scan {
	int (*visit)(const struct body_row *body, void *context);
	void *context;
};

static int visit_body_row(struct bytes key, struct bytes value, void *context)
{
	const struct body_scan *scan = context;
	struct body_row body;
	int r = decode_body((struct db_row){ key, value }, &body);

	return r < 0 ? r : scan->visit(&body, scan->context);
}

int body_rows_scan(struct txn *txn, uint64_t first_id,
		   int (*visit)(const struct body_row *body, void *context), void *context)
{
	struct encoding key;

	key_of_number(&key, TABLE_BODIES, first_id);
	return db_scan(txn, encoding_bytes(&key), 1, visit_body_row,
		       &(struct body_scan){ visit, context });
}

static void key_of_file(struct encoding *key, const struct file_row *row)
{
	key_of_number(key, TABLE_FILES, row->family);
	encoding_add_ordered(key, row->number);
}

int file_row_get(struct txn *txn, struct file_row *row)
{
	struct encoding key;
	struct bytes value;

	key_of_file(&key, row);
	int r = db_get(txn, encoding_bytes(&key), &value);
	return r < 0 ? r : decode_columns(value, row, file_columns);
}

int file_row_put(struct txn *txn, const struct file_row *row, struct layer_header *header)
{
	struct file_row old = { row->family, row->number };
	struct encoding key;

	int r = file_row_get(txn, &old);
	if (r < 0 && r != -ENOENT)
		return r;
	header->file_bytes += (row->blocks - old.blocks) * SECTOR_BYTES;
	key_of_file(&key, row);
	return put_columns(txn, &key, row, file_columns);
}

int file_row_delete(struct txn *txn, const struct file_row *row, struct layer_header *header)
{
	struct encoding key;

	header->file_bytes -= row->blocks * SECTOR_BYTES;
	key_of_file(&key, row);
	return db_delete(txn, encoding_bytes(&key));
}

struct file_scan {
	int (*visit)(const struct file_row *row, void *context);
	void *context;
};

static int visit_file_row(struct bytes key, struct bytes value, void *context)
{
	const struct file_scan *scan = context;

	if (key.size != NUMBERED_KEY_BYTES + sizeof(uint64_t))
		return -EBADMSG;

	struct file_row row = { key_number(key), load_ordered(key.data + NUMBERED_KEY_BYTES) };
	int r = decode_columns(value, &row, file_columns);
	return r < 0 ? r : scan->visit(&row, scan->context);
}

int file_rows_scan(struct txn *txn, uint64_t family,
		   int (*visit)(const struct file_row *row, void *context), void *context)
{
	struct encoding key;

	key_of_number(&key, TABLE_FILES, family);
	return db_scan(txn, encoding_bytes(&key), family != 0 ? key.size : 1, visit_file_row,
		       &(struct file_scan){ visit, context });
}

int garbage_row_put(struct txn *txn, uint64_t family)
{
	struct encoding key;

	key_of_number(&key, TABLE_GARBAGE, family);
	return db_put(txn, encoding_bytes(&key), (struct bytes){ 0 });
}

int garbage_row_delete(struct txn *txn, uint64_t family)
{
	struct encoding key;

	key_of_number(&key, TABLE_GARBAGE, family);
	return db_delete(txn, encoding_bytes(&key));
}

int garbage_row_next(struct txn *txn, uint64_t after, uint64_t *ret_family)
{
	struct encoding key;
	struct db_row row;

	key_of_number(&key, TABLE_GARBAGE, after + 1);
	int r = db_seek(txn, encoding_bytes(&key), 1, &row);
	if (r == 0)
		*ret_family = key_number(row.key);
	return r;
}
