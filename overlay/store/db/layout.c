#include "overlay/store/db/layout.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/fault.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "overlay/store/store.h"

#define NEW_ROWS_NAME LAYOUT_ROWS_NAME ".new"
#define FORMAT_NAME "format"
#define FORMAT_PREFIX "scratchfs layer "
#define SEAL_NAME "seal"

static const struct {
	unsigned long magic;
	const char *name;
} network_filesystems[] = {
	{ NFS_SUPER_MAGIC, "NFS" }, { SMB_SUPER_MAGIC, "SMB" }, { 0xFF534D42, "CIFS" },
	{ 0xFE534D42, "SMB" },	    { V9FS_MAGIC, "9p" },	{ 0x00C36400, "Ceph" },
	{ AFS_SUPER_MAGIC, "AFS" }, { AFS_FS_MAGIC, "AFS" },	{ CODA_SUPER_MAGIC, "Coda" },
	{ 0x0BD00BD0, "Lustre" },   { 0x47504653, "GPFS" },	{ 0x786F4256, "vboxsf" },
};

int layout_check_filesystem(int dir_fd, struct error *err)
{
	struct statfs st;

	if (fstatfs(dir_fd, &st) < 0)
		return error_set(err, errno, "examine the layer's filesystem: %m");
	for (size_t i = 0; i < ARRAY_SIZE(network_filesystems); i++) {
		if ((uint32_t)st.f_type != network_filesystems[i].magic)
			continue;
		error_because(err, "store_on_network");
		return error_set(
			err, EREMOTE,
			"the store is on %s, and a network filesystem cannot hold it safely",
			network_filesystems[i].name);
	}
	return 0;
}

static ssize_t read_small_file(int dir_fd, const char *name, void *data, size_t size)
{
	scoped_fd fd = path_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);

	return fd < 0 ? fd : io_read(fd, data, size);
}

/* Since format 2 the line stands twice, so that a damaged number is not taken for a newer one. */
static int check_format(int rows_fd, struct error *err)
{
	char text[64] = "", *end = text;
	unsigned long format = 0;

	ssize_t n = read_small_file(rows_fd, FORMAT_NAME, text, sizeof(text) - 1);
	if (n < 0 && n != -ENOENT)
		return error_set(err, (int)n, "read the layer's format: %m");
	if (starts_with(text, FORMAT_PREFIX))
		format = strtoul(text + strlen(FORMAT_PREFIX), &end, 10);

	const size_t line = (size_t)(end - text) + 1;
	if (format == 0 || *end != '\n' || (end[1] && strncmp(text, end + 1, line) != 0))
		return store_fail(err, -EBADMSG, "read the layer's format");
	if (format > STORE_FORMAT) {
		error_because(err, "newer_layer");
		return error_set(
			err, EPROTONOSUPPORT,
			"the layer has the newer format %lu, and this scratchfs knows up to %d",
			format, STORE_FORMAT);
	}
	return 0;
}

int layout_open_rows(int dir_fd, int *ret_fd, struct error *err)
{
	scoped_fd fd = path_open(dir_fd, LAYOUT_ROWS_NAME, O_RDONLY | O_DIRECTORY, 0);

	if (fd == -ENOENT && faccessat(dir_fd, SEAL_NAME, F_OK, 0) == 0)
		fd = -EBADMSG;
	if (fd < 0)
		return store_fail(err, fd, "open the layer's rows");

	int r = check_format(fd, err);
	if (r == 0)
		*ret_fd = take_fd(&fd);
	return r;
}

struct fingerprint layout_rows_version(int dir_fd)
{
	struct stat st;

	if (fstatat(dir_fd, LAYOUT_ROWS_NAME "/" DB_DATA_NAME, &st, 0) < 0)
		return (struct fingerprint){ 0 };
	return fingerprint_of(&st);
}

/* The transaction, the data file's fingerprint, and their checksum. */
static bool make_seal(int dir_fd, uint64_t transaction, struct encoding *seal)
{
	const struct fingerprint version = layout_rows_version(dir_fd);

	if (version.mode == 0)
		return false;
	encode_fingerprint(seal, &version);
	encoding_add_number(seal, transaction);
	encoding_add_number(seal, checksum(seal->data, seal->size, 0));
	return true;
}

enum seal_state layout_read_seal(int dir_fd, uint64_t *ret_transaction)
{
	const size_t tail = sizeof(uint64_t) + CHECKSUM_BYTES;
	struct encoding found, expected;

	*ret_transaction = 0;
	ssize_t n = read_small_file(dir_fd, SEAL_NAME, found.data, sizeof(found.data));
	if (n < (ssize_t)tail || !checksum_follows(found.data, (size_t)n - CHECKSUM_BYTES, 0))
		return SEAL_ABSENT;

	found.size = (size_t)n;
	*ret_transaction = load_number(found.data + found.size - tail);
	if (make_seal(dir_fd, *ret_transaction, &expected) &&
	    bytes_compare(encoding_bytes(&found), encoding_bytes(&expected)) == 0)
		return SEAL_INTACT;
	return SEAL_TOUCHED;
}

void layout_break_seal(int dir_fd)
{
	(void)unlinkat(dir_fd, SEAL_NAME, 0);
}

/* Not synced, and not checked: without a seal the next writer only takes longer to open. */
void layout_seal(int dir_fd, uint64_t transaction)
{
	struct encoding seal;

	if (!make_seal(dir_fd, transaction, &seal))
		return;

	scoped_fd fd = path_open(dir_fd, SEAL_NAME, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd >= 0)
		(void)io_write(fd, seal.data, seal.size);
}

/* In place: a few bytes of one sector change whole or not at all, and need no room. */
static int write_format(int rows_fd, int flags)
{
	scoped_fd fd = path_open(rows_fd, FORMAT_NAME, O_WRONLY | O_CREAT | flags, 0600);

	if (fd < 0)
		return fd;
	if (dprintf(fd, FORMAT_PREFIX "%d\n" FORMAT_PREFIX "%d\n", STORE_FORMAT, STORE_FORMAT) < 0)
		return negative_errno();
	return 0;
}

int layout_begin_rows(int dir_fd, struct db **ret)
{
	if (fault_point("store.mkdir") < 0 ||
	    (mkdirat(dir_fd, NEW_ROWS_NAME, 0700) < 0 && errno != EEXIST))
		return negative_errno();

	scoped_fd fd = path_open(dir_fd, NEW_ROWS_NAME, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return fd;
	if (unlinkat(fd, DB_DATA_NAME, 0) < 0 && errno != ENOENT)
		return negative_errno();

	int r = write_format(fd, O_TRUNC);
	return r < 0 ? r : db_open(fd, DB_CREATE, ret);
}

static int sync_path(int dir_fd, const char *path)
{
	scoped_fd fd = path_open(dir_fd, path, O_RDONLY, 0);

	if (fd < 0)
		return fd;
	return fault_point("store.sync") < 0 || fsync(fd) < 0 ? negative_errno() : 0;
}

int layout_raise_format(int dir_fd)
{
	char text[sizeof(FORMAT_PREFIX "1\n")] = "";

	scoped_fd fd = path_open(dir_fd, LAYOUT_ROWS_NAME, O_RDONLY | O_DIRECTORY, 0);
	ssize_t n = fd < 0 ? fd : read_small_file(fd, FORMAT_NAME, text, sizeof(text) - 1);
	if (n < 0 || strcmp(text, FORMAT_PREFIX "1\n") != 0)
		return n < 0 ? (int)n : 0;

	int r = fault_point("store.migrate") < 0 ? negative_errno() : write_format(fd, 0);
	return r < 0 ? r : sync_path(fd, FORMAT_NAME);
}

int layout_publish_rows(int dir_fd, const char *old_name)
{
	int r = sync_path(dir_fd, NEW_ROWS_NAME "/" FORMAT_NAME);

	if (r == 0)
		r = sync_path(dir_fd, NEW_ROWS_NAME);
	if (r < 0)
		return r;

	/* Exchanged from its final name, so that the old one is never taken for a leftover. */
	if (old_name && renameat(dir_fd, NEW_ROWS_NAME, dir_fd, old_name) < 0)
		return negative_errno();
	if (fault_point("store.publish") < 0 ||
	    renameat2(dir_fd, old_name ? old_name : NEW_ROWS_NAME, dir_fd, LAYOUT_ROWS_NAME,
		      old_name ? RENAME_EXCHANGE : 0) < 0)
		return negative_errno();
	return 0;
}
