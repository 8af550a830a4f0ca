/*
 * mapping.h - letting go of the pages that have been read from a mapped file.
 *
 * Threads: any number, while the caller keeps the mapping from moving.
 */
#pragma once

#include <stddef.h>

struct mapping {
	void *_Atomic start; /* NULL while it is not known */
	_Atomic size_t size;
};

/* Finds the read-only, shared mapping that holds `inside`. No other memory is found. */
void mapping_find(struct mapping *mapping, const void *inside);

/* Stops it from counting as the process's memory. Pointers into it stay good. */
void mapping_release_pages(const struct mapping *mapping);
