#include "journal/commit/publish/journal.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/io.h"
#include "base/path.h"
#include "journal/commit/publish/stash.h"

#define MAGIC "scratchfs commit"
#define FORMAT_VERSION 1

static const char *const state_names[] = {
	[JOURNAL_DRAFT] = "draft",	 [JOURNAL_SEALED] = "sealed",
	[JOURNAL_DETACHED] = "detached", [JOURNAL_PUBLISHED] = "published",
	[JOURNAL_SETTLED] = "settled",
};

/* Each code_*() both writes and reads its value, so the two cannot drift apart. */
struct codec {
	struct buffer *output; /* NULL when reading */
	const char *input, *end;
	int result; /* the first failure; after it, all values read as 0 */
};

static void fail(struct codec *codec, int result)
{
	if (codec->result == 0)
		codec->result = result;
	codec->input = codec->end;
}

static void put(struct codec *codec, const void *data, size_t size)
{
	if (size > 0 && buffer_add(codec->output, data, size) < 0)
		fail(codec, -ENOMEM);
}

static void put_number(struct codec *codec, uint64_t value)
{
	uint8_t bytes[10];
	size_t count = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[count++] = (uint8_t)(value | 0x80);
	bytes[count++] = (uint8_t)value;
	put(codec, bytes, count);
}

static uint64_t code_number(struct codec *codec, uint64_t value)
{
	if (codec->output) {
		put_number(codec, value);
		return value;
	}

	value = 0;
	for (unsigned shift = 0; shift < 64 && codec->input < codec->end; shift += 7) {
		const uint8_t byte = (uint8_t)*codec->input++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	fail(codec, -EBADMSG);
	return 0;
}

#define code_field(codec, field) ((field) = (typeof(field))code_number(codec, (uint64_t)(field)))

static void code_bytes(struct codec *codec, struct buffer *bytes)
{
	const uint64_t size = code_number(codec, bytes->size);

	if (codec->output)
		put(codec, bytes->data, bytes->size);
	else if (size > (uint64_t)(codec->end - codec->input))
		fail(codec, -EBADMSG);
	else if (size > 0 && buffer_add(bytes, codec->input, size) < 0)
		fail(codec, -ENOMEM);
	else
		codec->input += size;
}

/* An empty string reads as NULL. */
static void code_string(struct codec *codec, char **text)
{
	struct buffer bytes = { .data = *text, .size = *text ? strlen(*text) : 0 };

	code_bytes(codec, &bytes);
	*text = bytes.data;
}

static void code_fingerprint(struct codec *codec, struct fingerprint *version)
{
	if (code_field(codec, version->mode) == 0)
		return;
	code_field(codec, version->ino);
	code_field(codec, version->size);
	code_field(codec, version->mtime_ns);
	code_field(codec, version->ctime_ns);
	code_field(codec, version->uid);
	code_field(codec, version->gid);
	code_field(codec, version->nlink);
}

static void code_attrs(struct codec *codec, struct attrs *attrs)
{
	code_field(codec, attrs->mode);
	code_field(codec, attrs->uid);
	code_field(codec, attrs->gid);
	code_field(codec, attrs->has_xattrs);
	code_bytes(codec, &attrs->xattrs);
}

static void code_op(struct codec *codec, struct op *op)
{
	code_field(codec, op->kind);
	code_field(codec, op->flags);
	code_string(codec, &op->path);
	code_field(codec, op->stash);
	code_field(codec, op->slot);
	code_fingerprint(codec, &op->in);
	code_fingerprint(codec, &op->out);
	code_field(codec, op->body);
	code_attrs(codec, &op->before);
	code_attrs(codec, &op->after);
	if (op->kind < OP_SWAP || op->kind > OP_BARRIER || !op->path || op->stash >= STASHES_MAX)
		fail(codec, -EBADMSG);
}

static void code_settlement(struct codec *codec, struct settlement *settlement)
{
	code_field(codec, settlement->action);
	code_field(codec, settlement->dir);
	code_string(codec, &settlement->name);
	code_string(codec, &settlement->path);
	code_fingerprint(codec, &settlement->version);
	code_string(codec, &settlement->base_path);
	code_fingerprint(codec, &settlement->base);
	if (settlement->action == AMEND_REWRITE)
		code_bytes(codec, &settlement->content);
	if (!settlement->name || (settlement->action == AMEND_REWRITE && !settlement->path))
		fail(codec, -EBADMSG);
}

/* Codes an array's length, and gives the array: when reading, a new and zeroed one. */
static void *code_array(struct codec *codec, void *items, size_t *count, size_t item_size)
{
	code_field(codec, *count);
	if (codec->output)
		return items;

	const bool plausible = *count <= (size_t)(codec->end - codec->input);
	items = plausible ? calloc(*count + 1, item_size) : NULL;
	if (!items) {
		fail(codec, plausible ? -ENOMEM : -EBADMSG);
		*count = 0;
	}
	return items;
}

static void code_script(struct codec *codec, struct script *script)
{
	code_field(codec, script->revision);
	code_field(codec, script->time_ns);
	code_field(codec, script->change_count);

	script->ops = code_array(codec, script->ops, &script->op_count, sizeof(struct op));
	for (size_t i = 0; i < script->op_count; i++)
		code_op(codec, &script->ops[i]);

	script->settlements = code_array(codec, script->settlements, &script->settlement_count,
					 sizeof(struct settlement));
	for (size_t i = 0; i < script->settlement_count; i++)
		code_settlement(codec, &script->settlements[i]);
}

static int encode(const struct script *script, struct buffer *bytes)
{
	struct codec codec = { .output = bytes };
	struct script borrowed = *script;

	put(&codec, MAGIC, strlen(MAGIC));
	put_number(&codec, FORMAT_VERSION);
	code_script(&codec, &borrowed);

	const uint64_t checksum = htole64(XXH3_64bits(bytes->data, bytes->size));
	put(&codec, &checksum, sizeof(checksum));
	return codec.result;
}

static int decode(const struct buffer *bytes, struct script *script)
{
	uint64_t checksum;

	if (bytes->size < strlen(MAGIC) + sizeof(checksum) ||
	    memcmp(bytes->data, MAGIC, strlen(MAGIC)) != 0)
		return -EBADMSG;

	const size_t size = bytes->size - sizeof(checksum);
	memcpy(&checksum, bytes->data + size, sizeof(checksum));
	if (le64toh(checksum) != XXH3_64bits(bytes->data, size))
		return -EBADMSG;

	struct codec codec = { .input = bytes->data + strlen(MAGIC), .end = bytes->data + size };
	if (code_number(&codec, 0) > FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	code_script(&codec, script);
	return codec.input != codec.end ? -EBADMSG : codec.result;
}

static int write_draft(int dir_fd, const struct buffer *bytes)
{
	scoped_fd fd =
		path_open(dir_fd, state_names[JOURNAL_DRAFT], O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return fd;

	int r = io_write(fd, bytes->data, bytes->size);
	return r == 0 && fsync(fd) < 0 ? negative_errno() : r;
}

int journal_write(const struct journal *journal, const struct script *script, struct error *err)
{
	scoped_buffer bytes = { 0 };
	int r = encode(script, &bytes);

	if (r == 0)
		r = write_draft(journal->dir_fd, &bytes);
	return r < 0 ? error_set(err, r, "write the commit's journal: %m") : 0;
}

static int explain_unreadable(int result, struct error *err)
{
	if (result == -EPROTONOSUPPORT) {
		err->hint = "run this command with that release";
		return error_set(err, result, "the commit's journal is of a newer scratchfs");
	}
	if (result == -EBADMSG) {
		err->hint = "the files that a commit replaced are under commits/ in the session's "
			    "directory";
		return error_set(err, result, "the commit's journal is damaged");
	}
	return error_set(err, result, "read the commit's journal: %m");
}

int journal_read(struct journal *journal, struct script *script, struct error *err)
{
	for (size_t state = JOURNAL_SEALED; state < ARRAY_SIZE(state_names); state++) {
		scoped_fd fd = path_open(journal->dir_fd, state_names[state], O_RDONLY, 0);
		scoped_buffer bytes = { 0 };

		if (fd == -ENOENT)
			continue;

		int r = fd < 0 ? fd : io_read_all(fd, SIZE_MAX, &bytes);
		if (r == 0)
			r = decode(&bytes, script);
		journal->state = (enum journal_state)state;
		return r < 0 ? explain_unreadable(r, err) : 0;
	}
	journal->state = JOURNAL_DRAFT;
	return 0;
}

int journal_enter(struct journal *journal, enum journal_state state, struct error *err)
{
	const int dir_fd = journal->dir_fd;

	if (state != journal->state &&
	    renameat(dir_fd, state_names[journal->state], dir_fd, state_names[state]) < 0)
		return error_set(err, errno, "mark the commit as %s: %m", state_names[state]);
	journal->state = state;
	if (fsync(dir_fd) < 0)
		return error_set(err, errno, "sync the commit's journal: %m");
	return 0;
}

int64_t journal_settled_ns(int dir_fd, const char *path)
{
	scoped_fd fd = path_open(dir_fd, path, O_PATH | O_DIRECTORY, 0);
	struct stat st;

	if (fd < 0 || fstatat(fd, state_names[JOURNAL_SETTLED], &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return timespec_to_ns(st.st_mtim);
}
