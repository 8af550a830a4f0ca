#include "journal/commit/publish/journal.h"

#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/codec.h"
#include "base/io.h"
#include "base/path.h"
#include "journal/commit/publish/stash.h"

#define MAGIC "scratchfs commit"
#define FORMAT_VERSION 2
#define FLUSH_BYTES 65536

static const char *const state_names[] = {
	[JOURNAL_DRAFT] = "draft",	 [JOURNAL_SEALED] = "sealed",
	[JOURNAL_DETACHED] = "detached", [JOURNAL_PUBLISHED] = "published",
	[JOURNAL_SETTLED] = "settled",
};

static void code_attrs(struct codec *codec, struct attrs *attrs)
{
	codec_field(codec, attrs->mode);
	codec_field(codec, attrs->uid);
	codec_field(codec, attrs->gid);
	codec_field(codec, attrs->has_xattrs);
	codec_buffer(codec, &attrs->xattrs);
}

/* An operation that has none is coded with zeros. */
static void code_before(struct codec *codec, struct op *op)
{
	scoped_attrs read = { 0 };

	code_attrs(codec, op->before ?: &read);
	if (op->before || (op->kind != OP_ATTRS && attrs_equal(&read, &(struct attrs){ 0 })))
		return;
	op->before = calloc(1, sizeof(struct attrs));
	if (!op->before || attrs_copy(&read, op->before) < 0)
		codec_fail(codec, -ENOMEM);
}

static void code_op(struct codec *codec, const struct script *script, struct op *op)
{
	const uint64_t kind = codec_number(codec, op->kind);

	op->kind = kind <= OP_BARRIER ? (enum op_kind)kind : 0;
	codec_field(codec, op->flags);
	codec_string(codec, &op->path);
	codec_field(codec, op->stash);
	codec_field(codec, op->slot);
	code_fingerprint(codec, &op->in);
	code_fingerprint(codec, &op->out);
	codec_field(codec, op->place);
	if (!script->is_first_format)
		codec_field(codec, op->sum);
	code_before(codec, op);
	code_attrs(codec, &op->after);
	if (op->kind < OP_SWAP || !op->path || op->stash >= STASHES_MAX)
		codec_fail(codec, -EBADMSG);
}

/* A settlement that has none is coded with no path. */
static void code_base(struct codec *codec, struct settlement *settlement)
{
	struct former_file *base = settlement->base;
	struct fingerprint version = base ? base->version : (struct fingerprint){ 0 };
	char *path = base ? base->path : NULL;

	codec_string(codec, &path);
	code_fingerprint(codec, &version);
	if (base)
		return;
	if (path && settlement_set_base(settlement, path, &version) < 0)
		codec_fail(codec, -ENOMEM);
	free(path);
}

static void code_settlement(struct codec *codec, const struct script *script,
			    struct settlement *settlement)
{
	codec_field(codec, settlement->action);
	codec_field(codec, settlement->dir);
	codec_string(codec, &settlement->name);
	codec_string(codec, &settlement->path);
	code_fingerprint(codec, &settlement->version);
	code_base(codec, settlement);
	if (!settlement->name)
		codec_fail(codec, -EBADMSG);

	bool has_content = settlement->content || settlement->action == AMEND_REWRITE;
	if (!script->is_first_format) {
		codec_field(codec, settlement->touch);
		codec_field(codec, has_content);
	}
	if (has_content && !settlement->content &&
	    !(settlement->content = calloc(1, sizeof(struct buffer))))
		codec_fail(codec, -ENOMEM);
	if (settlement->content)
		codec_buffer(codec, settlement->content);
}

/* Takes the bytes that have been coded so far, so that they are not in memory beside the script. */
struct journal_sink {
	int fd; /* this and the next when writing */
	XXH3_state_t *state;
	char *spent; /* when reading: the first byte that has not been given back */
};

/* Whole pages of what has been decoded go back to the system, and read as zeros afterwards. */
static void release_decoded(const struct codec *codec, struct journal_sink *sink, size_t threshold)
{
	const size_t page = (size_t)getpagesize();
	const size_t decoded = (size_t)((const char *)codec->input.data - sink->spent);
	const size_t skipped = -(uintptr_t)sink->spent % page;

	if (codec->result < 0 || decoded < skipped + threshold)
		return;

	const size_t size = (decoded - skipped) / page * page;
	(void)madvise(sink->spent + skipped, size, MADV_DONTNEED);
	sink->spent += skipped + size;
}

static void flush(struct codec *codec, struct journal_sink *sink, size_t threshold)
{
	struct buffer *bytes = codec->output;

	if (!bytes)
		release_decoded(codec, sink, threshold);
	if (!bytes || bytes->size < threshold)
		return;
	(void)XXH3_64bits_update(sink->state, bytes->data, bytes->size);

	const int r = io_write(sink->fd, bytes->data, bytes->size);
	if (r < 0)
		codec_fail(codec, r);
	buffer_truncate(bytes, 0);
}

static void code_script(struct codec *codec, struct journal_sink *sink, struct script *script)
{
	const uint64_t version = codec_number(codec, script->is_first_format ? 1 : FORMAT_VERSION);

	if (version > FORMAT_VERSION)
		codec_fail(codec, -EPROTONOSUPPORT);
	script->is_first_format = version == 1;
	codec_field(codec, script->revision);
	codec_field(codec, script->time_ns);
	codec_field(codec, script->change_count);
	if (!script->is_first_format) {
		codec_field(codec, script->sequence);
		codec_field(codec, script->is_kept);
	}

	script->ops = codec_array(codec, script->ops, &script->op_count, sizeof(struct op));
	for (size_t i = 0; codec->result == 0 && i < script->op_count; i++) {
		code_op(codec, script, &script->ops[i]);
		flush(codec, sink, FLUSH_BYTES);
	}

	script->settlements = codec_array(codec, script->settlements, &script->settlement_count,
					  sizeof(struct settlement));
	for (size_t i = 0; codec->result == 0 && i < script->settlement_count; i++) {
		code_settlement(codec, script, &script->settlements[i]);
		flush(codec, sink, FLUSH_BYTES);
	}
}

/* Uses up the bytes. */
static int decode(struct buffer *bytes, struct script *script)
{
	const size_t magic = strlen(MAGIC);

	if (bytes->size < magic + CHECKSUM_BYTES || memcmp(bytes->data, MAGIC, magic) != 0 ||
	    !checksum_follows(bytes->data, bytes->size - CHECKSUM_BYTES, 0))
		return -EBADMSG;

	struct codec codec =
		codec_reader(bytes->data + magic, bytes->size - magic - CHECKSUM_BYTES);
	code_script(&codec, &(struct journal_sink){ .spent = bytes->data }, script);
	return codec_end(&codec);
}

static int encode(struct journal_sink *sink, const struct script *script)
{
	scoped_buffer bytes = { 0 };
	struct codec codec = codec_writer(&bytes);
	struct script borrowed = *script;

	(void)XXH3_64bits_reset(sink->state);
	(void)codec_raw(&codec, MAGIC, strlen(MAGIC));
	code_script(&codec, sink, &borrowed);
	flush(&codec, sink, 0);
	(void)codec_fixed(&codec, XXH3_64bits_digest(sink->state), CHECKSUM_BYTES);
	flush(&codec, sink, 0);
	return codec_end(&codec) ?: fsync(sink->fd) < 0 ? negative_errno() : 0;
}

int journal_write(const struct journal *journal, const struct script *script, struct error *err)
{
	scoped_fd fd = path_open(journal->dir_fd, state_names[JOURNAL_DRAFT],
				 O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return error_set(err, fd, "write the commit's journal: %m");

	struct journal_sink sink = { fd, XXH3_createState() };
	const int r = sink.state ? encode(&sink, script) : -ENOMEM;
	(void)XXH3_freeState(sink.state);
	return r < 0 ? error_set(err, r, "write the commit's journal: %m") : 0;
}

static int explain_unreadable(int result, struct error *err)
{
	if (result == -EPROTONOSUPPORT) {
		error_because(err, "journal_newer");
		return error_set(err, result, "the commit's journal is of a newer scratchfs");
	}
	if (result == -EBADMSG) {
		error_because(err, "history_damaged");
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
