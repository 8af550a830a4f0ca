/* resolve.h - turning paths as people write them into the canonical paths that rules hold. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

enum resolve_depth {
	RESOLVE_PARENT, /* a symlink at the end stands for itself */
	RESOLVE_ALL,
};

/*
 * Fills an empty buffer with the canonical form of the absolute `path`. Names that do not exist, or
 * may not be looked at, are kept as they are. 0, -ELOOP or -ENOMEM.
 */
int resolve_path(const char *path, enum resolve_depth depth, struct buffer *resolved);

/* `read` adds the target of a canonical path, or nothing if it is no symlink. */
struct link_reader {
	int (*read)(void *context, const char *path, struct buffer *target);
	void *context;
};

/* The `read` of the host's own tree. It needs no context. */
int resolve_read_host_link(void *context, const char *path, struct buffer *target);

/* resolve_path() to the end, with links as `links` reads them. The reader's failure is returned. */
int resolve_with(const struct link_reader *links, const char *path, struct buffer *resolved);

/* Fills an empty buffer with `text` made absolute. It may start with ~ or ~USER. */
int resolve_absolute(const char *text, const char *base, struct buffer *path, struct error *err);

/* Fills an empty buffer with `text`, a leading $NAME, ${NAME} or ${NAME:-FALLBACK} replaced. */
int resolve_variable(const char *text, struct buffer *expanded, struct error *err);

/* $HOME if it is absolute, else the account's; and the account's alone. Either may be NULL. */
const char *resolve_home(void);
const char *resolve_account_home(void);

/* Adds the path of `name` in scratchfs's configuration directory. -ENOENT if there is no home. */
int resolve_config(const char *name, struct buffer *path, struct error *err);

/* Whether the sandbox supplies this canonical path itself, so that no rule reaches it. */
bool resolve_is_kernel_path(const char *path);

/* Makes what is missing of a canonical path, for the user alone. Follows no symlink. */
int resolve_make_dirs(const char *path);
