/*
 * linked.h - the host's products that are made from a list of sources, which may be a wildcard's.
 *
 * When a source goes, nothing that is left is newer than such a product, so `make` would keep it.
 */
#pragma once

#include <stdint.h>

#include "base/string_list.h"

/*
 * Adds those written after `since_ns`: programs, libraries, and targets of rules whose
 * prerequisites are computed. A workspace without a build file has none. 0 or a negative errno.
 */
int linked_list(const char *workspace, int64_t since_ns, struct string_list *paths);
