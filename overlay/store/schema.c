#include "overlay/store/schema.h"

#include <string.h>

#include "base/path.h"

/* clang-format off */
static const struct field header_fields[] = {
	{ FIELD(header, generation) }, { FIELD(header, sweep_from) },
	{ FIELD(header, next_node) }, { FIELD(header, next_body) }, { FIELD(header, next_file) },
	{ FIELD(header, pack_bytes) }, { FIELD(header, packed_bytes) },
	{ FIELD(header, file_bytes) }, { FIELD(header, pack) },
	{ 0 },
};

static const struct field node_fields[] = {
	{ FIELD(node_row, revision) }, { FIELD(node_row, flags) },
	{ FIELD(node_row, names) }, { FIELD(node_row, covers) },
	{ FIELD(node_row, mode) }, { FIELD(node_row, uid) }, { FIELD(node_row, gid) },
	{ FIELD(node_row, link_delta) }, { FIELD(node_row, ino) },
	{ FIELD(node_row, atime_ns) }, { FIELD(node_row, mtime_ns) }, { FIELD(node_row, ctime_ns) },
	{ FIELD(node_row, body) }, { FIELD(node_row, xattrs) },
	{ 0 },
};

/* A host node goes on with its base's fingerprint, these, and the name of its origin. */
static const struct field host_fields[] = {
	{ FIELD(node_row, base_body) }, { FIELD(node_row, base_xattrs) },
	{ FIELD(node_row, moved_ns) }, { FIELD(node_row, origin_dir) },
	{ 0 },
};

static const struct field fingerprint_fields[] = {
	{ FIELD(fingerprint, ino) }, { FIELD(fingerprint, size) },
	{ FIELD(fingerprint, mtime_ns) }, { FIELD(fingerprint, ctime_ns) },
	{ FIELD(fingerprint, mode) }, { FIELD(fingerprint, uid) }, { FIELD(fingerprint, gid) },
	{ FIELD(fingerprint, nlink) },
	{ 0 },
};

static const struct field entry_fields[] = {
	{ FIELD(entry_row, revision) }, { FIELD(entry_row, child) }, { FIELD(entry_row, covered) },
	{ FIELD(entry_row, flags) },
	{ 0 },
};

static const struct field body_fields[] = {
	{ FIELD(body_row, generation) }, { FIELD(body_row, size) },
	{ FIELD(body_row, file) }, { FIELD(body_row, blocks) },
	{ FIELD(body_row, place.pack) }, { FIELD(body_row, place.offset) },
	{ FIELD(body_row, names) },
	{ 0 },
};
/* clang-format on */

void header_count_body(struct header *header, const struct body_row *body, int sign)
{
	if (body->names == 0)
		return;
	header->file_bytes += (uint64_t)sign * body->blocks * BLOCK_BYTES;
	if (body->place.pack != 0)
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

void key_of_table(struct record *key, enum table_tag table)
{
	key->data[0] = (uint8_t)table;
	key->size = 1;
}

void key_of_number(struct record *key, enum table_tag table, uint64_t number)
{
	key_of_table(key, table);
	record_add_ordered(key, number);
}

/* With its NUL, no name is the start of another. */
void key_of_entry(struct record *key, uint64_t dir, const char *name)
{
	key_of_number(key, TABLE_ENTRIES, dir);
	record_add(key, name, strlen(name) + 1);
}

void key_of_inode(struct record *key, const struct node_row *node)
{
	key_of_number(key, TABLE_INODES, node->ino);
	record_add_ordered(key, node->id);
}

void key_of_snapshot(struct record *key, const char *name)
{
	key_of_table(key, TABLE_SNAPSHOTS);
	record_add(key, name, strlen(name));
}

/* The directory comes first, so that files that are read together share pages. */
void key_of_read(struct record *key, const char *host_path)
{
	const char *slash = strrchr(host_path, '/');

	key_of_number(key, TABLE_READS,
		      checksum(host_path, slash ? (size_t)(slash - host_path) : 0, 0));
	record_add_digest(key, host_path, strlen(host_path));
}

uint64_t key_number(struct bytes key)
{
	return key.size < NUMBERED_KEY_BYTES ? 0 : load_ordered(key.data + 1);
}

void key_add_generation(struct record *key, uint64_t generation)
{
	record_add_ordered(key, ~generation);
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

uint64_t key_generation(struct bytes key)
{
	return ~load_ordered(key.data + key.size - sizeof(uint64_t));
}

struct bytes key_stem(struct bytes key)
{
	return (struct bytes){ key.data, key.size - sizeof(uint64_t) };
}

void encode_node(struct record *value, const struct node_row *node)
{
	value->size = 0;
	record_add_fields(value, node, node_fields);
	if (!(node->flags & NODE_HOST))
		return;
	record_add_fields(value, &node->base, fingerprint_fields);
	record_add_fields(value, node, host_fields);
	record_add(value, node->origin_name, strnlen(node->origin_name, NAME_MAX));
}

void encode_entry(struct record *value, const struct entry_row *entry)
{
	value->size = 0;
	record_add_fields(value, entry, entry_fields);
}

void encode_fingerprint(struct record *value, const struct fingerprint *version)
{
	value->size = 0;
	record_add_fields(value, version, fingerprint_fields);
}

static int decode_fields(struct bytes value, void *object, const struct field *fields)
{
	return bytes_take_fields(&value, object, fields) && value.size == 0 ? 0 : -EBADMSG;
}

int decode_node(struct db_row row, struct node_row *ret)
{
	struct bytes rest = row.value;

	*ret = (struct node_row){ .id = key_number(row.key) };
	if (!bytes_take_fields(&rest, ret, node_fields))
		return -EBADMSG;
	if (!(ret->flags & NODE_HOST))
		return rest.size == 0 ? 0 : -EBADMSG;
	if (!bytes_take_fields(&rest, &ret->base, fingerprint_fields) ||
	    !bytes_take_fields(&rest, ret, host_fields) || rest.size > NAME_MAX)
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
	return decode_fields(row.value, ret, entry_fields);
}

int decode_body(struct db_row row, struct body_row *ret)
{
	*ret = (struct body_row){ .id = key_number(row.key) };

	int r = decode_fields(row.value, ret, body_fields);
	if (r == 0 && ret->file == 0 && ret->size > (ret->place.pack ? SMALL_BYTES_MAX : 0))
		return -EBADMSG;
	return r;
}

int decode_fingerprint(struct bytes value, struct fingerprint *ret)
{
	return decode_fields(value, ret, fingerprint_fields);
}

int decode_number(struct bytes value, uint64_t *ret)
{
	if (value.size != sizeof(*ret))
		return -EBADMSG;
	*ret = load_number(value.data);
	return 0;
}

int header_get(struct txn *txn, struct header *ret)
{
	struct record key;
	struct bytes value;

	key_of_table(&key, TABLE_HEADER);
	int r = db_get(txn, record_bytes(&key), &value);
	return r < 0 ? r : decode_fields(value, ret, header_fields);
}

static int put_fields(struct txn *txn, const struct record *key, const void *object,
		      const struct field *fields)
{
	struct record value;

	value.size = 0;
	record_add_fields(&value, object, fields);
	return db_put(txn, record_bytes(key), record_bytes(&value));
}

int header_put(struct txn *txn, const struct header *header)
{
	struct record key;

	key_of_table(&key, TABLE_HEADER);
	return put_fields(txn, &key, header, header_fields);
}

int body_row_get(struct txn *txn, uint64_t id, struct body_row *ret)
{
	struct record key;

	key_of_number(&key, TABLE_BODIES, id);
	struct db_row row = { .key = record_bytes(&key) };
	int r = db_get(txn, row.key, &row.value);
	return r < 0 ? r : decode_body(row, ret);
}

int body_row_put(struct txn *txn, const struct body_row *body)
{
	struct record key;

	key_of_number(&key, TABLE_BODIES, body->id);
	if (body->names > 0)
		return put_fields(txn, &key, body, body_fields);

	int r = db_delete(txn, record_bytes(&key));
	return r == -ENOENT ? 0 : r;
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

int body_rows_scan(struct txn *txn, int (*visit)(const struct body_row *body, void *context),
		   void *context)
{
	struct record key;

	key_of_table(&key, TABLE_BODIES);
	return db_scan(txn, record_bytes(&key), key.size, visit_body_row,
		       &(struct body_scan){ visit, context });
}
