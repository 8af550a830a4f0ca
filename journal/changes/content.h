/*
 * content.h - reading one side of a change, from the store or from the host.
 *
 * The host is read without following symlinks, and only while it has the version that the side
 * names: otherwise the result is -ESTALE, never other bytes. A symlink's content is its target.
 * Directories, FIFOs, sockets and absent sides are empty.
 */
#pragma once

#include "base/buffer.h"
#include "journal/changes/changes.h"

/* Adds all of it to the buffer; -EFBIG if it has more than `limit` bytes. */
int content_read(const struct change_list *list, const struct change_side *side, size_t limit,
		 struct buffer *buffer);

/* Hands it over in pieces. A result other than 0 ends the reading and is returned. */
int content_stream(const struct change_list *list, const struct change_side *side,
		   int (*take)(const char *data, size_t size, void *context), void *context);

/* False too if it cannot be read. */
bool content_starts_with(const struct change_list *list, const struct change_side *side,
			 const char *bytes, size_t size);

/* 1 if both have the same bytes, else 0. Its memory does not grow with their size. */
int content_equal(const struct change_list *list, const struct change_side *a,
		  const struct change_side *b);

/* Fills the empty file `fd` from a regular file's side, as io_copy_file() does. */
int content_copy_to_file(const struct change_list *list, const struct change_side *side, int fd);

/* Fills an empty set, in the form of overlay/tree/xattrs.h. */
int content_read_xattrs(const struct change_list *list, const struct change_side *side,
			struct buffer *set);

/* A side that stands for the host's file as it is now, for the calls above. Borrows `path`. */
struct change_side content_of_host(const char *path, const struct stat *st);
