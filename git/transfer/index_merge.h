/* index_merge.h - joining what two sides have staged, and writing the result as an index file. */
#pragma once

#include "git/format/index.h"

/*
 * Fills an empty buffer with a whole index that has, for each path, the entry of the side that
 * changed it. -EEXIST if both did in different ways, if one has a file where the other has a
 * directory, or if either is sparse or in the middle of a merge.
 */
int index_merge(const struct index *base, const struct index *host, const struct index *session,
		struct buffer *file);

/* Fills an empty buffer with the entries as a whole index, which needs no shared one. */
int index_format(const struct index *index, struct buffer *file);

/* Whether the file ends in its checksum, or in the zeros that index.skipHash leaves. */
bool index_is_intact(const struct index *index);
