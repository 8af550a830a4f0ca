#include "journal/commit/publish/undo_data.h"

#include <string.h>
#include <sys/param.h>

#include "base/codec.h"
#include "base/io.h"
#include "base/path.h"
#include "base/replace.h"
#include "journal/commit/publish/repositories.h"
#include "journal/commit/publish/stash.h"

#define SUMS_FILE "sums"
#define TEXTS_FILE "texts"
#define BLOCK_BYTES 65536
#define NO_SUM 0 /* for a file that cannot be read, or that others may still write */

static uint64_t sum_of_block(const char *block, size_t size, uint64_t offset)
{
	const bool is_zeros =
		size == 0 || (block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);

	return is_zeros ? 0 : checksum(block, size, offset);
}

int undo_data_sum_file(int fd, uint64_t size, uint64_t *ret)
{
	char block[BLOCK_BYTES];

	*ret = ~size;
	for (uint64_t offset = 0; offset < size; offset += BLOCK_BYTES) {
		const off_t data = offset > 0 ? lseek(fd, (off_t)offset, SEEK_DATA) : 0;

		if (data < 0 && errno == ENXIO)
			break;
		if (data > 0)
			offset = (uint64_t)data - (uint64_t)data % BLOCK_BYTES;
		if (offset >= size)
			break;

		const ssize_t count =
			io_read_at(fd, block, MIN(size - offset, BLOCK_BYTES), offset);
		if (count < 0)
			return (int)count;
		*ret += sum_of_block(block, (size_t)count, offset);
	}
	return 0;
}

int undo_data_sum_entry(int dir_fd, const char *name, uint64_t *ret)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);
	char target[PATH_MAX];
	struct stat st;

	if (fd >= 0)
		return fstat(fd, &st) < 0 ? negative_errno()
					  : undo_data_sum_file(fd, (uint64_t)st.st_size, ret);
	if (fd != -ELOOP)
		return fd;

	const ssize_t length = readlinkat(dir_fd, name, target, sizeof(target));
	if (length < 0)
		return negative_errno();
	*ret = checksum(target, (size_t)length, 0);
	return 0;
}

/* ---- Texts ---- */

static int read_range(int fd, uint64_t offset, uint64_t size, struct buffer *bytes)
{
	if (size > BASE_KEPT_BYTES_MAX)
		return -EBADMSG;
	if (!buffer_extend(bytes, size))
		return -ENOMEM;

	const ssize_t count = io_read_at(fd, bytes->data, size, offset);
	if (count < 0)
		return (int)count;
	return (uint64_t)count == size ? 0 : -EBADMSG;
}

int undo_data_keep_text(int dir_fd, int *texts_fd, int fd, uint64_t size, uint64_t *ret_offset)
{
	scoped_buffer text = { 0 };

	if (size > BASE_KEPT_BYTES_MAX)
		return 0;

	int r = read_range(fd, 0, size, &text);
	if (r < 0 || memchr(text.data, '\0', text.size))
		return r;
	if (*texts_fd < 0)
		*texts_fd = path_open(dir_fd, TEXTS_FILE, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (*texts_fd < 0)
		return *texts_fd;

	const off_t offset = lseek(*texts_fd, 0, SEEK_CUR);
	if (offset < 0)
		return negative_errno();
	*ret_offset = (uint64_t)offset;
	return io_write(*texts_fd, text.data, text.size) ?: 1;
}

int undo_data_read_text(int dir_fd, const struct op *op, struct buffer *text)
{
	scoped_fd fd = path_open(dir_fd, TEXTS_FILE, O_RDONLY, 0);
	uint64_t sum = ~op->in.size;

	int r = fd < 0 ? fd : read_range(fd, op->place, op->in.size, text);
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;
	for (size_t offset = 0; offset < text->size; offset += BLOCK_BYTES)
		sum += sum_of_block(text->data + offset, MIN(text->size - offset, BLOCK_BYTES),
				    offset);
	return sum == op->sum ? 0 : -EBADMSG;
}

/* ---- Displaced files ---- */

static bool displaces_content(const struct op *op)
{
	return op->kind == OP_SWAP && !(op->flags & (OP_MOVED | OP_LOCK)) &&
	       (S_ISREG(op->out.mode) || S_ISLNK(op->out.mode));
}

/* The stash of the last operation that was looked at. */
struct open_stash {
	int fd;
	uint32_t index;
};

static void open_stash_close(struct open_stash *stash)
{
	close_fd_at(&stash->fd);
}

static int sum_slot(int dir_fd, struct open_stash *stash, const struct op *op, uint64_t *ret)
{
	if (stash->fd < 0 || stash->index != op->stash) {
		open_stash_close(stash);
		*stash = (struct open_stash){ stash_open_at_rest(dir_fd, op->stash), op->stash };
	}
	*ret = NO_SUM;
	if (stash->fd < 0)
		return stash->fd;
	if (op->out.nlink > 1 && op->out.uid != geteuid())
		return 0; /* see links_detach() */

	int r = undo_data_sum_entry(stash->fd, slot_name(op->slot).text, ret);
	return r == -EACCES ? 0 : r;
}

static uint64_t sum_of_repositories(int dir_fd)
{
	uint64_t sum;

	return undo_data_sum_entry(dir_fd, REPOSITORIES_FILE, &sum) < 0 ? NO_SUM : sum;
}

int undo_data_seal(int dir_fd, const struct script *script)
{
	scoped(open_stash_close) struct open_stash stash = { -1 };
	scoped_buffer bytes = { 0 };
	struct codec codec = codec_writer(&bytes);

	(void)codec_fixed(&codec, sum_of_repositories(dir_fd), sizeof(uint64_t));
	for (size_t i = 0; i < script->op_count; i++) {
		uint64_t sum;

		if (!displaces_content(&script->ops[i]))
			continue;

		int r = sum_slot(dir_fd, &stash, &script->ops[i], &sum);
		if (r < 0 && r != -ENOENT)
			return r;
		codec_fixed_field(&codec, sum);
	}
	return codec_end(&codec) ?: replace_file(dir_fd, SUMS_FILE, bytes.data, bytes.size);
}

static int check_op(int dir_fd, struct open_stash *stash, const struct op *op, struct codec *sums)
{
	scoped_buffer text = { 0 };
	uint64_t found;

	int r = op->flags & OP_TEXT_KEPT ? undo_data_read_text(dir_fd, op, &text) : 0;
	if (r < 0 || !displaces_content(op))
		return r;

	const uint64_t expected = codec_fixed(sums, 0, sizeof(expected));
	r = sum_slot(dir_fd, stash, op, &found);
	if (r == -ENOENT || (r == 0 && expected != NO_SUM && found != expected))
		return -EBADMSG;
	return r;
}

int undo_data_check(int dir_fd, const struct script *script, struct error *err)
{
	scoped(open_stash_close) struct open_stash stash = { -1 };
	scoped_fd fd = path_open(dir_fd, SUMS_FILE, O_RDONLY, 0);
	scoped_buffer bytes = { 0 };

	int r = fd < 0 ? fd : io_read_all(fd, SIZE_MAX, &bytes);
	if (r < 0 && r != -ENOENT)
		return error_set(err, r, "read the commit's checksums: %m");

	struct codec sums = codec_reader(bytes.data ?: "", bytes.size);
	const uint64_t expected = codec_fixed(&sums, 0, sizeof(expected));
	if (expected != NO_SUM && expected != sum_of_repositories(dir_fd))
		return error_set(err, EBADMSG, "the commit's note of its repositories is damaged");

	for (size_t i = 0; i < script->op_count; i++) {
		const struct op *op = &script->ops[i];

		r = check_op(dir_fd, &stash, op, &sums);
		if (r == -EBADMSG)
			return error_set(err, r, "what the commit kept of '%s' is damaged",
					 op->path);
		if (r < 0)
			return error_set(err, r, "read what the commit kept of '%s': %m", op->path);
	}
	if (fd >= 0 && codec_end(&sums) < 0)
		return error_set(err, EBADMSG, "the commit's checksums are damaged");
	return 0;
}
