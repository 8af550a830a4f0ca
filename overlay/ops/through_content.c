#include <sys/uio.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/path.h"
#include "overlay/host/copyup.h"
#include "overlay/ops/through.h"
#include "overlay/tree/descriptors.h"

/* Ends the yield in which `fd` was changed, and takes in what it now is. */
static int finish(struct yield yield, struct node *node, int fd, int result)
{
	scoped_probe(probe);

	int r = host_probe(yield.overlay->host, fd, "", PROBE_FRESH, &probe);
	tree_resume(yield);
	node->written_through = true;
	if (r == 0 && node_follows_host(node) && host_file_is_same(&node->seen, &probe.file)) {
		node->seen = probe.file; /* the caller made this change, and needs no telling */
		node->no_xattrs = false;
	}
	return result;
}

static int truncate_through(struct overlay *overlay, struct node *node, off_t size)
{
	scoped_loan(loan, overlay);

	int r = descriptor_borrow(overlay, node, DESCRIPTOR_WRITE, &loan);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(overlay);
	return finish(yield, node, loan.fd, ftruncate(loan.fd, size) < 0 ? negative_errno() : 0);
}

int through_write(struct overlay *overlay, struct node *node, const void *data, size_t size,
		  uint64_t offset, unsigned flags)
{
	scoped_loan(loan, overlay);

	int r = descriptor_borrow(overlay, node, DESCRIPTOR_WRITE, &loan);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(overlay);
	if (flags & WRITE_APPEND) {
		const struct iovec bytes = { (void *)data, size };
		ssize_t count = pwritev2(loan.fd, &bytes, 1, 0, RWF_APPEND);

		r = count < 0 ? negative_errno() : (size_t)count < size ? -ENOSPC : 0;
	} else {
		r = io_write_at(loan.fd, data, size, offset);
	}
	return finish(yield, node, loan.fd, r);
}

int through_allocate(struct overlay *overlay, struct node *node, int mode, uint64_t offset,
		     uint64_t length)
{
	scoped_loan(loan, overlay);

	int r = descriptor_borrow(overlay, node, DESCRIPTOR_WRITE, &loan);
	if (r < 0)
		return r;

	const struct yield yield = tree_yield(overlay);
	r = fallocate(loan.fd, mode, (off_t)offset, (off_t)length) < 0 ? negative_errno() : 0;
	return finish(yield, node, loan.fd, r);
}

static int set_on_host(int fd, unsigned which, const struct stat *values)
{
	const struct timespec omit = { .tv_nsec = UTIME_OMIT };
	const struct timespec times[] = {
		which & SET_ATIME ? values->st_atim : omit,
		which & SET_MTIME ? values->st_mtim : omit,
	};
	const struct fd_path path = path_of_fd(fd);

	if (which & (SET_UID | SET_GID) &&
	    fchownat(fd, "", which & SET_UID ? values->st_uid : (uid_t)-1,
		     which & SET_GID ? values->st_gid : (gid_t)-1, AT_EMPTY_PATH) < 0)
		return negative_errno();
	if (which & SET_MODE && chmod(path.text, values->st_mode & ALLPERMS) < 0)
		return negative_errno();
	if (which & (SET_ATIME | SET_MTIME) && utimensat(AT_FDCWD, path.text, times, 0) < 0)
		return negative_errno();
	return 0;
}

int through_setattr(struct overlay *overlay, struct node *node, unsigned which,
		    const struct stat *values)
{
	int r = which & SET_SIZE ? truncate_through(overlay, node, values->st_size) : 0;

	/* A rootless session can only give a file the owner that it already appears to have. */
	if (overlay->config.owners == OWNERS_PRESENTED)
		which &= ~(unsigned)(SET_UID | SET_GID);
	if (r < 0 || !(which & ~(unsigned)(SET_SIZE | SET_UNPRIVILEGED)))
		return r;
	if (which & SET_MODE && S_ISLNK(node_type(node)))
		return -EOPNOTSUPP;

	scoped_probe(probe);
	scoped_fd fd = descriptor_open(overlay, node, HOST_OPEN_INODE, &probe);
	if (fd < 0)
		return fd;

	const struct yield yield = tree_yield(overlay);
	return finish(yield, node, fd, set_on_host(fd, which, values));
}

int through_set_xattr(struct overlay *overlay, struct node *node, const struct xattr *edit,
		      int flags)
{
	scoped_probe(probe);
	scoped_fd fd = descriptor_open(overlay, node, HOST_OPEN_INODE, &probe);
	if (fd < 0)
		return fd;

	const struct fd_path path = path_of_fd(fd);
	const struct yield yield = tree_yield(overlay);
	int r = edit->value ? setxattr(path.text, edit->name, edit->value, edit->size, flags)
			    : removexattr(path.text, edit->name);
	return finish(yield, node, fd, r < 0 ? negative_errno() : 0);
}

int through_sync(struct overlay *overlay, struct node *node)
{
	scoped_tree(overlay);
	scoped_loan(loan, overlay);

	if (!node->written_through || descriptor_borrow(overlay, node, DESCRIPTOR_READ, &loan) < 0)
		return 0;

	const bool is_directory = node->directory;
	const struct yield yield = tree_yield(overlay);
	scoped_fd dir_fd = is_directory ? path_open(loan.fd, ".", O_RDONLY | O_DIRECTORY, 0) : -1;
	int r = fsync(is_directory ? dir_fd : loan.fd) < 0 ? negative_errno() : 0;
	tree_resume(yield);
	return r;
}
