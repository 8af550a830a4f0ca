/*
 * host.h - reading the host, by canonical path and with the user's own rights.
 *
 * Nothing here follows a symlink, opens a FIFO or a device for long, or looks inside a kernel
 * filesystem. Any thread may call; any call may wait for a remote filesystem.
 */
#pragma once

#include "overlay/overlay.h"
#include "overlay/probe/mounts.h"

struct host;

struct host_file {
	struct fingerprint version;
	int64_t atime_ns;
	uint32_t device; /* the kernel's numbers have 32 bits; 0 if it is not known */
	uint32_t birth;	 /* tells a new file from the last with its number; 0 if it is not known */
	uint64_t blocks : 52;	  /* of a device node, its number */
	uint64_t shown_mode : 12; /* the permission bits that the session sees */
};

struct probe {
	struct host_file file; /* with mode 0 if nothing is there */
	enum mount_kind mount_kind;
	bool is_mount_point;
	int dir_fd; /* for a local directory an O_PATH descriptor, else -1 */
};

enum probe_effort {
	PROBE_CACHED, /* a mount point answers from its cache, so that a hung one delays nobody */
	PROBE_FRESH,
};

int host_open(enum overlay_owners owners, struct host **ret);
void host_close(struct host *host);
struct mounts *host_mounts(const struct host *host);

/* An O_PATH descriptor; -ENOENT if the path is not, or no longer, a directory. */
int host_open_dir(const char *path);

/* Looks at `name` in a directory, or with "" at the descriptor itself. Always fills *ret. */
int host_probe(struct host *host, int dir_fd, const char *name, enum probe_effort effort,
	       struct probe *ret);
void probe_close(struct probe *probe);
#define scoped_probe(name) scoped(probe_close) struct probe name = { .dir_fd = -1 }

/* Fills an empty buffer with a directory's names, each ending in a NUL. */
int host_list(struct host *host, const char *path, struct buffer *names);

enum host_opening {
	HOST_OPEN_INODE,   /* with O_PATH */
	HOST_OPEN_CONTENT, /* a regular file for reading, and any other as above */
};

/* Opens the file that `expected` describes, if that is still what the path holds; else -ESTALE. */
int host_open_file(struct host *host, const char *path, const struct host_file *expected,
		   enum host_opening opening, struct probe *ret);

int host_read_link(int fd, struct buffer *target);

/* False only if it is certain that no process has a regular file open or mapped for writing. */
bool host_may_write(int dir_fd, const char *name);

/* What a stored version can tell. */
struct host_file host_file_from_version(const struct host *host, const struct fingerprint *version);

/* Whether both are one inode, in whatever state. */
bool host_file_is_same(const struct host_file *a, const struct host_file *b);
