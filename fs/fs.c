#include <linux/fuse.h>
#include <string.h>
#include <sys/uio.h>

#include "base/array.h"
#include "fs/server.h"
#include "overlay/vacate.h"
#include "sandbox/sandbox.h"

/*
 * libfuse before 3.17 can ask for neither of these, so they are added to its answer to INIT.
 * The first saves a getxattr on every write; the second lets lookups in one directory overlap.
 */
#define EXTRA_INIT_FLAGS (FUSE_HANDLE_KILLPRIV_V2 | FUSE_PARALLEL_DIROPS)

#define BACKGROUND_REQUESTS_MAX 64 /* read-ahead and write-back */

#define JOINED_BYTES_MAX 256 /* any answer but data; aligned, it lies within one page */

static void negotiate(void *context, struct fuse_conn_info *connection)
{
	struct fs *fs = context;

	/*
	 * Left out on purpose: AUTO_INVAL_DATA and READDIRPLUS_AUTO, which cost requests;
	 * WRITEBACK_CACHE, which makes the kernel ignore sizes that the host changes; and
	 * ATOMIC_O_TRUNC, which would lose truncations once opens are no longer sent.
	 */
	const unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_READDIRPLUS |
				FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_ACL;

	connection->want = connection->capable & wanted;
	connection->max_write = TRANSFER_BYTES_MAX;
	connection->max_background = BACKGROUND_REQUESTS_MAX;
	fs->answering_init = true;
}

/* The kernel pins the pages of each part in turn, which costs more than joining short ones. */
static ssize_t write_parts(int fd, const struct iovec *parts, int count)
{
	_Alignas(JOINED_BYTES_MAX) char joined[JOINED_BYTES_MAX];
	size_t size = 0;

	for (int i = 0; i < count; i++) {
		if (parts[i].iov_len > sizeof(joined) - size)
			return writev(fd, parts, count);
		memcpy(joined + size, parts[i].iov_base, parts[i].iov_len);
		size += parts[i].iov_len;
	}
	return write(fd, joined, size);
}

static ssize_t write_device(int fd, struct iovec *parts, int count, void *context)
{
	struct fs *fs = context;
	const struct fuse_out_header *header = parts[0].iov_base;

	if (header->unique == 0)
		return write_parts(fd, parts, count); /* a notice, which answers nothing */
	if (fs->answering_init) {
		fs->answering_init = false;
		if (count == 2 && parts[1].iov_len >= FUSE_COMPAT_22_INIT_OUT_SIZE)
			((struct fuse_init_out *)parts[1].iov_base)->flags |= EXTRA_INIT_FLAGS;
	}
	tally_end();
	return write_parts(fd, parts, count);
}

static ssize_t read_device(int fd, void *buffer, size_t size, maybe_unused void *context)
{
	return read(fd, buffer, size);
}

static int open_session(struct fs *fs, int *fuse_fd)
{
	static const struct fuse_custom_io io = { .writev = write_device, .read = read_device };
	char name[] = "scratchfs", *argv[] = { name, NULL };
	struct fuse_args args = FUSE_ARGS_INIT(1, argv);
	struct fuse_lowlevel_ops ops = { .init = negotiate };

	add_name_requests(&ops);
	add_attribute_requests(&ops);
	add_content_requests(&ops);
	fs->session = fuse_session_new(&args, &ops, sizeof(ops), fs);
	fuse_opt_free_args(&args);
	if (!fs->session)
		return -ENOMEM;

	int r = fuse_session_custom_io(fs->session, &io, *fuse_fd);
	if (r == 0)
		take_fd(fuse_fd);
	return r;
}

static int start_parts(struct fs *fs, int *fuse_fd)
{
	static int (*const starters[])(struct fs *) = {
		tally_open, replayer_start, notifier_start, workers_start, keeper_start,
	};

	int r = open_session(fs, fuse_fd);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(starters); i++)
		r = starters[i](fs);
	return r;
}

int fs_start(struct overlay *overlay, int fuse_fd, enum fs_opens opens, struct fs **ret,
	     struct error *err)
{
	scoped_fd device = fuse_fd;
	struct fs *fs = calloc(1, sizeof(*fs));

	if (!fs)
		return error_no_memory(err);
	fs->overlay = overlay;
	fs->opens = opens;
	fs->proc_fd = -1;

	int r = start_parts(fs, &device);
	if (r < 0) {
		fs_stop(fs);
		return error_set(err, r, "serve the session's filesystem: %m");
	}
	*ret = fs;
	return 0;
}

void fs_catch_up(struct fs *fs)
{
	overlay_catch_up(fs->overlay);
	notifier_flush(fs->notifier);
	replayer_drop_unwatched(fs);
	keeper_wake(fs->keeper);
}

void fs_rest(struct fs *fs)
{
	keeper_rest(fs->keeper);
	overlay_rest(fs->overlay);
}

void fs_set_sandbox(struct fs *fs, struct sandbox *sandbox)
{
	fs->sandbox = sandbox;
	fs->proc_fd = sandbox_proc_fd(sandbox);
}

void fs_stop(struct fs *fs)
{
	if (!fs)
		return;
	/* These first: each may be waiting for a request to be served. */
	keeper_stop(fs->keeper);
	replayer_stop(fs->replayer);
	notifier_stop(fs);
	workers_stop(fs);
	notifier_free(fs->notifier);
	replayer_free(fs->replayer);
	if (fs->session)
		fuse_session_destroy(fs->session);
	vacancy_free(fs->vacancy);
	free(fs->tallies);
	free(fs);
}
