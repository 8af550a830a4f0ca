/* versions.h - the contents that the host's repository has had for one file. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/*
 * Visits those of `size` bytes, in the index and the latest commits that changed the canonical
 * path. There are none if git fails. A visitor's result other than 0 ends it, and is returned.
 */
int git_visit_versions(const char *path, uint64_t size,
		       int (*visit)(const struct buffer *content, void *context), void *context);
